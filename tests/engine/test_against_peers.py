from math import gamma
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from tests.support.engine import Stream

REFERENCE = Path(__file__).parents[1] / "reference"
COLUMNS = {
    "elki_knn_k1": {"name": "knn", "k": 1},
    "elki_knn_k10": {"name": "knn", "k": 10},
    "elki_knnweight_k10": {"name": "knn", "k": 10, "aggregate": "sum"},
    "pyod_knnmean_k10": {"name": "knn", "k": 10, "aggregate": "mean"},
    "elki_lof_k20_euclidean": {"name": "lof", "k": 20},
    "elki_lof_k10_euclidean": {"name": "lof", "k": 10},
    "elki_lof_k10_manhattan": {"name": "lof", "k": 10, "metric": "manhattan"},
    "elki_lof_k10_chebyshev": {"name": "lof", "k": 10, "metric": "chebyshev"},
    "elki_lof_k10_p3": {"name": "lof", "k": 10, "metric": "minkowski", "p": 3},
    "elki_lof_k10_p0.5": {"name": "lof", "k": 10, "metric": "minkowski", "p": 0.5},
    "numpy_lof_k10_cosine": {"name": "lof", "k": 10, "metric": "cosine"},
    "numpy_cof_paper_k10": {"name": "cof", "k": 10},
    "numpy_loop_paper_k10_lambda2": {"name": "loop", "k": 10, "lambda": 2},
}
# The column, and how it follows from the score.
TRANSFORMED = [
    ("elki_odin_k10", {"name": "odin", "k": 10}, lambda scores: (1 / scores - 1) / 10),
    ("numpy_odin_mutual_k10", {"name": "odin", "k": 10, "mutual": True}, lambda scores: 1 / scores - 1),
    ("elki_fastabod_k20", {"name": "abod", "k": 20}, lambda scores: scores**-4),
    ("elki_abod", {"name": "abod", "k": None}, lambda scores: scores**-4),
]


def reference_rows(name):
    return np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",", skiprows=1)


@pytest.mark.parametrize("name", ["mixed_density_3d", "subspace_10d"])
@pytest.mark.parametrize("column", COLUMNS)
def test_ranking_matches_the_reference(name, column):
    check_ranking(name, column, COLUMNS[column])


@pytest.mark.parametrize("name", ["mixed_density_3d", "subspace_10d"])
@pytest.mark.parametrize(("column", "detector", "transform"), TRANSFORMED, ids=[it[0] for it in TRANSFORMED])
def test_ranking_is_in_the_reverse_order_of_the_reference(name, column, detector, transform):
    check_ranking(name, column, detector, transform)


@pytest.mark.parametrize(("name", "features", "radius"), [("mixed_density_3d", 3, 1.0), ("subspace_10d", 10, 0.9)])
def test_rankings_that_depend_on_the_file_match_the_reference(name, features, radius):
    ball, others = np.pi ** (features / 2) / gamma(features / 2 + 1), len(reference_rows(name)) - 1
    check_ranking(name, f"elki_db_r{radius}", {"name": "radius", "radius": radius})
    check_ranking(name, "elki_knn_k10", {"name": "density", "k": 10}, lambda it: (10 * it / ball) ** (1 / features))
    check_ranking(name, "elki_lof_k10_euclidean", {"name": "pinn", "k": 10, "dimensions": 2, "candidates": others})


def check_ranking(name, column, detector, transform=np.asarray):
    rows = reference_rows(name)
    stream = Stream.textbook(detector, len(rows))
    stream.ingest(np.vstack([rows[::-1] * 1.5, rows]))  # The first half expires.
    scores = np.genfromtxt(REFERENCE / f"{name}.scores.csv", delimiter=",", names=True, deletechars="")
    np.testing.assert_allclose(transform(stream.ranking().scores), scores[column], rtol=1e-9, atol=1e-12)


def refitted(window, point, k=20):
    return -LocalOutlierFactor(k, algorithm="kd_tree", novelty=True).fit(window).score_samples([point])[0]


def test_every_point_of_a_hard_stream_matches_scikit_learn():
    random, count, size = np.random.default_rng(0), 2500, 250
    points = random.normal(size=(count, 4)) * [1, 1e3, 1e-3, 3] + [0, 0, 0, 4e9]
    points[:, 1] += np.arange(count) * 10
    points[1200:, 3] -= 1e6
    points[700, 0] = 1e9
    scores = Stream.textbook({"name": "lof", "k": 20}, size).ingest(points)
    assert np.isnan(scores[:21]).all()
    expected = [refitted(points[max(0, at - size) : at], points[at]) for at in range(21, count)]
    np.testing.assert_allclose(scores[21:], expected, rtol=1e-7)


@pytest.mark.parametrize(("size", "features", "k"), [(9000, 8, 20), (1500, 37, 5), (1000, 2, 150)])
def test_large_windows_match_scikit_learn(size, features, k):
    points = np.random.default_rng(1).normal(size=(3 * size, features))
    scores = Stream.textbook({"name": "lof", "k": k}, size).ingest(points)
    for at in (size, 3 * size - 1):
        assert scores[at] == pytest.approx(refitted(points[at - size : at], points[at], k), rel=1e-7)


@pytest.mark.parametrize(
    ("scale", "scaler"), [("standard", StandardScaler), ("range", MinMaxScaler), ("robust", RobustScaler)]
)
def test_a_ranking_is_scaled_as_by_scikit_learn(scale, scaler):
    rows = reference_rows("mixed_density_3d") * [1e6, 1, 1e-4]
    stream = Stream.textbook({"name": "lof", "k": 10}, len(rows), scale)
    stream.ingest(rows)
    expected = -LocalOutlierFactor(10).fit(scaler().fit_transform(rows)).negative_outlier_factor_
    np.testing.assert_allclose(stream.ranking().scores, expected, rtol=1e-7)
