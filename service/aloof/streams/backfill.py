"""Loads past samples by the same rules as live ones, so that they reach the same entities."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from aloof.engine.clock import NEWEST
from aloof.engine.window import NO_TIME
from aloof.formats.samples import Samples
from aloof.model.arrays import Bools
from aloof.model.batch import Labels
from aloof.model.entity_replies import SamplesLoaded
from aloof.streams.intake import Intake
from aloof.streams.intake_defaults import TELEMETRY_CONFIG
from aloof.streams.intake_entries import Parcel, entity_labels
from aloof.streams.routing import Routed, dropped
from aloof.streams.service import Streams
from aloof.streams.state import StreamState


async def load_samples(samples: Samples, routes: Sequence[Routed], streams: Streams, intake: Intake) -> SamplesLoaded:
    """Only samples that are newer than their entities' points count, so a repeat loads nothing twice."""
    skipped, accepted = samples.skipped + Counter(dropped=dropped(samples, routes)), 0
    for name, (own, joining, _), _ in routes:
        await streams.ensure(name, TELEMETRY_CONFIG)
        fresh = await streams.inspect(name, partial(_fresh, own))
        refused = await intake.take(name, Parcel(own.take(fresh), joining and joining.take(fresh), True), None)
        await streams.catch_up(name)
        accepted += int(fresh.sum()) - refused
        skipped += Counter(outdated=int((~fresh).sum()), too_many_series=refused)
    return SamplesLoaded(accepted, dict(skipped))


def _fresh(samples: Samples, state: StreamState) -> Bools:
    rows = entity_labels(samples.labels, state.pipeline.config)
    newest = {labels: _newest_time(state, labels) for labels in set(rows)}
    return np.array(
        [time > newest[labels] for labels, time in zip(rows, samples.times.tolist(), strict=True)], np.bool_
    )


def _newest_time(state: StreamState, labels: Labels) -> int:
    """Backfill does not move the clock during an incident, and a stream may keep no history."""
    if not (entity := state.pipeline.entities.get(labels)):
        return NO_TIME
    run = state.latest(labels)
    return int(max(entity.tracker.state.marks[NEWEST], run.table()["time"][0] if run else NO_TIME))
