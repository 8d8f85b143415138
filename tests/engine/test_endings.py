"""How incidents end, and that a read-only score foretells an alert."""

import numpy as np
import pytest

from aloof.model.verdicts import OUTLIER
from tests.support.engine import Stream


def named(threshold, **detector):
    return {"detector": detector, "features": {"scale": "none"}, "alerting": {"threshold": threshold}}


KNN = named(2.0, name="knn", k=5)
DETECTORS = {"auto": {}, "knn": named(2.0, name="knn"), "knn of 5": KNN, "lof": named(7.0, name="lof")}


def follow(values, **settings):
    """The incidents in their last states, and the outliers' seqs."""
    stream = Stream(**settings)
    (part,) = stream.verdicts(values, 1_700_000_000 + 300 * np.arange(len(values)))
    states = [*(change.incident for change in part.incidents), *part.returned, *stream.pipeline.open_incidents()]
    return list({incident.id: incident for incident in states}.values()), np.flatnonzero(part.findings.flags & OUTLIER)


def noise(count, size, seed=0):
    return np.random.default_rng(seed).normal(0, 1, count) * size


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("size", [0, 0.01, 0.3, 1])
def test_a_lasting_change_is_one_incident_that_ends_as_a_new_baseline(detector, size):
    found, _ = follow(np.repeat([10, 15], 500) + noise(1000, size), **DETECTORS[detector])
    assert [incident.ending for incident in found if incident.last_seq >= 500] == ["new_baseline"]


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("length", [1, 10, 100])
@pytest.mark.parametrize("start", [900, 1000, 1090])
@pytest.mark.parametrize("cycle", [0, 10])
def test_a_fault_that_goes_back_has_recovered(detector, length, start, cycle):
    values = 50 + cycle * np.sin(np.arange(1500) * 2 * np.pi / 288) + noise(1500, 0.5)
    values[start : start + length] += 40
    found, _ = follow(values, **DETECTORS[detector])
    assert {incident.ending for incident in found if incident.last_seq >= start} == {"recovered"}


def test_a_lasting_change_on_a_cycle_is_a_new_baseline():
    for start in (900, 1000, 1090):
        values = 50 + 10 * np.sin(np.arange(1500) * 2 * np.pi / 288) + noise(1500, 0.5)
        values[start:] += 40
        found, _ = follow(values, **KNN)
        assert next(it.ending for it in found if it.first_seq == start) == "new_baseline"


def test_the_way_back_opens_no_incident_and_other_changes_do():
    levels = np.repeat([10, 15, 10, 40, 10, 15], [300, 300, 700, 1, 99, 20])
    found, outliers = follow(levels + noise(len(levels), 0.1), **KNN, window={"size": 200})
    assert 600 in outliers
    assert [(it.first_seq, it.ending) for it in found] == [(300, "new_baseline"), (1300, "recovered"), (1400, None)]
    assert 600 < (found[0].returned / 1e6 - 1_700_000_000) / 300 < 632


def test_a_fault_just_before_is_not_taken_for_the_level_before():
    levels = np.repeat([10, 50, 10, 30, 10], [300, 30, 17, 1, 200])
    found, _ = follow(levels + noise(len(levels), 0.1), **KNN, learn="inliers")
    assert [(it.first_seq, it.ending) for it in found] == [(300, "recovered"), (347, "recovered")]


def test_a_new_fault_alerts_while_a_level_is_settling():
    levels = np.repeat([10, 15, 60, 15], [300, 60, 1, 40])
    found, _ = follow(levels + noise(len(levels), 0.1), **KNN)
    assert [(it.first_seq, it.ending) for it in found] == [(300, "new_baseline"), (360, "recovered")]


@pytest.mark.parametrize(
    "alerting", [{}, {"open_after": 2, "stale_after": "10m"}, {"open_after": "3m", "resolve_after": "5m"}]
)
def test_each_flag_is_foretold_and_survives_a_restart(alerting):
    random = np.random.default_rng(0)
    values = np.repeat([0, 30, 0, 30], [50, 200, 100, 50]) + noise(400, 0.1)
    values += (random.random(400) < 0.03) * random.uniform(-200, 200, 400)
    seconds = 1_700_000_000 + np.cumsum(random.choice([60, 0, -30, 900], 400, p=[0.88, 0.05, 0.05, 0.02]))
    settings = {"detector": {"name": "knn", "k": 5}, "features": {"scale": "none"}, "window": {"size": 60}}
    whole, singly = (Stream(**settings, alerting={"threshold": 2.0, **alerting}) for _ in range(2))
    (expected,) = whole.verdicts(values, seconds)
    changes = []
    for at, (value, time) in enumerate(zip(values, seconds, strict=True)):
        foretold = singly.score([value], [time], column="flags")
        (part,) = singly.verdicts([value], [time])
        assert foretold[0] == part.findings.flags[0] == expected.findings.flags[at]
        changes += [change.incident for change in part.incidents]
        singly.restart()
    assert changes == [change.incident for change in expected.incidents] != []


@pytest.mark.parametrize("spike", [40, 10_000])
@pytest.mark.parametrize("place", [(500, 0), (510, 0), (500, 1), (510, 1)])
def test_a_spike_does_not_hide_a_lasting_change(spike, place):
    values = noise((900, 2), 1)
    values[500:, 0] += 10
    values[place] += spike
    found, _ = follow(values)
    assert [incident.ending for incident in found] == ["new_baseline"]


@pytest.mark.parametrize("phase", [0, 0.25, 0.5, 0.75])
def test_a_stuck_sensor_that_moves_again_has_recovered(phase):
    values = 20 + 10 * np.sin((np.arange(2700) / 100 + phase) * 2 * np.pi) + noise(2700, 0.3)
    values[2000:2300] = 20
    found, _ = follow(values)
    assert [incident.ending for incident in found] == ["recovered"]
