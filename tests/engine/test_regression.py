import numpy as np
import pytest

from aloof.model.verdicts import OUTLIER
from tests.engine import test_contract as contract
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


def test_identical_points_are_normal():
    stream = Stream(**CONFIG)
    assert (stream.ingest(np.full((500, 2), 7.0), column="severity")[150:] < 1).all()
    assert 1 < stream.score([[1e100, -1e100]], column="severity")[0] < np.inf
