"""Replays a stream's kept points under its present config and a proposed one. It works on copies."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.entity import Entity
from aloof.engine.entity_state import EntityState
from aloof.engine.pipeline import Pipeline
from aloof.formats.batches import to_batch
from aloof.formats.incidents import incident_info
from aloof.formats.replies import past_points
from aloof.formats.table import ReadOptions, Table
from aloof.model import limits
from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Batch, Cell, Fields, Labels
from aloof.model.categories import Texts, spelt
from aloof.model.controls import Allowances
from aloof.model.errors import InvalidInput, TooLarge
from aloof.model.history import Run
from aloof.model.replies import PastPoint, Preview, Replay
from aloof.model.verdicts import OUTLIER, RULE, Verdicts
from aloof.streams.admission import admit_for_scoring, require_fit_fields
from aloof.streams.controls import entities_having
from aloof.streams.reading import EntityCopy, Fetch, copy_entities, opened
from aloof.streams.state import StreamState
from aloof.streams.workers import Workers


@dataclass(frozen=True)
class Trial:
    """What a preview needs of the stream."""

    stream: str
    present: Config
    proposed: Config
    fields: Fields
    entities: list[EntityCopy]
    allowances: dict[Labels, Allowances]
    from_history: bool
    with_results: bool


class _Stretch(NamedTuple):
    """Consecutive kept points of one entity."""

    labels: Labels
    seqs: Ints
    times: Ints
    flags: Ints
    features: tuple[str, ...]
    values: Floats
    others: dict[str, dict[int, Cell]]
    texts: Texts


def plan_trial(proposed: Config, having: Labels, with_results: bool, state: StreamState) -> Trial:
    present = state.pipeline.config
    require_fit_fields(state.pipeline.fields, proposed)
    if proposed.features.time != present.features.time:
        raise InvalidInput("A preview keeps the points' times.", "Leave this setting out.", field="features.time")
    chosen = [state.pipeline.entities[labels] for labels in entities_having(state, having)]
    in_history = sum(state.journals[entity.labels].count(entity.seen, present.history.size) for entity in chosen)
    in_windows = sum(entity.members for entity in chosen)
    from_history, points = in_history >= in_windows, max(in_history, in_windows)
    most = limits.HISTORY_PAGE if with_results else limits.ROWS
    most = min(most, limits.CELLS // max(1, len(state.pipeline.fields)))
    if points > (most := max(most // present.shards, min(most, present.history.size))):
        raise TooLarge(
            f"This preview would replay {points:,} points, and can replay {most:,}.",
            "Choose fewer entities, as with label=host=a.",
        )
    if not from_history and proposed.features.counters != present.features.counters:
        raise InvalidInput(
            "The window holds rates, and not the counters' values.",
            "Raise history.size to at least window.size, and let the history fill.",
            field="features.counters",
        )
    entities = copy_entities(state, having, with_state=not from_history)
    allowances = {entity.labels: dict(entity.allowances) for entity in chosen}
    fields = dict(state.pipeline.fields)
    return Trial(state.name, present, proposed, fields, entities, allowances, from_history, with_results)


async def run_trial(trial: Trial, now: int, fetch: Fetch, workers: Workers) -> Preview:
    stretches = []
    for entity in trial.entities:
        if entity.state:
            window, features = entity.state.window, entity.state.roster.active
            flags = np.zeros_like(window.seqs)
            kept = entity.labels, window.seqs, window.times, flags
            stretches.append(_Stretch(*kept, features, window.columns.T, {}, entity.state.texts))
        for part in entity.history if trial.from_history else ():
            if run := await opened(part, fetch, workers):
                stretches.append(_kept_of(run, entity))
    stretches = [stretch for stretch in stretches if len(stretch.seqs)]
    return await workers.engine("preview", partial(_compare, trial, stretches, now))


def _kept_of(run: Run, entity: EntityCopy) -> _Stretch:
    skip = max(0, entity.first_kept - run.first_seq)
    table, seqs = run.table()[skip:], np.arange(skip, len(run)) + run.first_seq
    sent = run.features, table["values"], run.others, run.texts
    return _Stretch(entity.labels, seqs, table["time"], table["flags"], *sent)


def _compare(trial: Trial, stretches: list[_Stretch], now: int) -> Preview:
    table, times, flags = _as_sent(stretches)
    first_seqs = {stretch.labels: int(stretch.seqs[0]) for stretch in reversed(stretches)}

    def replay(config: Config, with_results: bool) -> Replay:
        if not trial.from_history:  # A window's counters are rates already.
            config = config.patched({"features": {"counters": []}})
        batch = replace(to_batch(table, trial.fields, config, now), times=times, past=flags)
        admit_for_scoring(batch, pipeline := Pipeline(config))
        for labels in batch.entities:
            start = replace(
                EntityState.new(), seen=first_seqs.get(labels, 0), allowances=trial.allowances.get(labels, {})
            )
            pipeline.entities[labels] = Entity(labels, config, start)
        return _outcome(trial.stream, pipeline, batch, with_results)

    replays = replay(trial.present, False), replay(trial.proposed, trial.with_results)
    return Preview("history" if trial.from_history else "window", len(table), *replays, trial.proposed.model_dump())


def _as_sent(stretches: list[_Stretch]) -> tuple[Table, Ints, Ints]:
    """With their times and flags. A config may sort the fields anew, and so merge entities: they are interleaved."""
    rows, start = sum(len(stretch.seqs) for stretch in stretches), 0
    columns: dict[str, Any] = defaultdict(lambda: np.full(rows, None))
    times, flags, turns = np.empty((3, rows), np.int64)
    for at, stretch in enumerate(stretches):
        span = slice(start, start := start + len(stretch.seqs))
        times[span], flags[span], turns[span] = stretch.times, stretch.flags, np.maximum.accumulate(stretch.times)
        if at and stretches[at - 1].labels == stretch.labels:  # Each entity keeps its order of arrival.
            turns[span] = np.maximum(turns[span], turns[span.start - 1])
        for name, text in stretch.labels:
            columns[name][span] = text
        for name, values in zip(stretch.features, stretch.values.T, strict=True):
            columns[name][span] = [None if it != it else spelt(it, stretch.texts) for it in values.tolist()]
        for name, cells in stretch.others.items():
            columns[name][span] = list(map(cells.get, stretch.seqs.tolist()))
    order = np.argsort(turns, kind="stable")
    table = Table(list(columns), [column[order].tolist() for column in columns.values()], rows, ReadOptions())
    return table, times[order], flags[order]


def _outcome(stream: str, pipeline: Pipeline, batch: Batch, with_results: bool) -> Replay:
    parts = pipeline.ingest(batch)
    incidents = pipeline.incidents_of(parts)
    return Replay(
        outliers=sum(int(np.count_nonzero(part.findings.flags & OUTLIER)) for part in parts),
        held_back=sum(int(np.count_nonzero(part.findings.flags & RULE)) for part in parts),
        opened=len(incidents),
        incidents=[incident_info(incident, stream) for incident in incidents[: limits.INCIDENT_PAGE]],
        results=[point for part in parts for point in _as_history(batch, part)] if with_results else None,
    )


def _as_history(batch: Batch, part: Verdicts) -> list[PastPoint]:
    run = Run.starting(part, 0)
    run.extend(batch, part)
    return list(past_points(part.labels, run, run.table(), part.seqs))
