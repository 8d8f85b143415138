"""Windows that are large enough for the index give the verdicts of a plain scan."""

import ctypes
import platform
import sys

import numpy as np
import pytest

from aloof.engine import index
from tests.naive import neighbours as naive
from tests.support.engine import Stream
from tests.support.large_windows import KINDS, SIZE, assert_same, clustered, graph_of, run, run_plainly


def assert_as_without_an_index(monkeypatch, detector, points, **settings):
    indexed, was_used = run(detector, points, **settings)
    assert_same(indexed, run_plainly(monkeypatch, detector, points, **settings))
    return was_used


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", ["none", "auto"])
def test_lof_on_any_kind_of_data(monkeypatch, kind, scale):
    points = KINDS[kind](np.random.default_rng(1))
    was_used = assert_as_without_an_index(monkeypatch, {"name": "lof", "k": 10}, points, scale=scale)
    assert was_used or (kind, scale) == ("tiny", "none")  # Its squares vanish in float32.


@pytest.mark.parametrize(
    ("detector", "settings"),
    [
        ({"name": "knn", "k": 1}, {}),
        ({"name": "lof", "k": 70}, {}),
        ({"name": "lof", "k": 5, "metric": "manhattan"}, {}),
        ({"name": "lof", "k": 5, "metric": "chebyshev"}, {"learn": "inliers"}),
        ({"name": "lof", "k": 5, "metric": "minkowski", "p": 3}, {}),
        ({"name": "lof", "k": 5, "metric": "cosine"}, {}),
        ({"name": "lof", "k": 5}, {"age": "1300s"}),
        ({"name": "odin", "k": 5}, {}),
        ({"name": "radius", "k": 5, "radius": 1}, {}),
    ],
)
def test_other_detectors_metrics_and_windows(monkeypatch, detector, settings):
    assert assert_as_without_an_index(monkeypatch, detector, clustered(np.random.default_rng(2)), **settings)


def test_a_tree_of_three_levels_matches_the_definition():
    points = np.random.default_rng(3).normal(size=(50_000, 2)) ** 3
    stream = Stream.textbook({"name": "lof", "k": 5}, 40_000)
    scores = stream.ingest(points)
    assert graph_of(stream).tree.trees[0, index.TOP] == 2

    def neighbourhood(window, point, own=None):
        gaps = naive.distances(point[None], window)[0]
        gaps[[] if own is None else own] = np.inf
        return (nearest := np.argsort(gaps, kind="stable")[:5]), gaps[nearest]

    def reach(window, point, own=None):
        nearest, gaps = neighbourhood(window, point, own)
        return np.maximum(gaps, [neighbourhood(window, window[it], it)[1][-1] for it in nearest]).mean(), nearest

    for at in (45_000, 47_777, 49_999):
        own, nearest = reach(window := points[at - 40_000 : at], points[at])
        assert scores[at] == pytest.approx(np.mean([own / reach(window, window[it], it)[0] for it in nearest]))


@pytest.mark.parametrize("kind", ["clustered", "drifting", "piled"])
def test_later_members_get_a_tree_of_their_own(monkeypatch, kind):
    points = np.concatenate([KINDS[kind](np.random.default_rng(seed)) for seed in (6, 7, 6, 8, 7, 9)])
    points += np.random.default_rng(0).normal(size=points.shape).round(1)
    detector, most_trees = {"name": "lof", "k": 4}, 0
    stream, found = Stream.textbook(detector, 16_000), []
    for some in np.array_split(points, 100):
        found.append(stream.ingest(some))
        most_trees = max(most_trees, graph_of(stream).tree.marks[index.TREES])
    assert most_trees == 2
    monkeypatch.setattr(index, "WIDEST", 0)
    np.testing.assert_array_equal(np.concatenate(found), Stream.textbook(detector, 16_000).ingest(points))


def test_where_a_tree_cannot_help_it_is_dropped_and_points_are_scanned_together(monkeypatch):
    points = np.random.default_rng(4).random((3500, 100))
    points[::97, 3] = np.nan
    stream = Stream.textbook({"name": "lof", "k": 5}, SIZE)
    stream.ingest(points)
    assert graph_of(stream).tree.marks[index.DEBT] < 0
    assert_as_without_an_index(monkeypatch, {"name": "lof", "k": 5}, points, scale="auto")


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="It sets that CPU's flags.")
def test_scores_hold_when_a_library_has_told_the_cpu_to_flush_denormals():
    points = np.random.default_rng(0).integers(4, size=(400, 2))
    usual, libm, flags = (
        Stream.textbook({"name": "knn"}, 200).ingest(points),
        ctypes.CDLL("libm.so.6"),
        (ctypes.c_uint32 * 8)(),
    )
    libm.fegetenv(flags)
    libm.fesetenv((ctypes.c_uint32 * 8)(*flags[:7], flags[7] | 0x8040))
    try:
        flushed = Stream.textbook({"name": "knn"}, 200).ingest(points)
    finally:
        libm.fesetenv(flags)
    np.testing.assert_array_equal(flushed, usual)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_wide_points_that_are_scanned_alone_match_the_definition(metric):
    points = np.random.default_rng(5).random((1010, 203))
    stream = Stream.textbook({"name": "knn", "k": 5, "metric": metric}, 1000)
    stream.ingest(points[:1000])
    scores = [stream.score(point[None])[0] for point in points[1000:]]
    assert scores == pytest.approx(np.sort(naive.distances(points[1000:], points[:1000], metric))[:, 4])
