"""The contract, and the twins, for the detectors whose points are edges or graphs."""

from itertools import combinations

import numpy as np
import pytest

from aloof.model.explanations import explanation_of
from aloof.model.verdicts import OUTLIER, SCORED
from tests.naive import graphs as naive
from tests.support.engine import Stream
from tests.support.graphs import TRAFFIC, edge_batch, graph_batch, traces, traffic


def rng():
    return np.random.default_rng(1)


def fed(name, batch, **settings):
    stream = Stream(detector={"name": name}, **settings)
    return stream, column(stream.pipeline.ingest(batch), "flags")


def column(parts, name="severity"):
    return np.concatenate([getattr(part.findings, name) for part in parts])


def first_ranked(stream):
    ranking = stream.ranking()
    return ranking.seqs[np.lexsort((ranking.evidence, ranking.scores))[-1]]


@pytest.mark.parametrize("name", ["oddball", "substructure"])
@pytest.mark.parametrize(("learn", "age"), [("all", None), ("all", "150s"), ("inliers", "150s"), ("none", "150s")])
def test_batching_restarts_and_read_only_scoring_change_nothing(name, learn, age):
    random = rng()
    if name == "oddball":
        points, batch = traffic("scale-free", 1000, random, 60, 2.0), edge_batch
        points[400:460] = [("x", f"p{at}", (None, 0.0, -3.0)[at % 3]) for at in range(60)]
        points[77], points[300] = ("a", None, 1.0), ("a", "b", 1e100)
    else:
        points, batch = traces(1000, random), graph_batch
        points[77], points[400:403] = None, ["web>odd"] * 3
    seconds = np.cumsum(random.choice([-2, 1, 2, 3], 1000)) + 10_000 * (np.arange(1000) >= 800)
    settings = {"detector": {"name": name}, "learn": learn, "window": {"size": 200, "age": age}}
    whole, pieces, severities = Stream(**settings), Stream(**settings), []
    for rows in np.split(np.arange(1000), np.unique(random.integers(1, 1000, 80))):
        part = batch([points[row] for row in rows], seconds[rows])
        foretold = column(pieces.pipeline.score(batch([points[rows[0]]], seconds[rows[:1]])))
        pieces.pipeline.score(part)
        severities.append(column(pieces.pipeline.ingest(part)))
        np.testing.assert_array_equal(foretold[0], severities[-1][0])
        if random.random() < 0.3:
            pieces.restart()
    expected = column(whole.pipeline.ingest(batch(points, seconds)))
    np.testing.assert_array_equal(np.concatenate(severities), expected)
    assert np.isfinite(expected).sum() > 700


def test_oddball_matches_its_twin_after_expiry_and_a_glitch():
    edges = traffic("scale-free", 500, rng(), 40)
    edges[100] = ("n0", "n1", 1e100)
    stream = Stream(detector={"name": "oddball"}, window={"size": 150})
    scores = column(stream.pipeline.ingest(edge_batch(edges)), "score")
    expected = [naive.oddball(edges[at - 150 : at + 1], [edges[at]])[0] for at in range(300, 500, 20)]
    np.testing.assert_allclose(scores[300::20], expected, rtol=1e-4, atol=1e-6)
    exact = naive.oddball(edges[-150:], edges[-150:], exact=True)
    np.testing.assert_allclose(stream.ranking().scores, exact, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("kind", TRAFFIC)
@pytest.mark.parametrize(("nodes", "spread"), [(100, 0.0), (1000, 0.5), (20_000, 2.0)])
def test_healthy_traffic_is_quiet(kind, nodes, spread):
    _, flags = fed("oddball", edge_batch(traffic(kind, 12_000, rng(), nodes, spread)))
    assert (flags[100:] == SCORED).all()


PLANTED = {
    "near-star": [("odd", f"port {at}", 1.0) for at in range(100)],
    "near-clique": [(f"odd {a}", f"odd {b}", 1.0) for a, b in combinations(range(14), 2)],
    "heavy edge": [("odd", "n70", 10_000.0)],
}


@pytest.mark.parametrize("kind", TRAFFIC)
@pytest.mark.parametrize("pattern", PLANTED)
def test_a_pattern_is_flagged_named_and_ranked_first(kind, pattern):
    stream, _ = fed("oddball", edge_batch(traffic(kind, 5000, rng())))
    (verdicts,) = stream.pipeline.ingest(edge_batch(PLANTED[pattern]))
    explanation = explanation_of(verdicts, len(PLANTED[pattern]) - 1)
    assert verdicts.findings.flags[-1] & OUTLIER
    assert explanation.pattern == pattern
    assert explanation.node in PLANTED[pattern][-1]
    assert first_ranked(stream) >= 5000


@pytest.mark.parametrize(
    ("name", "batch"),
    [
        ("oddball", edge_batch([("a", "b", 1.0), ("a", "a", 0.0)] * 1500)),
        ("oddball", edge_batch([(f"a{at}", f"b{at}", 0.0) for at in range(3000)])),
        ("substructure", graph_batch(["a>b"] * 3000)),
        ("substructure", graph_batch([f"a>b{at}" for at in range(3000)])),
    ],
)
def test_constant_and_ever_new_points_are_normal_and_take_bounded_room(name, batch):
    stream, flags = fed(name, batch, window={"size": 100})
    assert (flags[200:] == SCORED).all()
    assert np.isfinite(stream.ranking().scores).all()
    assert len(stream.stored()) < 30_000


def test_substructure_matches_its_twin_after_expiry():
    graphs = [graph.replace("[", "_").replace("]", "").replace("#", "") for graph in traces(700, rng())]
    graphs[-2:] = "web>search, search>bank", "web>search, search>index, web>cart"
    stream, _ = fed("substructure", graph_batch(graphs), window={"size": 300})
    sets = [{tuple(call.split(">")) for call in graph.split(", ")} for graph in graphs[-300:]]
    np.testing.assert_allclose(stream.ranking().scores[-30:], [naive.substructure(sets, at) for at in range(270, 300)])


@pytest.mark.parametrize(
    ("graph", "edges"),
    [
        ("web>search, search>index, search>bank", {"search>bank"}),
        ("web>search, web>cart", {"web>search", "web>cart"}),
        ("web>cart#1, cart#2>db[read]", {"web>cart", "cart>db[read]"}),
    ],
)
def test_an_odd_trace_among_healthy_ones_is_flagged_named_and_ranked_first(graph, edges):
    stream, flags = fed("substructure", graph_batch(traces(6000, rng())))
    assert (flags[200:] == SCORED).all()
    (verdicts,) = stream.pipeline.ingest(graph_batch([graph]))
    assert verdicts.findings.flags[0] & OUTLIER
    assert set(explanation_of(verdicts, 0).edges) == edges
    assert first_ranked(stream) == 6000
