import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.naive import neighbours as naive
from tests.support.engine import Stream

KINDS = [{"name": "lof"}, *({"name": "knn", "aggregate": how} for how in ("kth", "sum", "mean"))]
OTHERS = [
    {"name": "radius", "radius": 2.0},
    {"name": "density"},
    {"name": "odin"},
    {"name": "odin", "mutual": True},
    {"name": "cof"},
    {"name": "loop", "lambda": 3.0},
    {"name": "abod"},
]


def follow(detector, points, size, seconds=None, age=None, restart_at=(), rank_every=1, atol=0):
    """Hold the engine to the twin after every point."""
    stream, twin = Stream.textbook(detector, size, age=age and f"{age}s"), naive.Window(size, age or np.inf)
    detector = {**detector, "least": min(size - 1, 20 if detector["name"] == "abod" else 5)}
    for step, (time, point) in enumerate(zip(seconds or range(len(points)), np.array(points, float), strict=False)):
        twin.advance(time)
        expected = naive.score(detector, twin.points, point)
        if step:
            np.testing.assert_allclose(stream.score([point], [time]), expected, rtol=1e-9, atol=atol)
        np.testing.assert_allclose(stream.ingest([point], [time]), expected, rtol=1e-9, atol=atol)
        twin.learn(time, point)
        if step in restart_at:
            stream.restart()
        if step % rank_every == 0:
            ranking = stream.ranking()
            np.testing.assert_array_equal(ranking.values, twin.points)
            np.testing.assert_allclose(ranking.scores, naive.score(detector, twin.points), rtol=1e-9, atol=atol)


@pytest.mark.parametrize("kind", [*KINDS, *OTHERS], ids=str)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    metric=st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
    k=st.integers(1, 4),
    spare=st.integers(1, 14),
    # Small whole numbers give ties and duplicates all the time, and both sides work them out exactly.
    points=st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 1)), min_size=15, max_size=45),
    offset=st.sampled_from([0, 4e9]),
    steps=st.lists(st.sampled_from([-3, 0, 1, 1, 1, 2, 12]), min_size=45, max_size=45),
    age=st.sampled_from([None, 5, 15]),
    restart_at=st.sets(st.integers(0, 44), max_size=3),
)
def test_ties_duplicates_and_expiry(kind, metric, k, spare, points, offset, steps, age, restart_at):
    k += 2 * (kind["name"] == "abod")
    detector, points = {**kind, "k": k, "metric": metric}, np.array(points) + offset
    follow(detector, points, k + spare, np.cumsum(steps).tolist(), age, restart_at, rank_every=4, atol=1e-14)


@pytest.mark.parametrize(
    "detector",
    [
        *({**kind, "k": 4} for kind in OTHERS),
        *({"name": "radius", "k": 2, "radius": 0.7, "metric": metric} for metric in ("cosine", "chebyshev")),
        {"name": "radius", "k": 2, "radius": 9.0, "metric": "minkowski", "p": 0.5},
        {"name": "abod", "k": None},
        {"name": "sampled_knn", "sample": 3, "rounds": 7},
        {"name": "pinn", "k": 3, "dimensions": 2, "projection": "random", "candidates": 6},
        {"name": "pinn", "k": 3, "dimensions": 2, "projection": "random", "candidates": 21, "metric": "manhattan"},
    ],
    ids=str,
)
def test_the_catalogue_over_many_slides(detector):
    points = np.random.default_rng(1).normal(size=(200, 4)) + np.linspace(0, 6, 200)[:, None]
    follow(detector, points, size=22, restart_at={120}, rank_every=60, atol=1e-14)


@pytest.mark.parametrize("kind", KINDS[:2], ids=["lof", "knn"])
@pytest.mark.parametrize(
    "metric",
    [
        *({"metric": name} for name in ("euclidean", "manhattan", "chebyshev", "cosine")),
        *({"metric": "minkowski", "p": p} for p in (0.3, 0.5, 1.0, 1.5, 3.0, 7.5)),
    ],
    ids=str,
)
def test_every_metric_over_many_slides(kind, metric):
    random = np.random.default_rng(1)
    points = random.normal(size=(220, 5)) * [1, 1, 10, 0.1, 1] + np.linspace(0, 6, 220)[:, None]
    points[random.integers(0, 220, 40)] = points[0]
    follow({**kind, "k": 3, **metric}, points, size=24, rank_every=50)


@pytest.mark.parametrize("size", [1e-30, 1.0, 1e30, 1e99])
def test_values_beyond_the_range_of_the_float32_filter(size):
    points = np.random.default_rng(2).normal(size=(120, 2)).clip(-3, 3) * size
    points[::17] = 0.5
    follow({"name": "lof", "k": 3}, points, size=30, rank_every=40)


def test_two_tight_clusters_far_apart():
    random = np.random.default_rng(3)
    points = random.normal(size=(400, 3)) * 1e-3 + random.integers(0, 2, (400, 1)) * 4e9
    follow({"name": "lof", "k": 4}, points, size=150, rank_every=200)


def test_the_zero_vector_is_at_right_angles_to_all_others():
    stream = Stream.textbook({"name": "knn", "k": 1, "metric": "cosine"}, 10)
    assert stream.ingest([[1, 3], [0, 0], [0, 0], [3, 9], [-1, -3]])[1:] == pytest.approx([1, 0, 0, 1], abs=0)
