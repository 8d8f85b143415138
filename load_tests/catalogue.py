"""Each detector, scoring and learning, beside a frozen counterpart that only scores: python -m load_tests.catalogue"""

from time import perf_counter

import click
import numpy as np
from pyod.models import abod, cof, knn, mad, sampling
from sklearn import cluster, covariance, ensemble, neighbors, svm

from load_tests import paths
from load_tests.cases import Case, K, fit_lof
from load_tests.report import machine, print_table, progress, target
from load_tests.speed import Timings
from tests.support.engine import Stream

WINDOW = 4096


def by_method(model, method="decision_function"):
    return lambda window: getattr(model.fit(window), method)


def fit_radius(window):
    tree = neighbors.KDTree(window)
    return lambda points: tree.query_radius(points, 3.0, count_only=True)


def fit_mads(window):
    models = [mad.MAD().fit(column[:, None]) for column in window.T]
    return lambda points: np.max([it.decision_function(points[:, at, None]) for at, it in enumerate(models)], axis=0)


def fit_samples(window):
    models = [sampling.Sampling(subset_size=16, random_state=seed).fit(window) for seed in range(50)]
    return lambda points: np.mean([it.decision_function(points) for it in models], axis=0)


KNN, LOF = ("PyOD KNN", by_method(knn.KNN(n_neighbors=K))), ("scikit-learn LOF", fit_lof)
# The settings, the counterpart, and the ratio aimed at. With None, the nearest in kind stands in for a counterpart.
ROWS = {
    "knn": ({}, *KNN, 1),
    "radius": ({"radius": 3.0}, "scikit-learn KDTree, counting", fit_radius, 1),
    "density": ({}, *KNN, 1),
    "lof": ({}, *LOF, 1),
    "odin": ({}, *LOF, None),
    "cof": ({}, "PyOD COF", by_method(cof.COF(n_neighbors=K)), 1),
    "loop": ({}, *LOF, None),
    "sampled_knn": ({}, "PyOD Sampling, 50 times", fit_samples, 1),
    "abod": ({}, "PyOD ABOD", by_method(abod.ABOD(n_neighbors=K)), 1),
    "outrank": ({}, *LOF, None),
    "zscore": ({}, "PyOD MAD, each feature", fit_mads, 1),
    "grubbs": ({}, "PyOD MAD, each feature", fit_mads, 1),
    "mahalanobis": ({}, "EmpiricalCovariance", by_method(covariance.EmpiricalCovariance(), "mahalanobis"), 1),
    "kmeans": ({}, "KMeans", by_method(cluster.KMeans(random_state=0), "transform"), 0.5),
    "one_class_svm": ({"nu": 0.1}, "OneClassSVM", by_method(svm.OneClassSVM(nu=0.1)), 0.5),
    "isolation_forest": ({}, "IsolationForest", by_method(ensemble.IsolationForest(random_state=0)), 0.5),
}


def settings_of(detector, size=WINDOW):
    return {"kind": "records", "window": {"size": size}, "features": {"scale": "none"}, "detector": detector}


def compare(name, rounds):
    """A round is ten windows long, so that it includes every kind of refit."""
    detector, peer, fit, aim = ROWS[name]
    case, ours, theirs = Case(name, settings_of({"name": name, **detector}), fit=fit), Timings(), Timings()
    timed = range(2 * WINDOW, 2 * WINDOW + rounds * 40_000)
    points = case.points(timed.stop)
    frozen, engine = paths.frozen(case, points), paths.engine(case, points)
    frozen(range(100)), engine(range(timed.start))
    for rows in paths.in_batches(timed, 40_000):
        ours.add_round(engine, rows, 1000)
        theirs.add_round(frozen, rows[:2000] if name in ("abod", "cof") else rows, 1000)
    ratio = ours.times_as_fast_as(theirs)
    verdict = target(f"{aim:g}x", ratio >= aim) if aim else ""
    return [f"`{name}`", ours.shown_rate, peer, theirs.shown_rate, f"{ratio:.2f}x", verdict]


def pinn_against_lof(size=20_000, features=512, intrinsic=10, timed=2000):
    random, seconds, tops = np.random.default_rng(0), {}, []
    latent = random.normal(0, 3, (6, intrinsic))[random.integers(6, size=size + 2 * timed)]
    latent += random.standard_t(6, latent.shape)
    points = latent @ random.normal(size=(intrinsic, features)) + random.normal(0, 0.1, (len(latent), features))
    for name in ("lof", "pinn"):
        progress(f"{name}, {size:,} x {features}")
        stream = Stream(**settings_of({"name": name}, size))
        stream.ingest(points[:-timed])
        started = perf_counter()
        stream.ingest(points[-timed:])
        ingested = perf_counter()
        tops.append(set(np.argsort(stream.ranking().scores)[-50:]))
        seconds[name] = np.array([ingested - started, perf_counter() - ingested])
    rows = [[f"`{name}`", f"{timed / took[0]:,.0f}", f"{took[1]:.1f}"] for name, took in seconds.items()]
    rows.append(["Ratio", *(f"{ratio:.1f}x" for ratio in seconds["lof"] / seconds["pinn"])])
    print_table([f"{size:,} x {features}, of {intrinsic} dimensions", "Points a second", "Seconds to rank"], rows)
    print(f"`pinn` keeps {len(tops[0] & tops[1])} of the top 50.\n")


@click.command()
@click.option("--only", multiple=True, type=click.Choice([*ROWS, "pinn"]))
@click.option("--rounds", default=3, type=click.IntRange(1), show_default=True)
def main(only, rounds):
    where, rows = machine(), []
    for name in (name for name in ROWS if name in only or not only):
        progress(name)
        rows.append(compare(name, rounds))
    if rows:
        print_table([f"{WINDOW:,} x 8", "Points a second", "Frozen counterpart", "Its rate", "Ratio", "Target"], rows)
    if "pinn" in only or not only:
        pinn_against_lof()
    print(where)


if __name__ == "__main__":
    main()
