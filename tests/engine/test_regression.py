import numpy as np
import pytest

from aloof.model.verdicts import OUTLIER
from tests.engine import test_contract as contract
from tests.naive import regression as naive
from tests.support.engine import Stream

CONFIG = {"detector": {"name": "regression", "target": "x000"}}


def load(count, slope=0.1):
    random = np.random.default_rng(0)
    traffic = random.normal(0, 100, count)
    return np.column_stack([50 + slope * traffic + random.normal(0, 1, count), traffic, 2 * traffic, np.ones(count)])


@pytest.mark.parametrize("shift", [[40, 0, 0, 0], [0, 5000, 10_000, 0]])
def test_a_fifth_of_gross_outliers_moves_nothing(shift):
    points, stream = load(3000), Stream(**CONFIG)
    points[::5] += shift
    flagged = stream.ingest(points, column="flags")[500:] & OUTLIER > 0
    assert np.flatnonzero(flagged).tolist() == list(range(0, 2500, 5))
    assert stream.score([[70, 100, 200, 1]])[0] == pytest.approx(10, abs=0.3)


def test_far_traffic_in_proportion_and_a_missing_target_are_no_outliers():
    stream = Stream(**CONFIG)
    assert not (stream.ingest(load(1000), column="flags") & OUTLIER).any()
    probes = [[10_050, 1e5, 2e5, 1], [50, 1e5, 2e5, 1], [np.nan, 0, 0, 1]]
    in_proportion, flat, missing = stream.score(probes, column="severity")
    assert in_proportion < 1 < flat
    assert np.isnan(missing)


def test_a_slight_change_of_the_relation_is_followed():
    stream = Stream(**CONFIG, window={"size": 1000})
    stream.ingest(np.vstack([load(2500), load(2100, slope=0.11)]))
    assert stream.score([[83, 300, 600, 1]])[0] < 0.5


@pytest.mark.parametrize(("learn", "age"), [("all", None), ("inliers", "150s"), ("none", "150s")])
def test_batching_restarts_and_read_only_scoring_change_nothing(learn, age):
    contract.test_batching_restarts_and_read_only_scoring_change_nothing(CONFIG, learn, age)


@pytest.mark.parametrize("features", [1, 8])
def test_noise_is_quiet(features):
    contract.test_noise_is_quiet(CONFIG, "normal", features)


@pytest.mark.parametrize(
    "check",
    [
        contract.test_a_planted_outlier_is_flagged_blamed_and_ranked_first,
        contract.test_identical_points_are_normal_and_any_other_is_finite,
        contract.test_a_change_of_config_keeps_the_window_and_stays_warm,
    ],
)
def test_the_contract_holds_where_the_target_is_the_odd_feature(check):
    check({"detector": {"name": "regression", "target": "x001"}})


def test_a_glitch_leaves_no_trace_once_it_has_expired():
    contract.test_a_glitch_leaves_no_trace_once_it_has_expired(CONFIG)


@pytest.mark.parametrize("age", [None, "300s"])
def test_a_point_scores_the_same_alone_and_among_others(age):
    contract.test_a_point_scores_the_same_alone_and_among_others(CONFIG, age)


def test_a_target_further_from_the_line_is_stranger():
    stream = Stream(**CONFIG)
    stream.ingest(load(400))
    for column in ("score", "severity"):
        assert (np.diff(stream.score([[60 + gap, 100, 200, 1] for gap in (0, 4, 20, 1000)], column=column)) > 0).all()


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-8), (1, 0.3)])
def test_scores_match_an_independent_robust_fit_once_another_relation_has_expired(noise, tolerance):
    """With noise, the fits differ in which rows they trust and in how old they are: by 0.3 deviations at most."""
    random, stream = np.random.default_rng(0), Stream(**CONFIG, window={"size": 1000})
    features = random.uniform(-10, 10, (3050, 2))
    points = np.column_stack([5 + features @ [2, -3] + random.normal(0, noise, 3050), features])
    points[:1000, 0] *= -1
    points[::10, 0] += random.uniform(50, 500, 305)
    stream.ingest(points[:3000])
    window, probes = points[2000:3000], points[3000:]
    np.testing.assert_allclose(stream.score(probes), naive.residuals(window, probes), rtol=0, atol=tolerance)
    np.testing.assert_allclose(stream.ranking().scores, naive.residuals(window, window), rtol=0, atol=tolerance)


def test_it_votes_in_an_ensemble():
    config = {"detector": {"name": "ensemble", "members": [{"name": "regression", "target": "x001"}, "zscore"]}}
    contract.test_a_planted_outlier_is_flagged_blamed_and_ranked_first(config)
    contract.test_batching_restarts_and_read_only_scoring_change_nothing(config, "all", "150s")
