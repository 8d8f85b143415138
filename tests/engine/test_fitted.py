"""k-means, the one-class SVM, the isolation forest and OutRank."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from aloof.engine.config import Config
from aloof.engine.fitted.clique import MOST_CELLS, dense_cells
from aloof.model.errors import InvalidInput
from aloof.model.verdicts import OUTLIER
from tests.engine.test_against_peers import REFERENCE, reference_rows
from tests.naive.outrank import outrank
from tests.support.engine import Stream

KMEANS = {"name": "kmeans"}
EACH = [KMEANS, {"name": "one_class_svm"}, {"name": "isolation_forest", "n_estimators": 10}, {"name": "outrank"}]
each_detector = pytest.mark.parametrize("detector", EACH, ids=lambda detector: detector["name"])


def noise(count, features=3, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


def ranked(detector, rows, **settings):
    stream = Stream.textbook({**detector, "refit_every": 10**6}, len(rows), **settings)
    stream.ingest(np.vstack([rows[::-1] * 1.5, rows]))  # The first half expires.
    return stream.ranking().scores


def column(name, title):
    return np.genfromtxt(REFERENCE / f"{name}.scores.csv", delimiter=",", names=True, deletechars="")[title]


@pytest.mark.parametrize("name", ["mixed_density_3d", "subspace_10d"])
def test_kmeans_matches_the_reference(name):
    rows = reference_rows(name)
    scores = ranked({**KMEANS, "n_clusters": 4, "init": rows[:4].tolist()}, rows)
    np.testing.assert_allclose(scores, column(name, "sklearn_kmeans_c4"), rtol=1e-9)


@pytest.mark.parametrize("scale", ["none", "auto"])
def test_outrank_matches_the_reference(scale):
    scores = ranked({"name": "outrank", "density": 0.155}, reference_rows("subspace_10d"), scale=scale)
    expected = column("subspace_10d", "elki_outrank_s1")
    np.testing.assert_allclose(1 / scores - 1, expected, rtol=1e-9, atol=1e-12)
    assert len(set(scores)) == len(set(expected.round(9)))


@pytest.mark.parametrize(("intervals", "density", "alpha"), [(5, 0.15, 0.25), (6, 0.02, 0.7), (2, 0.05, 0.0)])
def test_outrank_matches_its_twin(intervals, density, alpha):
    rows = noise(300, 5) @ noise(5, 5, seed=1)
    rows[::3] += 6
    settings = {"intervals": intervals, "density": density, "alpha": alpha}
    scores = ranked({"name": "outrank", **settings}, rows)
    np.testing.assert_allclose(1 / scores - 1, outrank(rows, **settings), rtol=1e-9, atol=1e-12)


def by_kmeans(window, points, min_cluster, **settings):
    return KMeans(**settings).fit(window).transform(points).min(axis=1)


def by_forest(window, points, **settings):
    return -IsolationForest(**settings).fit(window).score_samples(points)


def by_svm(window, points, **settings):
    fitted = OneClassSVM(**settings).fit(window)
    return np.sqrt(-np.log(fitted.score_samples(points) / fitted.dual_coef_.sum()) / fitted._gamma)


PEERS = [
    ("kmeans", by_kmeans, {"n_clusters": 5, "n_init": 2, "random_state": 3, "min_cluster": 0}),
    ("isolation_forest", by_forest, {"n_estimators": 12, "random_state": 0}),
    ("isolation_forest", by_forest, {"n_estimators": 9, "max_samples": 0.3, "max_features": 2, "random_state": 5}),
    ("isolation_forest", by_forest, {"n_estimators": 9, "max_samples": 40, "bootstrap": True, "random_state": 1}),
    ("one_class_svm", by_svm, {"tol": 1e-6}),
    ("one_class_svm", by_svm, {"nu": 0.1, "gamma": 0.7, "tol": 1e-6}),
]


@pytest.mark.parametrize(("name", "peer", "settings"), PEERS)
def test_scores_are_those_of_scikit_learn_fitted_at_the_stated_points(name, peer, settings):
    points = noise(800, 4) * [1, 2, 3, 0.5] + np.linspace(0, 4, 800)[:, None]
    stream = Stream.textbook({"name": name, "refit_every": 175, **settings}, 300)
    scores, close = stream.ingest(points), 1e-5 if name == "one_class_svm" else 1e-9
    for at in range(100, 800, 175):
        expected = peer(points[max(0, at - 300) : at], points[at : at + 175], **settings)
        np.testing.assert_allclose(scores[at : at + 175], expected, rtol=close)
    np.testing.assert_allclose(stream.ranking().scores, peer(points[500:], points[500:], **settings), rtol=close)


def test_a_frozen_reference_is_fitted_whole_with_its_scale_and_weights():
    rows, points = noise(500) * [1, 50, 3] + 9, noise(40, seed=1) * 20
    settings = {"n_clusters": 3, "random_state": 0, "min_cluster": 0}
    stream = Stream(detector={**KMEANS, **settings}, features={"scale": "standard", "weights": {"x002": 4.0}})
    stream.ingest(rows)
    stream.patch(learn="none")
    scaled = (StandardScaler().fit(rows).transform(part) * [1, 1, 4] for part in (rows, points))
    np.testing.assert_allclose(stream.ingest(points), by_kmeans(*scaled, **settings), rtol=1e-9)


def refits(points, size, **detector):
    """After how many points a probe's score changes, to the nearest ten."""
    stream, scores = Stream(detector={**KMEANS, "n_clusters": 2, **detector}, window={"size": size}), []
    for part in np.split(points, len(points) // 10):
        stream.ingest(part)
        scores.append(np.nan_to_num(stream.score([[1, 2, 3]])[0]))
    return (10 * np.flatnonzero(np.diff(scores, prepend=0)) + 10).tolist()


def test_a_steady_window_is_refitted_when_it_has_doubled_or_the_fit_is_old():
    first, doubled, doubled_again, old = refits(noise(4500), 500)
    assert first == 100
    assert 2 <= doubled / first < 2.4
    assert 1.9 < doubled_again / doubled < 2.4
    assert 7.8 < (old - doubled_again) / doubled_again < 8.2


@pytest.mark.parametrize("change", [lambda points: points + 3, lambda points: points * 4], ids=["mean", "spread"])
def test_a_window_that_moves_is_refitted_until_it_has_settled(change):
    points = noise(3000)
    points[1000:] = change(points[1000:])
    later = [at for at in refits(points, 400) if at > 500]
    assert 1000 < later[0] <= 1100
    assert 1350 <= later[-1] < 1900


@each_detector
def test_a_new_regime_that_has_filled_the_window_is_normal_and_the_old_one_strange(detector):
    stream = Stream(detector=detector, window={"size": 400})
    stream.ingest(noise(1000))
    assert stream.ingest(noise(400, seed=1) + 30, column="flags")[0] & OUTLIER
    new, old = stream.score([[30, 30, 30], [0, 0, 0]], column="severity")
    assert new < 1 < old


def test_a_change_that_keeps_means_and_spreads_is_learnt_from_its_outliers():
    sides = np.random.default_rng(1).choice([-20, 20], (1900, 1))
    stream = Stream(detector={**KMEANS, "n_clusters": 4}, window={"size": 400})
    stream.ingest(noise(1000, 2) + sides[:1000])
    stream.ingest(noise(900, 2, seed=2) + sides[1000:] * [1, -1])
    new, old = stream.score([[20, -20], [20, 20]], column="severity")
    assert new < 1 < old


@each_detector
def test_a_fixed_threshold_applies_to_the_score_alone(detector):
    stream = Stream(detector=detector, alerting={"threshold": 0.7})
    (verdicts,) = stream.verdicts(np.vstack([noise(200), [[900, 0, 0]]]))
    np.testing.assert_array_equal(verdicts.findings.severity[100:], verdicts.findings.score[100:] / 0.7)


@each_detector
def test_a_run_of_outliers_does_not_explain_itself(detector):
    points = noise(2030)
    points[2000:, 1] += 30
    (verdicts,) = Stream(detector={**detector, "refit_every": 950}).verdicts(points)
    assert (verdicts.findings.flags[2000:] & OUTLIER).all()
    assert (verdicts.findings.deviation[2000:, 1] > 3).all()
    assert (verdicts.findings.neighbour_seqs[2000:] >= 0).all()


def test_earlier_outliers_do_not_hide_a_point_between_clusters():
    random = np.random.default_rng(0)
    points = random.uniform(-10, 10, (6, 8))[random.integers(6, size=3000)] + noise(3000, 8)
    points[::100] = random.uniform(-8, 8, (30, 8))
    stream = Stream(detector=KMEANS)
    stream.ingest(points)
    assert np.mean(stream.score(random.uniform(-8, 8, (200, 8)), column="severity") > 1) > 0.8


def test_an_outlier_gets_no_centre_of_its_own():
    rows = noise(300)
    rows[7] = 50
    assert ranked(KMEANS, rows).argmax() == 7
    assert ranked({**KMEANS, "min_cluster": 0}, rows)[7] == pytest.approx(0)


def test_a_sample_of_a_large_window_sees_two_sources_that_take_turns():
    rows = noise(800)
    rows[::2] += 30
    scores = ranked({"name": "one_class_svm", "fit_points": 100}, rows)
    assert np.median(scores[::2]) == pytest.approx(np.median(scores[1::2]), rel=0.1)


def test_outrank_beats_lof_among_features_of_noise():
    random, strange = np.random.default_rng(0), np.arange(600) % 30 == 0
    rows = random.random((600, 30))
    rows[~strange, :3] = random.normal(random.choice([0.3, 0.7], (580, 1)), 0.03, (580, 3))
    rows[strange, :3] = random.uniform(0.05, 0.95, (20, 3))
    assert roc_auc_score(strange, ranked({"name": "outrank"}, rows)) > 0.95
    assert roc_auc_score(strange, -LocalOutlierFactor(20).fit(rows).negative_outlier_factor_) < 0.85


@pytest.mark.parametrize(("features", "intervals", "widest"), [(30, 1, 2), (30, 5, 2), (12, 1, 12), (100, 5, 1)])
def test_features_that_move_as_one_end_the_search_at_a_whole_size(features, intervals, widest):
    cells = dense_cells(np.tile(np.arange(500)[:, None] % intervals, features), 0.15)
    assert len(cells) <= MOST_CELLS
    assert max(map(len, cells)) == widest


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        ({"name": "outrank", "intervals": 20, "density": 0.0001}, "Raise detector.density"),
        ({"name": "outrank", "intervals": 2, "density": 0.0002}, "one point alone"),
        ({**KMEANS, "n_clusters": 2, "init": [[1.0]]}, "detector.init needs n_clusters = 2"),
        ({**KMEANS, "n_clusters": 2, "init": [[1.0], [1.0, 2.0]]}, "same length"),
        ({**KMEANS, "init": "best"}, "a list of centres"),
        ({"name": "one_class_svm", "gamma": 0}, "a number above 0"),
        ({"name": "one_class_svm", "kernel": "poly"}, "rbf"),
        ({"name": "isolation_forest", "max_samples": 1.0, "n_estimators": 500}, "n_estimators times max_samples"),
    ],
)
def test_settings_that_cannot_work_are_refused(detector, message):
    with pytest.raises(InvalidInput, match=message):
        Config.read({"detector": detector})


@pytest.mark.parametrize(("settings", "most"), [({}, 102), ({"density": 0.02}, 18), ({"density": 0.005}, 6)])
def test_outrank_takes_fewer_features_the_deeper_it_would_search(settings, most):
    assert Config.read({"detector": {"name": "outrank", **settings}}).detector.most_features() == most
