"""Which past samples are news to a stream."""

import numpy as np

from aloof.engine.clock import NEWEST
from aloof.engine.window import NO_TIME
from aloof.formats.samples import Samples, labels_of
from aloof.model.arrays import Bools
from aloof.model.batch import Labels
from aloof.streams.intake_entries import entity_keys
from aloof.streams.state import StreamState


def fresh_rows(samples: Samples, state: StreamState) -> Bools:
    rows = entity_keys(samples.series, state.pipeline.config)
    newest = {key: _newest_time(state, labels_of(key)) for key in set(rows)}
    return np.array([time > newest[key] for key, time in zip(rows, samples.times.tolist(), strict=True)], np.bool_)


def _newest_time(state: StreamState, labels: Labels) -> int:
    """Backfill does not move the clock during an incident, and a stream may keep no history."""
    if not (entity := state.pipeline.entities.get(labels)):
        return NO_TIME
    run = state.latest(labels)
    return int(max(entity.tracker.state.marks[NEWEST], run.table()["time"][0] if run else NO_TIME))
