"""What holds for every detector."""

import numpy as np
import pytest

from aloof.engine import detectors
from aloof.model.verdicts import OUTLIER, SCORED
from tests.support.engine import Stream

DETECTORS = {
    **{name: {"detector": {"name": name}} for name in detectors.GENERAL},
    "auto records": {"kind": "records"},
    "pinn projected": {"detector": {"name": "pinn", "k": 10, "dimensions": 2, "candidates": 30}},
    "odin mutual": {"detector": {"name": "odin", "k": 8, "mutual": True}},
    "lof on pca": {"detector": {"name": "lof"}, "features": {"project": {"dimensions": 3}}},
    "auto on a random projection": {"features": {"project": {"method": "random", "dimensions": 2}}},
    "greedy ensemble": {"detector": {"name": "ensemble", "members": ["knn", "loop", "auto"], "combine": "greedy"}},
    "knn sum": {"detector": {"name": "knn", "k": 5, "aggregate": "sum"}, "features": {"scale": "range"}},
    "lof manhattan": {"detector": {"name": "lof", "k": 8, "metric": "manhattan"}, "features": {"scale": "standard"}},
}
COSINE = {"detector": {"name": "lof", "k": 5, "metric": "cosine"}, "features": {"scale": "robust"}}
SHINGLED = {"detector": {"name": "knn"}, "features": {"shingle": 4, "project": {"dimensions": 5}}}


@pytest.fixture(params=DETECTORS)
def config(request):
    return DETECTORS[request.param]


def noise(count, features=3, seed=0):
    return np.random.default_rng(seed).normal(50, 1, (count, features))


def messy(count):
    """Drift, spikes, duplicates, missing values, a feature that comes and one that goes, gaps and late times."""
    random = np.random.default_rng(1)
    points = noise(count, 4) * [1, 100, 1, 1] + np.linspace(0, 9, count)[:, None]
    points[random.integers(0, count, 12), 0] += 40
    points[300:340] = points[299]
    points[random.random(points.shape) < 0.02] = np.nan
    points[:150, 2], points[500:, 3], points[77] = np.nan, np.nan, np.nan
    seconds = np.cumsum(random.choice([-2, 1, 2, 3], count))
    seconds[800:] += 10_000
    return points, seconds


@pytest.mark.parametrize("config", [*DETECTORS.values(), COSINE, SHINGLED], ids=[*DETECTORS, "cosine", "shingled"])
@pytest.mark.parametrize(("learn", "age"), [("all", None), ("all", "150s"), ("inliers", "150s"), ("none", "150s")])
def test_batching_restarts_and_read_only_scoring_change_nothing(config, learn, age):
    points, seconds = messy(1000)
    whole, pieces = (Stream(**config, learn=learn, window={"size": 200, "age": age}) for _ in range(2))
    expected = whole.ingest(points, seconds, column="severity")
    random, severities = np.random.default_rng(2), []
    for rows in np.split(np.arange(1000), np.unique(random.integers(1, 1000, 120))):
        sent = ~np.isnan(points[rows]).all(axis=0)  # A sender leaves out a field that it has no value for.
        names = [f"x{at:03}" for at in np.flatnonzero(sent)]
        foretold = pieces.score(points[rows][:, sent], seconds[rows], names, column="severity")
        severities.append(pieces.ingest(points[rows][:, sent], seconds[rows], names, column="severity"))
        np.testing.assert_array_equal(foretold[0], severities[-1][0])
        if random.random() < 0.3:
            pieces.restart()
    np.testing.assert_array_equal(np.concatenate(severities), expected)
    assert np.isfinite(expected).sum() > 700


@pytest.mark.parametrize("age", [None, "300s"])
def test_a_point_scores_the_same_alone_and_among_others(config, age):
    stream = Stream(**config, window={"size": 400, "age": age})
    stream.ingest(noise(500), np.arange(500))
    before = stream.stored()
    points, seconds = noise(20, seed=1) * 1.02, np.random.default_rng(1).integers(400, 900, 20)
    together = stream.score(points, seconds)
    alone = [stream.score([point], [time])[0] for point, time in zip(points, seconds, strict=True)]
    np.testing.assert_array_equal(together, alone)
    assert stream.stored() == before


def test_a_planted_outlier_is_flagged_blamed_and_ranked_first(config):
    points = noise(600)
    points[400, 1] += 40
    stream = Stream(**config)
    (verdicts,) = stream.verdicts(points)
    assert verdicts.findings.flags[400] & OUTLIER
    assert verdicts.findings.share[400].argmax() == 1
    assert verdicts.findings.expected[400, 1] == pytest.approx(50, abs=4)
    ranking = stream.ranking()
    assert np.lexsort((ranking.evidence, ranking.scores))[-1] == 400


@pytest.mark.parametrize("features", [1, 8])
@pytest.mark.parametrize("shape", ["normal", "uniform", "poisson"])
def test_noise_is_quiet(config, shape, features):
    random = np.random.default_rng(4)
    points = (
        random.poisson(4, (6000, features)) if shape == "poisson" else getattr(random, shape)(size=(6000, features))
    )
    flags = Stream(**config).ingest(points, column="flags")
    assert (flags[150:] & SCORED).all()
    assert np.count_nonzero(flags & OUTLIER) <= 3


def test_identical_points_are_normal_and_any_other_is_finite(config):
    stream = Stream(**config)
    severities = stream.ingest(np.full((5000, 2), 7.0), column="severity")
    assert (severities[150:] < 1).all()
    near, far, huge = stream.score([[7, 7.002], [7, 16], [1e100, -1e100]], column="severity")
    assert near < 1 < far < huge < np.inf
    assert np.isfinite(stream.score([[7, 7], [7, 16], [1e100, -1e100]])).all()
    assert np.isfinite(stream.ranking().scores).all()


def test_a_further_point_is_no_less_strange(config):
    stream = Stream(**config)
    stream.ingest(noise(400))
    further = [[50 + gap] * 3 for gap in (0, 4, 20, 1000)]
    scores, severities = (stream.score(further, column=column) for column in ("score", "severity"))
    assert scores[0] < scores[1] <= scores[2] <= scores[3]
    assert severities[0] < severities[1] < severities[2] < severities[3]


def test_a_glitch_leaves_no_trace_once_it_has_expired(config):
    points, streams = noise(900), [Stream(**config, window={"size": 150}) for _ in range(2)]
    streams[0].ingest(points)
    points[200, 0] = 1e100
    assert np.isfinite(streams[1].ingest(points)[150:]).all()
    np.testing.assert_allclose(*(stream.ranking().scores for stream in streams), rtol=1e-6)
    assert streams[1].score([[90, 50, 50]], column="flags")[0] & OUTLIER


def test_a_change_of_config_keeps_the_window_and_stays_warm(config):
    stream = Stream(detector={"name": "knn", "k": 3})
    stream.ingest(noise(500))
    stream.patch(**{"detector": {"name": "auto"}, **config}, window={"size": 300})
    assert stream.ranking().seqs.tolist() == list(range(200, 500))
    usual, strange = stream.ingest([[50, 50, 50], [50, 90, 50]], column="flags")
    assert usual == SCORED
    assert strange & OUTLIER


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("config", [{}, {"kind": "records"}, {"detector": {"name": "lof", "k": 1}}], ids=str)
def test_the_window_holds_the_last_points_once_each(config, size):
    stream = Stream(**config, window={"size": size})
    for value in range(1, 200):
        stream.ingest([value])
        assert stream.ranking().values.ravel().tolist() == list(range(max(1, value - size + 1), value + 1))
