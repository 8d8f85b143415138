import numpy as np
import pytest

from aloof.model.verdicts import OUTLIER, SCORED
from tests.support.engine import Stream

KNN = {"name": "knn", "k": 1}
YEAR_2099 = 4_070_908_800


def noise(count, features=1):
    return np.random.default_rng(0).normal(size=(count, features))


def members(stream):
    return stream.ranking().values.ravel().tolist()


def test_the_earlier_point_wins_a_tie():
    for window, factor in (([-1, 1, 1.5], 1.0), ([1, -1, 1.5], 2.0)):
        stream = Stream.textbook({"name": "lof", "k": 1}, 10)
        stream.ingest(window)
        assert stream.score([0])[0] == factor


def test_copies_do_not_inflate_lof():
    stream = Stream.textbook({"name": "lof", "k": 3}, 10)
    stream.ingest([20, 20, 20, 20, 21, 22, 23])
    near, far = stream.score([20.1, 500])
    assert near == 1
    assert 100 < far < 1000


def test_large_values_do_not_cancel():
    assert Stream.textbook(KNN, 10).ingest([4e9, 4e9 + 3])[1] == 3


@pytest.mark.parametrize("scale", ["none", "auto", "range", "standard", "robust"])
@pytest.mark.parametrize("name", ["knn", "lof"])
def test_a_spike_that_has_left_leaves_no_trace(name, scale):
    clean = noise(900, 2)
    spiked = clean.copy()
    spiked[310, 0] = 1e9
    with_spike, without = (Stream.textbook({"name": name}, 200, scale).ingest(points) for points in (spiked, clean))
    np.testing.assert_array_equal(with_spike[511:], without[511:])


@pytest.mark.parametrize("scale", ["auto", "range", "standard", "robust"])
def test_scaling_makes_units_irrelevant_and_follows_the_window(scale):
    points = noise(1500, 2)
    changed = points * [1, 1e6]
    changed[:600, 0] *= 1e4
    one, other = (Stream.textbook({"name": "lof"}, 200, scale).ingest(rows) for rows in (points, changed))
    np.testing.assert_allclose(one[800:], other[800:], rtol=1e-9)


def test_weights_multiply_features():
    stream = Stream(detector=KNN, features={"scale": "none", "weights": {"B": 10}})
    assert stream.ingest([[0, 0], [3, 0.4]], names="ab")[1] == 5


def test_a_future_time_neither_empties_the_window_nor_stops_the_clock():
    stream = Stream.textbook(KNN, 100, age="10s")
    stream.ingest([1, 2, 3, 4, 5, 6], [100, 102, 101, 101, YEAR_2099, 103])
    assert members(stream) == [1, 2, 3, 4, 5, 6]
    stream.ingest([7], [112])
    assert members(stream) == [6, 7]


def test_a_window_emptied_by_age_warms_up_again():
    stream = Stream(detector=KNN, window={"age": "1h"})
    assert stream.ingest(noise(200), np.arange(200), column="flags")[-1] == SCORED
    assert stream.ingest(noise(3), [9000, 9001, 9002], column="progress").tolist() == [0, 1, 2]


def test_inliers_leaves_outliers_out():
    stream = Stream(detector=KNN, learn="inliers")
    stream.ingest(noise(300))
    assert (stream.ingest([50] * 40, column="flags") & OUTLIER).all()
    assert 50 not in members(stream)


def test_a_frozen_window_neither_learns_nor_ages():
    stream = Stream.textbook(KNN, 100, age="1m")
    stream.ingest([1, 2, 3], [0, 1, 2])
    stream.patch(learn="none")
    assert stream.ingest([10, 10], [5000, 5001]).tolist() == [7, 7]
    assert members(stream) == [1, 2, 3]


def test_a_stream_that_starts_frozen_learns_until_it_is_warm():
    stream = Stream(detector=KNN, learn="none")
    flags = stream.ingest(noise(300), column="flags")
    assert len(members(stream)) == np.count_nonzero(flags == 0) > 0


def test_a_fixed_threshold_is_severity_one():
    stream = Stream.textbook(KNN, 100, alerting={"threshold": 4})
    (verdicts,) = stream.verdicts([0, 1, 5, 25])
    assert verdicts.findings.severity[1:].tolist() == [0.25, 1, 5]
    assert (verdicts.findings.flags & OUTLIER > 0).tolist() == [False, False, True, True]


@pytest.mark.parametrize("name", ["knn", "lof"])
def test_frequent_outliers_do_not_raise_the_threshold_over_themselves(name):
    points = noise(3000, 4)
    points[::33] *= 30 / np.linalg.norm(points[::33], axis=1, keepdims=True)
    flags = Stream(kind="records", detector={"name": name}, window={"size": 600}).ingest(points, column="flags")
    assert (flags[::33][5:] & OUTLIER).all()


@pytest.mark.parametrize("points", [100, 300, 3000])
@pytest.mark.parametrize("detector", [{"name": "knn"}, {"name": "knn", "k": 3}, {"name": "lof"}], ids=str)
def test_ten_sigma_in_one_feature_is_over_the_threshold(detector, points):
    for seed in range(10):
        stream = Stream(detector=detector)
        stream.ingest(np.random.default_rng(seed).normal(size=points))
        assert stream.score([10], column="flags")[0] & OUTLIER


@pytest.mark.parametrize("size", [3, 200])
def test_members_keep_their_seqs_when_many_points_are_not_learnt(size):
    values = np.arange(3000.0)
    values[np.random.default_rng(0).random(3000) < 0.4] = np.nan
    stream = Stream.textbook(KNN, size)
    learnt, shown = np.flatnonzero(~np.isnan(values)), stream.ingest(values, column="neighbour_seqs")[:, 0]
    assert shown[learnt[1:]].tolist() == learnt[:-1].tolist()
    assert stream.ranking().seqs.tolist() == learnt[-size:].tolist()
