import numpy as np
import pytest
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.ensemble.voters import sharing
from aloof.model.errors import InvalidInput
from aloof.model.explanations import explanation_of
from tests.engine.test_against_peers import check_ranking
from tests.naive import ensembles, neighbours
from tests.support.engine import Stream, batch_of

MEMBERS = [{"name": name, "k": 6} for name in ("knn", "lof", "loop", "odin", "cof", "abod", "density")]


def points(count):
    return np.random.default_rng(0).standard_t(4, (count, 3))


@pytest.mark.parametrize("name", ["mixed_density_3d", "subspace_10d"])
@pytest.mark.parametrize(("normalise", "column"), [("gaussian", "gaussscaled"), ("gamma", "gammascaled")])
def test_a_normalised_ranking_matches_the_reference(name, normalise, column):
    detector = {"name": "ensemble", "members": [{"name": "knn", "k": 10}], "normalise": normalise}
    check_ranking(name, f"elki_knn_k10_{column}", detector)


@pytest.mark.parametrize("normalise", ["linear", "gaussian", "gamma", "rank"])
def test_a_ranking_matches_the_twin_after_expiry(normalise):
    rows = points(300)
    raw = [neighbours.score(it, rows[-120:]) - (it["name"] in ("lof", "cof")) for it in MEMBERS[:5]]
    raw = np.maximum(raw, 0)
    scaled = np.array([ensembles.normalised(normalise, scores, scores) for scores in raw])
    chosen = ensembles.greedy(raw, scaled)
    assert len(chosen) < 5
    for combine, expected in {
        "mean": scaled.mean(0),
        "maximum": scaled.max(0),
        "greedy": scaled[chosen].mean(0),
    }.items():
        detector = {"name": "ensemble", "members": MEMBERS[:5], "normalise": normalise, "combine": combine}
        (stream := Stream.textbook(detector, 120)).ingest(rows)
        np.testing.assert_allclose(stream.ranking().scores, expected, rtol=1e-7, atol=1e-9)


def test_members_that_share_a_graph_vote_as_they_would_alone():
    members = [*MEMBERS, {"name": "radius", "k": 6}, {"name": "zscore"}]
    rows, stream = points(400), Stream.textbook({"name": "ensemble", "members": members}, 150)
    assert sharing(stream.pipeline.config.detector.members, 3, 150) == [[0, 1, 2, 3, 5, 6, 7], [4], [8]]
    (part,) = stream.pipeline.ingest(replace(batch_of(rows), explain=True))
    votes = [explanation_of(part, at).votes for at in range(100, 400)]
    for at, member in enumerate(members):
        (alone,) = Stream.textbook(member, 150).verdicts(rows)
        assert [(vote[at].detector, vote[at].score) for vote in votes] == [
            (member["name"], score) for score in alone.findings.score[100:]
        ]
        if member["name"] in ("lof", "loop", "odin", "cof", "zscore"):  # The others start a point sooner alone.
            np.testing.assert_array_equal([vote[at].severity for vote in votes], alone.findings.severity[100:])
    for column, field in (("score", "normalised"), ("severity", "severity")):
        means = [np.mean([getattr(member, field) for member in vote]) for vote in votes]
        np.testing.assert_allclose(getattr(part.findings, column)[100:], means)


def test_a_point_is_normalised_by_the_scores_before_it():
    rows, stream = points(2000), Stream.textbook({"name": "ensemble", "members": ["knn"]}, 100)
    stream.ingest(rows[:-1])
    raw, state = Stream.textbook({"name": "knn"}, 100).ingest(rows), stream.pipeline.entities[()].state().scorer
    known = raw[: len(raw) - 1 - state["later"].shape[1]][-1024:]
    probes = rows[-1] * [[1], [2], [4]]
    (alone := Stream.textbook({"name": "knn"}, 100)).ingest(rows[:-1])
    np.testing.assert_allclose(stream.score(probes), ensembles.normalised("gaussian", known, alone.score(probes)))


@pytest.mark.parametrize(
    ("members", "words"),
    [
        (["ensemble"], "The names are"),
        ([3], "The names are"),
        ([], "at least 1"),
        ([{"name": "knn", "k": 0}], "members.0.k"),
        ([{"name": "abod", "k": None}], "all pairs"),
    ],
    ids=str,
)
def test_bad_members_are_refused(members, words):
    with pytest.raises(InvalidInput, match=words):
        Config.read({"detector": {"name": "ensemble", "members": members}})


def test_a_reference_freezes_at_the_same_point_inside_a_shingle():
    detector = {"name": "ensemble", "members": [{"name": "knn", "k": 3}]}
    stream = Stream(detector=detector, learn="none", window={"age": "30s"}, features={"shingle": 2})
    stream.ingest(points(67), np.arange(67))
    stream.ingest(points(50), 1000 + np.arange(50) / 10)
    before = stream.score(points(3), [2000] * 3)
    stream.restart()
    assert stream.ranking().seqs.tolist() == list(range(37, 67))
    np.testing.assert_array_equal(stream.score(points(3), [2000] * 3), before)


def test_a_point_without_a_member_s_target_is_not_scored_on_a_borrowed_one():
    stream = Stream(detector={"name": "ensemble", "members": [{"name": "regression", "target": "x001"}, "zscore"]})
    stream.ingest(points(300))
    assert np.isnan(stream.ingest([[0, np.nan, 0], [np.nan, 0, 0]])).tolist() == [True, False]
