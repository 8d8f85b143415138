import numpy as np

from aloof.engine.entity import FEATURE_WARM_UP
from aloof.model.verdicts import OUTLIER
from tests.support.engine import Stream


def noise(count, features, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


def test_a_missing_value_comes_from_the_nearest_point():
    stream = Stream.textbook({"name": "knn", "k": 1}, 10)
    stream.ingest([[1, 100], [9, 900]], names="ht")
    assert stream.ingest([8], names="h")[0] == 1
    assert stream.ranking().values[-1].tolist() == [8, 900]


def test_a_point_with_no_value_is_counted_and_not_learnt():
    stream = Stream.textbook({"name": "knn", "k": 1}, 10)
    np.testing.assert_array_equal(stream.ingest([np.nan, 1, np.nan, 3]), [np.nan, np.nan, np.nan, 2])
    assert stream.ranking().seqs.tolist() == [1, 3]


def test_a_new_feature_counts_after_its_own_warm_up():
    stream = Stream(detector={"name": "knn"})
    stream.ingest(noise(500, 1), names="t")
    warming, counted = stream.verdicts(noise(400, 2, seed=1) + np.array([1000, 0]), names="pt")
    assert (warming.features, len(warming.unused), len(warming.rows)) == (("t",), FEATURE_WARM_UP, FEATURE_WARM_UP)
    assert (counted.features, counted.unused) == (("p", "t"), {})
    assert not (counted.findings.flags & OUTLIER).any()
    assert stream.ingest([[1030, 0]], names="pt", column="flags")[0] & OUTLIER


def test_a_feature_missing_for_a_whole_window_is_dropped():
    stream = Stream(window={"size": 150})
    stream.ingest(noise(200, 2), names="ht")
    lacking, without = stream.verdicts(noise(200, 1), names="t")
    assert (lacking.features, len(lacking.rows), without.features) == (("h", "t"), 150, ("t",))


def test_excluding_a_feature_keeps_the_others():
    stream = Stream.textbook({"name": "knn", "k": 1}, 10)
    stream.ingest([[1, 100], [9, 900]], names="ht")
    stream.patch(features={"exclude": ["T"]})
    assert stream.ranking().values.tolist() == [[1], [9]]
