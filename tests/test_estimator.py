import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from aloof import OutlierDetector
from tests.support.server import post, results

NO_QUOTA = "It wants outliers among healthy Gaussian blobs, and the threshold is no quota."
EXPECTED_FAILURES = {"check_outliers_train": NO_QUOTA, "check_outliers_fit_predict": NO_QUOTA}


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 3))


def planted(count=400):
    points = noise(count)
    points[[7, 300], 1] += 30
    return points


def test_scikit_learn_s_checks_pass():
    outcomes = check_estimator(OutlierDetector(), expected_failed_checks=EXPECTED_FAILURES, on_skip=None)
    assert {outcome["check_name"] for outcome in outcomes if outcome["status"] == "xfail"} == set(EXPECTED_FAILURES)
    check_dataframe_column_names_consistency("OutlierDetector", OutlierDetector())


def test_signs_are_scikit_learn_s():
    detector, new = OutlierDetector(), [[0, 0, 0], [0, 0, 20]]
    assert np.flatnonzero(detector.fit_predict(planted()) == -1).tolist() == [7, 300]
    assert sorted(detector.training_scores_.argsort()[:2]) == [7, 300]
    assert detector.predict(new).tolist() == [1, -1]
    usual, strange = detector.score_samples(new)
    assert strange < detector.offset_ < usual < 0
    assert detector.decision_function(new).tolist() == [usual - detector.offset_, strange - detector.offset_]


def test_lof_is_scikit_learn_s():
    ours = OutlierDetector({"name": "lof", "k": np.int64(10)}, scale="none").fit(planted())
    theirs = LocalOutlierFactor(10, novelty=True).fit(planted())
    assert ours.training_scores_ == pytest.approx(theirs.negative_outlier_factor_)
    assert ours.score_samples(noise(20, 1)) == pytest.approx(theirs.score_samples(noise(20, 1)))


def test_a_score_at_the_threshold_is_an_outlier_as_in_the_service():
    detector = OutlierDetector({"name": "knn", "k": 1}, scale="none", threshold=8, sensitivity=2).fit([[0], [1]])
    assert detector.predict([[4.9], [5]]).tolist() == [1, -1]


@pytest.mark.parametrize("kind", ["records", "series"])
def test_a_stream_gets_the_service_s_verdicts_across_batches_and_a_pickle(sqlite_api, kind):
    frame = pd.DataFrame(planted(), pd.date_range("2026-03-01", periods=400, freq="min", tz="CET"), ["z", "a", "m"])
    sqlite_api.put("/v1/streams/s", json={"kind": kind})
    rows = [[time.isoformat(), *values] for time, *values in frame.itertuples()]
    served = results(post(sqlite_api, "s", {"columns": ["time", *frame], "rows": rows}))
    detector = OutlierDetector(kind=kind)
    first = detector.score_then_learn(frame[:250])
    detector.predict(frame[:5])
    second = pickle.loads(pickle.dumps(detector)).score_then_learn(frame[250:])
    for name in ("score", "severity", "outlier", "alert"):
        expected = np.array([result[name] for result in served], float)
        np.testing.assert_array_equal(np.r_[getattr(first, name), getattr(second, name)], expected)
    assert second.alert[50]


def test_partial_fit_goes_on_from_fit_and_the_window_slides():
    detector = OutlierDetector(window=300).fit(noise(400))
    assert np.isfinite(detector.training_scores_).sum() == 400
    assert detector.predict([[0, 0, 0], [50, 50, 50]]).tolist() == [1, -1]
    assert detector.partial_fit(noise(300) + 50).predict([[0, 0, 0], [50, 50, 50]]).tolist() == [-1, 1]
    with pytest.raises(NotFittedError):
        clone(detector).predict(noise(1))


def test_it_works_in_a_pipeline_with_frames_weights_and_missing_values():
    frame = pd.DataFrame(planted(), columns=["a", "b", "c"])
    frame.loc[[0, 50], "b"] = np.nan
    for weights, expected in (({}, [7, 300]), ({"b": 0.01}, [])):
        steps = make_pipeline(StandardScaler().set_output(transform="pandas"), OutlierDetector(weights=weights))
        assert np.flatnonzero(steps.fit_predict(frame) == -1).tolist() == expected


def test_a_column_that_does_not_count_is_named():
    points = noise(50)
    points[:, 2] = np.nan
    with pytest.warns(UserWarning, match="x2"):
        OutlierDetector().fit(points)


def test_threads_can_share_it():
    detector, new = OutlierDetector().fit(noise(500)), noise(3000, 1)
    with ThreadPoolExecutor(3) as threads:
        for scores in threads.map(detector.score_samples, [new] * 6):
            np.testing.assert_array_equal(scores, detector.score_samples(new))


@pytest.mark.parametrize(
    ("parameters", "points", "message"),
    [
        ({"detector": "lofty"}, noise(50), "detector"),
        ({"window": 1}, noise(50), "window.size"),
        ({"weights": {"cpu": 2}}, noise(50), "no such columns"),
        ({"learn": "none"}, noise(50), "call predict"),
        ({"detector": "lof"}, noise(10), "too few rows"),
        ({"detector": "lof"}, noise(30), "too few rows"),
        ({}, [[1], [2], [np.nan]], "no value"),
        ({}, [[1], [1e200]], "Row 1, column 0"),
    ],
)
def test_what_cannot_be_scored_is_refused(parameters, points, message):
    with pytest.raises(ValueError, match=message):
        OutlierDetector(**parameters).fit_predict(points)
