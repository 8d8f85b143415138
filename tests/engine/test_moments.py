"""zscore, grubbs and mahalanobis."""

from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.optimize import brentq
from sklearn.covariance import EmpiricalCovariance

from aloof.model.verdicts import OUTLIER
from tests.naive import moments as naive
from tests.support.engine import Stream, batch_of
from tests.support.server import post, problem, results

REFERENCE = Path(__file__).parents[1] / "reference"
each_test = pytest.mark.parametrize("name", ["zscore", "grubbs", "mahalanobis"])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def taught(name, points, **settings):
    stream = Stream(detector={"name": name}, **settings)
    stream.ingest(points)
    return stream


def explained(stream, points, seconds=None):
    (verdicts,) = stream.pipeline.ingest(replace(batch_of(points, seconds), explain=True))
    return verdicts.findings


@pytest.mark.parametrize("data", ["mixed_density_3d", "subspace_10d"])
def test_ranking_matches_the_reference(data):
    rows = np.loadtxt(REFERENCE / f"{data}.csv", delimiter=",", skiprows=1)
    points, window = np.vstack([rows[::-1] * 1.5, rows]), {"size": len(rows)}
    squares = np.genfromtxt(REFERENCE / f"{data}.scores.csv", delimiter=",", names=True)["sklearn_mahalanobis_sq"]
    furthest = (np.abs(rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)).max(axis=1)
    for name, expected in {"mahalanobis": squares, "zscore": furthest, "grubbs": furthest}.items():
        np.testing.assert_allclose(taught(name, points, window=window).ranking().scores, expected, rtol=1e-9)


@each_test
@pytest.mark.parametrize("age", [None, 70])
@pytest.mark.parametrize("level", [0, 4e9])
def test_every_point_matches_the_twin(name, age, level):
    points = normal(500, 4) @ normal(4, 4, seed=1) + level
    points[100, 0] += 1e3
    points[250:, 2] += 300
    seconds = np.cumsum(np.random.default_rng(2).choice([0, 1, 2, 3, 66], 500, p=[0.3, 0.4, 0.2, 0.09, 0.01]))
    stream = Stream.textbook({"name": name, "alpha": 0.05}, 60, age=age and f"{age}s")
    findings, expected = explained(stream, points, seconds), np.full((500, 2), np.nan)
    points -= level  # Exact, and spares the twin the cancellation.
    for at, point in enumerate(points):
        window = points[:at][seconds[:at] > seconds[at] - (age or np.inf)][-60:]
        if len(window) >= 2:
            expected[at] = getattr(naive, name)(window, point)
    np.testing.assert_allclose(findings.score, expected[:, 0], rtol=1e-9)
    np.testing.assert_allclose(findings.p_value, expected[:, 1], rtol=1e-6)
    np.testing.assert_array_equal(findings.severity >= 1, expected[:, 1] <= 0.05)


def test_mahalanobis_equals_scikit_learn_on_a_long_window():
    points = normal(3000, 12) @ normal(12, 12, seed=1)
    expected = EmpiricalCovariance().fit(points[-1120:-20]).mahalanobis(points[-20:])
    scores = taught("mahalanobis", points[:-20], window={"size": 1100}).score(points[-20:])
    np.testing.assert_allclose(scores, expected, rtol=1e-9)


@each_test
@pytest.mark.parametrize("glitch", [1e5, 1e12, 1e100])
@pytest.mark.parametrize("struck", [[0], [2], [0, 1, 2]], ids=str)
def test_scores_are_exact_from_the_moment_that_a_glitch_leaves(name, glitch, struck):
    points = normal(200, 3)
    points[70, struck] = glitch
    scores = Stream.textbook({"name": name}, 50).ingest(points)
    expected = [getattr(naive, name)(points[at - 50 : at], points[at])[0] for at in range(121, 140)]
    np.testing.assert_allclose(scores[121:140], expected, rtol=1e-9)
    assert np.isfinite(scores[2:]).all()


@pytest.mark.parametrize(("n", "limit"), [(10, 2.289954), (30, 2.908473), (100, 3.384083)])
def test_grubbs_has_the_published_limits(n, limit):
    stream = Stream(detector={"name": "grubbs", "alpha": 0.05})
    stream.ingest(normal(n - 1))
    critical = brentq(lambda value: stream.score([value], column="severity")[0] - 1, 1, 20)
    assert stream.score([critical])[0] == pytest.approx(limit, abs=1e-6)


def test_a_thousand_features_bring_no_flood():
    points = normal(600, 1000)
    points[500, 123] = 9
    (verdicts,) = Stream(detector={"name": "zscore"}).verdicts(points)
    assert np.flatnonzero(verdicts.findings.flags & OUTLIER).tolist() == [500]
    assert verdicts.findings.share[500].argmax() == 123
    three_sigma = Stream(detector={"name": "zscore"}, alerting={"threshold": 3}).ingest(points, column="flags")
    assert np.count_nonzero(three_sigma & OUTLIER) > 500


def test_only_mahalanobis_finds_a_broken_correlation():
    points, broken = normal(500, 3) @ [[1, 1, 0], [0, 0.1, 0], [0, 0, 1]], [[1.5, -1.5, 1]]
    assert taught("zscore", points).score(broken, column="severity") < 0.5
    findings = explained(taught("mahalanobis", points), broken)
    assert findings.flags[0] & OUTLIER
    np.testing.assert_allclose(findings.share[0], [0.5, 0.5, 0], atol=0.05)


@pytest.mark.parametrize("level", [0, 1e6])
def test_constant_and_collinear_features_add_nothing_until_they_break(level):
    def with_more(free):
        return np.column_stack([free[:, 0], free[:, 0] * 0.1, np.full(len(free), 0.3), free[:, 1], free.sum(axis=1)])

    free = normal(1500, 2) + level
    plain, padded = (Stream.textbook({"name": "mahalanobis"}, 200) for _ in range(2))
    expected = plain.ingest(free, column="severity")
    np.testing.assert_allclose(padded.ingest(with_more(free), column="severity")[30:], expected[30:], rtol=1e-5)
    assert (padded.score(with_more(free[-1:]) + 0.1 * np.eye(5), column="flags") & OUTLIER).all()


def test_a_feature_counts_exactly_while_it_varies():
    points = normal(400, 3)
    points[:100, 1] = points[200:, 1] = 5
    scores = Stream.textbook({"name": "mahalanobis"}, 64).ingest(points)
    for at in [*range(30, 100), *range(101, 400)]:
        window = points[at - min(at, 64) : at]
        varying = np.ptp(window, axis=0) > 0
        assert scores[at] == pytest.approx(naive.mahalanobis(window[:, varying], points[at, varying])[0], rel=1e-9)


def test_mahalanobis_takes_features_alone_in_a_window_too_short_for_them():
    points = normal(200, 50)
    points[150, 7] = 30
    stream = Stream.textbook({"name": "mahalanobis"}, 40)
    assert np.flatnonzero(stream.ingest(points, column="flags") & OUTLIER).tolist() == [150]
    stream.patch(window={"size": 100})
    stream.ingest(more := normal(100, 50, seed=1))
    assert stream.score(points[:1])[0] == pytest.approx(naive.mahalanobis(more, points[0])[0], rel=1e-9)


@each_test
def test_rounding_is_no_spread(name):
    values = np.full(300, 0.3)
    values[[100, 200]] = 0.1 + 0.2
    assert not (Stream(detector={"name": name}).ingest(values, column="flags") & OUTLIER).any()


@each_test
def test_a_fixed_threshold_applies_to_the_score(name):
    findings = explained(Stream(detector={"name": name}, alerting={"threshold": 2}), normal(200, 2))
    np.testing.assert_array_equal(findings.flags[30:] & OUTLIER > 0, findings.score[30:] >= 2)


def test_weights_scale_the_score_and_the_range_but_not_the_p_value():
    points = normal(300, 2)
    stream = taught("zscore", points, features={"weights": {"x001": 3}})
    high = stream.score([[0, 0]], column="high")[0]
    np.testing.assert_allclose(stream.score(np.diag(high), column="severity"), 1)
    findings, (z, p_value) = explained(stream, [[0, 3]]), naive.zscore(points, [0, 3])
    assert (findings.score[0], findings.p_value[0]) == pytest.approx((3 * z, p_value))


@each_test
def test_an_outlier_comes_with_its_p_value_over_http(sqlite_api, name):
    sqlite_api.put("/v1/streams/web", json={"detector": {"name": name}}).raise_for_status()
    points = np.vstack([normal(100, 2), [0, 12]])
    *_, usual, strange = results(post(sqlite_api, "web", {"columns": ["a", "b"], "rows": points.tolist()}))
    explanation = strange["explanation"]
    assert "explanation" not in usual
    assert explanation["p_value"] == pytest.approx(getattr(naive, name)(points[:-1], points[-1])[1], rel=1e-6, abs=0)
    assert explanation["features"][0]["name"] == "b"
    gaps = np.linalg.norm((points[:-1] - points[-1]) / points[:-1].std(axis=0), axis=1)
    assert [neighbour["seq"] for neighbour in explanation["neighbours"]] == gaps.argsort()[:3].tolist()


def test_mahalanobis_refuses_weights(sqlite_api):
    config = {"detector": {"name": "mahalanobis"}, "features": {"weights": {"a": 2}}}
    assert "features.weights" in str(problem(sqlite_api.put("/v1/streams/web", json=config), 422))
