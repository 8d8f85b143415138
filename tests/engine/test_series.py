"""`auto` for a series, beyond the cases that every detector has to meet."""

import numpy as np
import pytest

from aloof.model.verdicts import ALERT, OUTLIER
from tests.support.engine import Stream


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def daily(rows, step=300):
    seconds = np.arange(rows) * step
    return 50 + 20 * np.sin(seconds * 2 * np.pi / 86_400) + noise(rows), seconds


def findings_of(values, seconds=None, stream=None):
    (verdicts,) = (stream or Stream()).verdicts(values, seconds)
    return verdicts.findings


def where(findings, flag):
    return np.flatnonzero(findings.flags & flag).tolist()


def test_a_small_lasting_shift_is_found_by_the_level():
    values = noise(1500)
    values[1000:] += 2.5
    findings = findings_of(values)
    (alert,) = where(findings, ALERT)
    assert 1000 <= alert < 1016
    assert findings.deviation[alert, 0] > 1


def test_a_usual_value_at_the_wrong_hour_is_an_outlier_and_the_hour_is_what_was_expected():
    values, seconds = daily(2000)
    peak = 5 * 288 + 72
    values[peak] = 35
    findings = findings_of(values, seconds)
    assert where(findings, OUTLIER) == [peak]
    assert findings.expected[peak, 0] == pytest.approx(70, abs=2)
    assert 60 < findings.low[peak, 0] < findings.high[peak, 0] < 76


def test_a_gap_in_a_daily_cycle_raises_nothing():
    values, seconds = daily(3000)
    kept = np.r_[:1500, 1620:3000]
    assert where(findings_of(values[kept], seconds[kept]), OUTLIER) == []


def test_one_feature_of_many_is_caught_and_named():
    caught = 0
    for seed in range(50):
        values = noise(600, 8, seed=seed)
        values[-1, seed % 8] += 7
        findings = findings_of(values)
        caught += bool(findings.flags[-1] & ALERT) and findings.share[-1].argmax() == seed % 8
    assert caught >= 45


def test_usual_values_that_do_not_go_together_are_an_outlier():
    load, _ = daily(2000)
    values = np.column_stack([load, 3 * load + noise(2000, seed=1)])
    values[1800] = 35, 200
    assert where(findings_of(values), OUTLIER) == [1800]


def test_the_nearest_points_shown_were_no_outliers():
    values = noise(800)
    values[[300, 700]] = 40
    findings = findings_of(values)
    assert findings.neighbour_seqs[700].tolist() == np.argsort(-values[:700])[1:4].tolist()


def frozen(reference, seconds=None):
    stream = Stream()
    stream.ingest(reference, seconds)
    stream.patch(learn="none")
    return stream


def test_a_frozen_reference_flags_a_shift_for_as_long_as_it_lasts():
    values = noise(3000, 2, seed=1)
    values[1000:2000, 1] += 2.5
    outliers = where(findings_of(values, stream=frozen(noise(400, 2))), OUTLIER)
    assert len(outliers) > 970
    assert 1000 <= outliers[0] < outliers[-1] < 2016


def test_a_frozen_reference_allows_for_drift_but_not_for_a_leap():
    temperature = 60 + np.arange(800) * 0.005 + 0.05 * noise(800)
    temperature[750] += 8
    assert where(findings_of(temperature[400:], stream=frozen(temperature[:400])), OUTLIER) == [350]


def test_a_frozen_reference_keeps_its_hours_for_good():
    values, seconds = daily(288 * 30)
    values[-216] = 35
    stream = frozen(values[:2304], seconds[:2304])
    assert where(findings_of(values[2304:], seconds[2304:], stream), OUTLIER) == [len(values) - 2304 - 216]


def test_a_frozen_flat_series_is_not_stuck():
    assert where(findings_of(np.zeros(5000), stream=frozen(np.zeros(200))), OUTLIER) == []


def test_a_feature_that_comes_later_raises_nothing():
    stream = Stream()
    stream.ingest(noise(3000), names="t")
    assert not (stream.ingest(noise(2000, 2, seed=1) + np.array([1000, 0]), names="pt", column="flags") & OUTLIER).any()


def test_units_and_offsets_are_irrelevant():
    values, seconds = daily(1500)
    values[[700, 1200]] += 30
    plain, moved = findings_of(values, seconds), findings_of(values * 0.01 + 4e9, seconds)
    assert where(plain, OUTLIER) == where(moved, OUTLIER) == [700, 1200]
    np.testing.assert_allclose(plain.score[[700, 1200]], moved.score[[700, 1200]], rtol=0.01)
