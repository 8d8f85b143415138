"""Points that are searched for ahead, in any number of threads, get the verdicts of one at a time."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aloof.engine import foresight, threads
from aloof.engine.neighbours import scouts
from tests.support.engine import Stream
from tests.support.large_windows import KINDS, assert_same, clustered, graph_of, run, run_plainly


@pytest.fixture
def turns(monkeypatch):
    """Has every batch searched ahead, however little that gains. For each turn: its points, and those not wasted."""
    seen, alongside = [], scouts.Scouts.alongside

    def counted(self, graph, ahead, score):
        done = alongside(self, graph, ahead, score)
        seen.append((len(ahead.order), done - ahead.marks[foresight.WASTE]))
        return done

    monkeypatch.setattr(scouts.Scouts, "alongside", counted)
    monkeypatch.setattr(scouts, "LEAST_WORK", 0)
    monkeypatch.setattr(scouts, "LONGEST_REST", 0)
    threads.keep_cores_free(False)  # An app in an earlier test may have asked for that.
    return seen


def assert_as_one_at_a_time(monkeypatch, turns, detector, points, **settings):
    found, _ = run(detector, points, **settings)
    assert sum(used for _, used in turns) > len(points) / 20
    assert_same(found, run_plainly(monkeypatch, detector, points, **settings))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "scale", "cores"), [("lof", "none", 2), ("lof", "auto", 1), ("knn", "auto", 4)])
def test_any_kind_of_data(monkeypatch, turns, kind, name, scale, cores):
    monkeypatch.setattr(scouts, "cores", lambda: cores)
    points = KINDS[kind](np.random.default_rng(1))
    assert_as_one_at_a_time(monkeypatch, turns, {"name": name, "k": 10}, points, scale=scale)


@pytest.mark.parametrize(
    ("detector", "settings"),
    [
        ({"name": "knn", "k": 1}, {}),
        ({"name": "lof", "k": 70}, {}),
        ({"name": "lof", "k": 12}, {"size": 200}),
        ({"name": "lof", "k": 5, "metric": "chebyshev"}, {"learn": "inliers"}),
        ({"name": "lof", "k": 5, "metric": "manhattan"}, {"learn": "none"}),
        ({"name": "lof", "k": 5, "metric": "minkowski", "p": 0.5}, {}),
        ({"name": "lof", "k": 5, "metric": "cosine"}, {"scale": "standard"}),
        ({"name": "lof", "k": 5}, {"age": "700s", "scale": "auto"}),
        ({"name": "odin", "k": 5}, {}),
        ({"name": "loop", "k": 5}, {"size": 400}),
        ({"name": "cof", "k": 5}, {}),
        ({"name": "pinn", "k": 5, "dimensions": 2}, {}),
        ({"name": "radius", "k": 5, "radius": 1}, {}),
    ],
)
def test_other_detectors_metrics_and_windows(monkeypatch, turns, detector, settings):
    assert_as_one_at_a_time(monkeypatch, turns, detector, clustered(np.random.default_rng(2)), **settings)


def test_a_gap_that_empties_the_window_in_the_middle_of_a_batch(monkeypatch, turns):
    points = clustered(np.random.default_rng(3))
    seconds = (
        1_700_000_000 + np.arange(len(points)) + np.arange(len(points)) // 777 * np.repeat([0, 400, 5000, 90], 1250)
    )

    def scores():
        return Stream.textbook({"name": "lof", "k": 5}, 1500, "auto", "1000s").ingest(points, seconds)

    found = scores()
    assert turns
    monkeypatch.setattr(scouts, "MOST_POINTS", 0)
    np.testing.assert_array_equal(found, scores())


def test_searches_that_are_wasted_become_rare(monkeypatch, turns):
    monkeypatch.setattr(scouts, "LONGEST_REST", 32)
    Stream.textbook({"name": "lof", "k": 5}, 1500).ingest(np.ones((30_000, 2)))
    assert 0 < sum(points for points, _ in turns) < 3000


def scores_of(seed):
    return Stream.textbook({"name": "lof", "k": 5}, 1500).ingest(clustered(np.random.default_rng(seed)))


def test_streams_share_the_threads(turns):
    with ThreadPoolExecutor(4) as streams:
        together = list(streams.map(scores_of, range(4)))
    assert turns
    assert_same(together, [scores_of(seed) for seed in range(4)])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_does_not_wait_for_its_parents_threads(turns):
    expected = scores_of(0)
    assert turns
    with multiprocessing.get_context("fork").Pool(1) as child:
        np.testing.assert_array_equal(child.apply_async(scores_of, [0]).get(60), expected)


@pytest.mark.parametrize("features", [4, 130])
def test_a_batch_after_a_restart_has_all_lists_made_and_a_single_point_does_not(turns, features):
    points = clustered(np.random.default_rng(4), features)
    unbroken, restarted = (Stream.textbook({"name": "lof", "k": 5}, 1500) for _ in range(2))
    expected = unbroken.ingest(points[:2100])[2000:]
    restarted.ingest(points[:2000])
    restarted.restart()

    def without_a_list():
        graph = graph_of(restarted)
        return np.count_nonzero(graph.standing["length"][slice(*graph.marks[:2])] == 0)

    found = [restarted.ingest(points[2000:2001])]
    assert without_a_list() > 1400
    found.append(restarted.ingest(points[2001:2100]))
    assert without_a_list() == 0
    np.testing.assert_array_equal(np.concatenate(found), expected)


def test_a_start_loads_all_that_a_large_batch_needs():
    program = """
import numpy as np
from numba.core.dispatcher import Dispatcher
from aloof.engine.warm_up import load_kernels
from tests.support.engine import Stream

load_kernels()
compile = Dispatcher.compile
Dispatcher.compile = lambda kernel, kinds: compile(kernel, kinds) if kernel.signatures else print(kernel)
stream = Stream.textbook({"name": "lof"}, 8192)
stream.ingest(np.random.default_rng(0).random((12_000, 8)))
print(len(stream.ranking().scores))
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False).stdout == "8192\n"
    )
