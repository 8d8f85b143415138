"""What each kind of entry does to a stream's state, and what is to be committed for it."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import msgspec
import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.formats.events import events_of, incident_event, set_aside_event
from aloof.formats.one_point import quiet_reply
from aloof.formats.plain_replies import plain_reply
from aloof.formats.replies import drained_reply, results_of
from aloof.model.batch import Batch, Labels
from aloof.model.incidents import Incident, IncidentChange
from aloof.model.packing import pack, pack_reply, unpack
from aloof.model.replies import CloudEvent, Effect, MuteList
from aloof.model.verdicts import OUTLIER, Crowd, Verdicts
from aloof.store.base import Entry, Event, Outcome
from aloof.streams import effects
from aloof.streams.clock import now
from aloof.streams.effects import Effects
from aloof.streams.entries import (
    CheckpointEntry,
    ConfigEntry,
    Control,
    EndEntry,
    FeedbackEntry,
    FollowEntry,
    ForgetEntry,
    Joining,
    LogEntry,
    MutesEntry,
    PointsEntry,
    ResetEntry,
    SamplesEntry,
    TickEntry,
)
from aloof.streams.intake_entries import steps_of
from aloof.streams.journal import record_crowd
from aloof.streams.ledger import FEEDBACK, Notes
from aloof.streams.regulars import suits_regulars
from aloof.streams.shards import LAYOUT
from aloof.streams.state import StreamState


class Applied(msgspec.Struct, frozen=True):
    outcome: Outcome
    reply: bytes | None
    """None for an entry that was set aside."""
    points: int = 0
    outliers: int = 0
    incidents: Sequence[Incident] = ()
    """As they opened and resolved."""
    key: str | None = None

    def to_commit(self) -> Outcome:
        """With the reply that a repeat is to get. It is packed only now, since the request may not have to wait."""
        if self.key and self.reply is not None:
            return replace(self.outcome, reply=(self.key, pack_reply(self.reply)))
        return self.outcome


def apply_entry(state: StreamState, entry: Entry, answer: bool, content: LogEntry | None = None) -> Applied:
    """Without `answer`, only the state moves on: the outcome is not fit to commit. `content` spares unpacking."""
    state.cursor = entry.cursor
    if entry.body is None:
        event = set_aside_event(state.name, entry.cursor.position, now())
        return Applied(Outcome(entry.cursor, [_stored(state, event)], due=state.due()), None)
    content = content or unpack(entry.body, cast(Any, LogEntry))
    if isinstance(content, SamplesEntry):
        return _apply_samples(state, content, answer)
    if isinstance(content, TickEntry):
        return _apply_steps(state, [*state.joins.give_up(content.time, content.time), content], answer)
    if isinstance(content, PointsEntry):
        state.shelf.entries += 1
        return _apply_points(state, content, answer)
    if isinstance(content, CheckpointEntry) and content.seen < state.last_checkpoint:
        return _apply_steps(state, (), answer)  # A second would trim the log under replicas that are just behind.
    return _apply_control(state, content)


def _apply_samples(state: StreamState, entry: SamplesEntry, answer: bool) -> Applied:
    state.shelf.entries += 1
    if entry.joining:
        return _apply_parts(state, entry, entry.joining, answer)
    _note_arrival(state, entry.arrived)
    rest = state.regulars.take(entry)
    state.shelf.points += (quiet := len(entry.times) - len(rest.times))
    series = state.shelf.labels_of(rest.series)
    applied = _apply_steps(state, steps_of(rest, series, state.pipeline) if series else (), answer)
    if series and suits_regulars(entry):
        state.regulars.seat(rest, series)
    return msgspec.structs.replace(applied, points=applied.points + quiet)


def _apply_parts(state: StreamState, entry: SamplesEntry, joining: Joining, answer: bool) -> Applied:
    """They lengthen the log whether or not they make points, but are quicker to replay."""
    series = state.shelf.labels_of(entry.series)
    state.shelf.points += 1 + len(entry.times) // 4
    _hear(state, [series[at] for at in np.unique(entry.series_of[~entry.stale]).tolist()], entry.arrived)
    return _apply_steps(state, state.joins.take(entry, series, joining), answer)


def _note_arrival(state: StreamState, arrived: int) -> None:
    state.expiry.hear(arrived)
    if state.pipeline.mutes:
        state.set_mutes(state.lasting_mutes(arrived))


def _hear(state: StreamState, senders: list[Labels], arrived: int) -> None:
    """An entity takes up its place, and stays alive, while its samples wait for partners."""
    _touch(state, senders)
    state.expiry.hear(arrived)
    for labels in senders:
        state.shelf.changed[labels].hear(arrived)


def _apply_steps(state: StreamState, entries: Iterable[PointsEntry | Control], answer: bool) -> Applied:
    steps = [
        _apply_points(state, it, answer, replying=False) if isinstance(it, PointsEntry) else _apply_control(state, it)
        for it in entries
    ] or [Applied(Outcome(state.cursor, due=state.due()), b"")]
    events = [event for step in steps for event in step.outcome.events]
    notes = {name: note for step in steps for name, note in step.outcome.notes.items()}
    counts = sum(step.points for step in steps), sum(step.outliers for step in steps)
    incidents = [incident for step in steps for incident in step.incidents]
    return Applied(replace(steps[-1].outcome, events=events, notes=notes), b"", *counts, incidents)


def _apply_points(state: StreamState, entry: PointsEntry, answer: bool, replying: bool = True) -> Applied:
    batch, pipeline = entry.batch, state.pipeline
    _note_arrival(state, batch.arrived)
    state.regulars.dismiss(batch.entities)
    crowd, parts = (None, pipeline.ingest(batch, live=False)) if entry.backfill else pipeline.sweep(batch)
    _record(state, batch, crowd, parts)
    notable = [part for part in parts if len(part.blame) or part.incidents or part.returned]
    changes, incidents, notes, outliers = _news_of(state, notable) if notable else ((), (), {}, ())
    checkpoint = state.checkpoint() if entry.checkpoint else None
    if not answer:
        return Applied(Outcome(state.cursor), None)
    events: Iterable[CloudEvent] = ()
    if entry.backfill:
        reply = state.backfilled(len(batch), len(outliers))
    elif replying and not crowd and (quiet := quiet_reply(batch, parts[0])):
        reply = quiet
    elif replying and not crowd and (plain := plain_reply(batch, parts[0])):
        reply, events = plain[0], events_of(state.name, batch, plain[1], outliers, changes)
    else:
        parts += [crowd.verdicts] if crowd else []
        results = results_of(batch, parts if replying else notable)
        events = list(events_of(state.name, batch, results, outliers, changes))
        reply = drained_reply(results) if replying else b""
    outcome = Outcome(
        state.cursor,
        [_stored(state, event) for event in events] if events else (),
        None,
        checkpoint,
        notes,
        state.due(),
    )
    return Applied(outcome, reply, len(batch), len(outliers), incidents, entry.key)


def _news_of(
    state: StreamState, parts: list[Verdicts]
) -> tuple[list[IncidentChange], list[Incident], Notes, list[int]]:
    """The changes of incidents in order, those incidents, the notes that keep them, and the outliers' rows."""
    entities, blamed = state.pipeline.entities, [part for part in parts if len(part.blame)]
    changes = sorted((change for part in parts for change in part.incidents), key=lambda change: change.row)
    grown = (entities[part.labels].tracker.open_incident for part in blamed)
    incidents = [change.incident for change in changes]
    revised = [*(incident for part in parts for incident in part.returned), *filter(None, grown)]
    notes = state.ledger.record(len(entities), incidents, revised) if incidents or revised else {}
    outliers = [row for part in blamed for row in part.rows[part.findings.flags & OUTLIER > 0].tolist()]
    return changes, incidents, notes, outliers


def _record(state: StreamState, batch: Batch, crowd: Crowd | None, parts: list[Verdicts]) -> None:
    config = state.pipeline.config
    state.shelf.touch(batch.entities)
    state.shelf.points += len(batch)
    for labels in batch.entities if config.alerting.stale_after else ():
        state.deadlines.watch(labels)
    if crowd:  # First, since an entity's later points may be among the parts.
        state.census.follow(state.census.rows_of(crowd.entities), crowd.progress)
        record_crowd(state.shelf.changed, batch, crowd, config.history.size)
    state.census.note([part.labels for part in parts])
    for part in parts:
        state.shelf.changed[part.labels].record(batch, part, config.history.size)


def _apply_control(state: StreamState, entry: Control) -> Applied:
    if isinstance(entry, TickEntry):
        state.regulars.hand_in()
    else:
        state.regulars.dismiss(entry.series if isinstance(entry, EndEntry) else None)
    done = _effects(state, entry)
    _touch(state, list(dict.fromkeys(done.entities)))
    incidents = [incident for incident, _ in done.changes]
    notes, feedback = state.ledger.record(len(state.pipeline.entities), incidents), None
    if isinstance(entry, FeedbackEntry) and done.entities:
        feedback, name = entry.verdict, incidents[0].id if incidents else entry.incident
        still_open = state.pipeline.entities[entry.labels].tracker.open_incident
        if name and (name in state.ledger.resolved or (still_open and still_open.id == name)):
            notes[name + FEEDBACK] = feedback.encode()
    if isinstance(entry, ConfigEntry | MutesEntry):
        state.revision = state.cursor.chain
        if state.has_shards:
            notes[LAYOUT] = pack(state.layout)
    events = [_stored(state, incident_event(state.name, it, {"seq": seq}, feedback)) for it, seq in done.changes]
    checkpoint = None if isinstance(entry, TickEntry | EndEntry) else state.checkpoint()
    outcome = Outcome(state.cursor, events, None, checkpoint, notes, state.due())
    if isinstance(entry, ConfigEntry):
        reply = state.summary()
    elif isinstance(entry, MutesEntry):
        reply = msgspec.json.encode(MuteList(state.info().mutes))
    else:
        reply = msgspec.json.encode(Effect(len(done.entities), done.removed, [it.id for it in incidents]))
    return Applied(outcome, reply, incidents=incidents)


def _effects(state: StreamState, entry: Control) -> Effects:
    pipeline, done = state.pipeline, Effects([], [])
    match entry:
        case ConfigEntry():
            done = _configure(state, Config.stored(entry.config))
        case FollowEntry():
            if (config := Config.stored(entry.config)) != pipeline.config:
                done = _configure(state, config)
            state.set_mutes(entry.mutes)
            state.revision = entry.revision
        case MutesEntry():
            state.set_mutes(entry.mutes)
        case TickEntry():
            dead, silent = state.expiry.find(entry.time)
            expired, ended = _expire(state, dead), effects.end(pipeline, silent)
            state.expiry.looked(entry.time)
            fallen = effects.fall_silent(pipeline, state.deadlines.passed(entry.time))
            done = Effects([*ended.entities, *fallen.entities], [*expired, *ended.changes, *fallen.changes])
        case EndEntry():
            done = effects.end(pipeline, entry.series)
            for labels in done.entities:
                state.shelf.journals[labels].ended = True
        case ResetEntry():
            done = effects.reset(pipeline, entry)
        case ForgetEntry():
            done = effects.forget(pipeline, entry)
        case FeedbackEntry():
            done = effects.take_feedback(pipeline, entry)
    return done


def _configure(state: StreamState, config: Config) -> Effects:
    entities, kept = state.pipeline.entities, state.pipeline.config.history.size
    for labels, journal in state.shelf.changed.items():  # Or a longer history would keep what only some replicas hold.
        journal.trim(entities[labels].seen - kept)
    done = effects.configure(state.pipeline, config)
    state.settings = config.model_dump()
    state.take_stock()
    return done


def _stored(state: StreamState, event: CloudEvent) -> Event:
    return Event(state.name, event.type, msgspec.json.encode(event))


def _touch(state: StreamState, touched: Sequence[Labels]) -> None:
    state.regulars.dismiss(touched)
    state.shelf.touch(touched)
    state.census.note(touched)


def _expire(state: StreamState, dead: list[Labels]) -> list[tuple[Incident, int]]:
    """Delete entities, and return the incidents that this ends."""
    if not dead:
        return []
    pipeline, changes = state.pipeline, []
    state.regulars.dismiss()
    for labels in dead:
        entity = pipeline.entities[labels]
        changes += entity.tracker.abandon(entity.seen - 1)
        pipeline.first_incident = max(pipeline.first_incident, entity.tracker.state.opened)
        state.shelf.remove(labels)
        state.joins.forget(labels)
    state.take_stock()
    return changes
