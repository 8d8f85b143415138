"""Taking the samples of quiet series in bulk changes nothing that is said, stored or read."""

import numpy as np
import pytest

from aloof.engine import pipeline
from aloof.formats.samples import key_of
from aloof.model.batch import Batch
from aloof.model.controls import Mute
from aloof.model.packing import pack
from aloof.streams import entries, journal, regulars
from aloof.streams.intake_entries import GAUGE
from aloof.streams.regulars import Regulars
from tests.streams.outcomes import outcomes

SERIES = [(("__name__", "sent_total" if at % 2 else "load"), ("host", str(at))) for at in range(14)]
START, STEP, SCRAPES = 1_800_000_000 * 10**6, 15 * 10**6, 900


def point_for(labels, time):
    return Batch(time, np.array([time]), GAUGE, np.array([[50.0]]), [labels], np.zeros(1, np.int32), {}, {})


def controls_at(scrape, config):
    time = START + scrape * STEP
    yield from {
        200: [entries.MutesEntry([Mute("m", SERIES[2], time, time + 60 * STEP, START, False, None)])],
        350: [entries.ResetEntry(SERIES[1])],
        400: [entries.ForgetEntry(SERIES[4], START, time - 10 * STEP)],
        500: [entries.ConfigEntry({**config, "window": {"size": 120}})],
    }.get(scrape, [])
    yield from [entries.CheckpointEntry(seen=2**62)] if scrape % 75 == 74 else []
    yield from [entries.TickEntry(time + 9)] if scrape % 7 == 0 else []
    yield from [entries.PointsEntry(point_for(SERIES[0], time + 9), None, False, False)] if scrape % 53 == 52 else []


def telemetry_log(seed, config):
    """Spikes, a step, resets, gaps, repeats, markers, history, and series that pause or go, among the controls."""
    random = np.random.default_rng(seed)
    values = random.normal(50, 1, (2 * SCRAPES, len(SERIES)))
    values[random.random(values.shape) < 0.002] += 60
    values[600:, 6] += 30
    values[:, 1::2] = values[:, 1::2].cumsum(axis=0) % 20_000
    sent, places = np.zeros(len(SERIES), int), np.arange(len(SERIES))
    yield entries.ConfigEntry(config)
    for scrape in range(SCRAPES):
        is_away = (places == 12) & (scrape % 100 > 93) | (places == 13) & (300 < scrape < 700)
        present = random.permutation(np.flatnonzero((random.random(len(SERIES)) < 0.97) & ~is_away))
        owners = np.concatenate([np.arange(len(present)), np.flatnonzero(random.random(len(present)) < 0.01)])
        column = np.empty(len(owners))
        for row, series in enumerate(present[owners]):
            column[row], sent[series] = values[sent[series], series], sent[series] + 1
        arrived, stale = START + scrape * STEP + 5, random.random(len(owners)) < 0.002
        columns = arrived - 5 + np.arange(len(owners)), np.where(stale, np.nan, column), present[owners] % 2 > 0, stale
        keys = [key_of(SERIES[series]) for series in present]
        yield entries.SamplesEntry(arrived, keys, owners.astype(np.int32), *columns, None, scrape % 211 == 5)
        yield from controls_at(scrape, config)


def read_now_and_then(state):
    """Scoring without learning may make a window slide under a series that has a seat."""
    if state.cursor.position % 5 == 0:
        return [state.pipeline.score(point_for(it, START))[0].findings.score.tobytes() for it in SERIES[::2]]
    if state.cursor.position % 41 == 0:
        kept = state.pipeline.config.history.size
        seen = {labels: entity.seen for labels, entity in state.pipeline.entities.items()}
        return [
            (it.heard, it.ended, it.count(seen[labels], kept), pack(it.latest()))
            for labels, it in state.journals.items()
        ]
    return None


@pytest.mark.parametrize(
    ("seed", "config"),
    [
        (1, {"window": {"size": 150}, "alerting": {"open_after": 3, "stale_after": "40s"}}),
        (2, {"window": {"size": 150, "age": "30m"}, "history": {"size": 0}, "expire_after": "1h"}),
        (3, {"window": {"size": 300}, "history": {"size": 5}, "learn": "inliers", "expire_after": "1h"}),
        (4, {"window": {"size": 150}, "features": {"counters": ["value"]}, "alerting": {"resolve_after": "2m"}}),
    ],
)
def test_outcomes_are_those_of_one_sample_at_a_time(seed, config, monkeypatch):
    log, taken, take = list(telemetry_log(seed, config)), [], Regulars.take

    def counted(self, entry):
        taken.append(len(entry.times) - len((rest := take(self, entry)).times))
        return rest

    monkeypatch.setattr(journal, "_RUN_BYTES", 1500)
    monkeypatch.setattr(Regulars, "take", counted)
    found, _ = outcomes(log, resting=True, read=read_now_and_then)
    assert sum(taken) > 8000
    monkeypatch.setattr(regulars, "FEWEST", 10**9)
    monkeypatch.setattr(pipeline, "CROWD", 10**9)
    expected, _ = outcomes(log, resting=False, read=read_now_and_then)
    assert sum(len(events) for _, events, *_ in expected) > 10
    for position, step in enumerate(expected):
        assert found[position] == step, position
