"""What a process holds of a stream: the last checkpoint, with the log's later entries applied."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, cast

import msgspec
import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.entity import Entity
from aloof.engine.runs import NEVER
from aloof.formats.events import events_of, incident_event, set_aside_event
from aloof.formats.incidents import mute_info
from aloof.formats.one_point import quiet_reply
from aloof.formats.replies import drained_reply, results_of
from aloof.model.batch import Batch, Labels
from aloof.model.controls import Mute
from aloof.model.errors import NotFound
from aloof.model.history import Run
from aloof.model.incidents import Incident, IncidentChange
from aloof.model.packing import pack, pack_reply, unpack
from aloof.model.replies import Backfilled, CloudEvent, Effect, MuteList, StreamInfo, StreamWarmUp
from aloof.model.times import DAY, rfc3339
from aloof.model.verdicts import OUTLIER, Crowd, Verdicts
from aloof.store.base import Checkpoint, Cursor, Entry, Event, Outcome
from aloof.streams import effects
from aloof.streams.census import Census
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
    LogEntry,
    Manifest,
    MutesEntry,
    PointsEntry,
    ResetEntry,
    SamplesEntry,
    TickEntry,
)
from aloof.streams.expiry import Expiry
from aloof.streams.intake_entries import steps_of
from aloof.streams.joins import Joins
from aloof.streams.journal import record_crowd
from aloof.streams.ledger import FEEDBACK, Ledger, Notes
from aloof.streams.misspelling import Makeup
from aloof.streams.schema import Schema
from aloof.streams.shards import LAYOUT, Layout, is_shard, stream_of
from aloof.streams.shelf import Fetch, Shelf
from aloof.streams.silences import Deadlines


class Applied(msgspec.Struct, frozen=True):
    outcome: Outcome
    reply: bytes | None
    """None for an entry that was set aside."""
    points: int = 0
    outliers: int = 0
    incidents: Sequence[Incident] = ()
    """As they opened and resolved."""


def no_such_stream(name: str) -> NotFound:
    return NotFound(f"There is no stream {name!r}.", "Post points to it or PUT a config to create it.")


class StreamState:
    def __init__(self, log: str, cursor: Cursor, manifest: Manifest | None, fetch: Fetch, idle_since: int = 0) -> None:
        self.log, self.name, self.cursor = log, stream_of(log), cursor
        self.revision = manifest.revision if manifest else ""
        """Of the config and the mutes."""
        self.origin = cursor
        """Of the checkpoint that this was restored from."""
        config = Config.stored(manifest.config if manifest else {})
        self.shelf = Shelf(config, manifest.entities if manifest else (), fetch)
        self.pipeline, self.journals = self.shelf.pipeline, self.shelf.journals
        self._settings = config.model_dump()
        self._ledger = Ledger(manifest.resolved, manifest.last_began) if manifest else Ledger((), None)
        if manifest:
            self.pipeline.fields, self.pipeline.mutes = manifest.fields, manifest.mutes
            self.pipeline.first_incident = manifest.first_incident
        self.shelf.load(idle_since)
        self.deadlines, self._census = Deadlines(self.pipeline), Census(self.pipeline)
        self.joins = Joins(self.pipeline, manifest.joins if manifest else [])
        self._expiry = Expiry(self.pipeline, self.journals)
        self._schema = Schema(self.pipeline.fields, config)

    @property
    def exists(self) -> bool:
        return self.cursor.position > 0

    @property
    def reachable_entities(self) -> int:
        """Those that a point can still belong to. A change of `group_by` leaves the others as they were."""
        return len(self.pipeline.entities) - self._census.left_behind

    @property
    def layout(self) -> Layout:
        return Layout(self.name, self.pipeline.config.shards, self.revision)

    @property
    def has_shards(self) -> bool:
        """Whether this log only holds the settings for others."""
        return self.pipeline.config.shards > 1 and not is_shard(self.log)

    @property
    def schema(self) -> Schema:
        schema, pipeline = self._schema, self.pipeline
        if schema.config is not pipeline.config or len(schema.fields) != len(pipeline.fields):  # None is ever dropped.
            schema = self._schema = Schema(pipeline.fields, pipeline.config)
        return schema

    @property
    def features(self) -> int:
        return self.schema.width

    def charge(self) -> int:
        """Against the memory budget."""
        return self.shelf.awake * self.schema.entity_bytes

    def lasting_mutes(self, time: int) -> list[Mute]:
        """One that has ended stays for a day, for the sake of late points."""
        return [mute for mute in self.pipeline.mutes if time < max(mute.end, mute.made) + DAY]

    def to_follow(self) -> FollowEntry:
        return FollowEntry(self._settings, self.pipeline.mutes, self.revision)

    def makeup(self) -> Makeup:
        entities = self.pipeline.entities
        return Makeup(dict(self.pipeline.fields), len(entities), self.reachable_entities, any(entities))

    def occupied(self, promised: frozenset[Labels]) -> int:
        """The places that entities take up, with some that may have come by now. It needs no lock."""
        entities = self.pipeline.entities
        taken = len(promised.union(entities)) if promised else len(entities)  # In one step, so none counts twice.
        return taken - self._census.left_behind

    def due(self) -> int | None:
        """When a tick may next find a silence, an overdue join, or entities to expire. Those wait, to go together."""
        due = min(self.deadlines.earliest() or NEVER, self.joins.due, self._expiry.due(self._census))
        return None if due == NEVER else due

    def latest(self, labels: Labels) -> Run | None:
        """An entity's newest point with its verdict. None if it keeps no history."""
        return self.journals[labels].latest()

    def checkpoint_due(self, points: int, senders: Sequence[Labels]) -> bool:
        return not self.exists or self.shelf.is_due(points, senders)

    def is_brief(self, content: LogEntry) -> bool:
        """Whether applying this surely takes less time than a few trips to a thread, and waits for nothing."""
        if not isinstance(content, PointsEntry) or content.checkpoint or content.batch.new_fields:
            return False
        batch = content.batch
        entity = self.pipeline.entities.get(batch.entities[0])
        return len(batch.entities) == 1 and isinstance(entity, Entity) and entity.is_quick_on(batch)

    def apply(self, entry: Entry, answer: bool, content: LogEntry | None = None) -> Applied:
        """Without `answer`, only the state moves on: the outcome is not fit to commit. `content` spares unpacking."""
        self.cursor = entry.cursor
        if entry.body is None:
            event = set_aside_event(self.name, entry.cursor.position, now())
            return Applied(Outcome(entry.cursor, [self._stored(event)], due=self.due()), None)
        content = content or unpack(entry.body, cast(Any, LogEntry))
        if isinstance(content, SamplesEntry):
            return self._apply_samples(content, answer)
        if isinstance(content, TickEntry):
            return self._apply_steps([*self.joins.give_up(content.time, content.time), content], False, answer)
        return self._apply_points(content, answer) if isinstance(content, PointsEntry) else self._apply_control(content)

    def _apply_samples(self, entry: SamplesEntry, answer: bool) -> Applied:
        """Whether a checkpoint is due follows from the log alone, so every process finds the same."""
        series = self.shelf.labels_of(entry.series)
        if not entry.joining:
            is_due = self.checkpoint_due(len(entry.times), series)
            return self._apply_steps(steps_of(entry, series, self.pipeline), is_due, answer)
        # They lengthen the log whether or not they make points, but are quicker to replay.
        self.shelf.points += 1 + len(entry.times) // 4
        is_due = self.checkpoint_due(0, series)
        self._hear([series[at] for at in np.unique(entry.series_of[~entry.stale]).tolist()], entry.arrived)
        return self._apply_steps(self.joins.take(entry, series, entry.joining), is_due, answer)

    def _hear(self, senders: list[Labels], arrived: int) -> None:
        """An entity takes up its place, and stays alive, while its samples wait for partners."""
        self._touch(senders)
        self._expiry.hear(arrived)
        for labels in senders:
            self.journals[labels].hear(arrived)

    def _apply_steps(self, entries: Iterable[PointsEntry | Control], checkpoint: bool, answer: bool) -> Applied:
        steps = [
            self._apply_points(it, answer, replying=False) if isinstance(it, PointsEntry) else self._apply_control(it)
            for it in chain(entries, [CheckpointEntry()] if checkpoint else [])
        ] or [Applied(Outcome(self.cursor, due=self.due()), b"")]
        events = [event for step in steps for event in step.outcome.events]
        notes = {name: note for step in steps for name, note in step.outcome.notes.items()}
        counts = sum(step.points for step in steps), sum(step.outliers for step in steps)
        incidents = [incident for step in steps for incident in step.incidents]
        return Applied(replace(steps[-1].outcome, events=events, notes=notes), b"", *counts, incidents)

    def _apply_points(self, entry: PointsEntry, answer: bool, replying: bool = True) -> Applied:
        batch, pipeline = entry.batch, self.pipeline
        if pipeline.mutes:
            self._set_mutes(self.lasting_mutes(batch.arrived))
        crowd, parts = (None, pipeline.ingest(batch, live=False)) if entry.backfill else pipeline.sweep(batch)
        self._record(batch, crowd, parts)
        notable = [part for part in parts if len(part.blame) or part.incidents or part.returned]
        changes, incidents, notes, outliers = self._news_of(notable) if notable else ((), (), {}, ())
        checkpoint = self._checkpoint() if entry.checkpoint else None
        if not answer:
            return Applied(Outcome(self.cursor), None)
        events: list[Event] = []
        if entry.backfill:
            reply = self.backfilled(len(batch), len(outliers))
        elif replying and not crowd and (quiet := quiet_reply(batch, parts[0])):
            reply = quiet
        else:
            parts += [crowd.verdicts] if crowd else []
            results = results_of(batch, parts if replying else notable)
            events = [self._stored(event) for event in events_of(self.name, batch, results, outliers, changes)]
            reply = drained_reply(results) if replying else b""
        kept = (entry.key, pack_reply(reply)) if entry.key else None
        outcome = Outcome(self.cursor, events, kept, checkpoint, notes, self.due())
        return Applied(outcome, reply, len(batch), len(outliers), incidents)

    def _news_of(self, parts: list[Verdicts]) -> tuple[list[IncidentChange], list[Incident], Notes, list[int]]:
        """The changes of incidents in order, those incidents, the notes that keep them, and the outliers' rows."""
        entities, blamed = self.pipeline.entities, [part for part in parts if len(part.blame)]
        changes = sorted((change for part in parts for change in part.incidents), key=lambda change: change.row)
        grown = (entities[part.labels].tracker.open_incident for part in blamed)
        incidents = [change.incident for change in changes]
        revised = [*(incident for part in parts for incident in part.returned), *filter(None, grown)]
        notes = self._ledger.record(len(entities), incidents, revised) if incidents or revised else {}
        outliers = [row for part in blamed for row in part.rows[part.findings.flags & OUTLIER > 0].tolist()]
        return changes, incidents, notes, outliers

    def _record(self, batch: Batch, crowd: Crowd | None, parts: list[Verdicts]) -> None:
        config = self.pipeline.config
        if len(batch) == 1:
            self._census.note(batch.entities[0])
        else:
            self._census.recount({part.labels: None for part in parts})
        self.shelf.touch(batch.entities)
        self.shelf.points, self.shelf.entries = self.shelf.points + len(batch), self.shelf.entries + 1
        self._expiry.hear(batch.arrived)
        for labels in batch.entities if config.alerting.stale_after else ():
            self.deadlines.watch(labels)
        for part in parts:
            self.journals[part.labels].record(batch, part, config.history.size)
        if crowd:
            self._census.follow(crowd)
            record_crowd(self.journals, batch, crowd, config.history.size)

    def _apply_control(self, entry: Control) -> Applied:
        done = self._effects(entry)
        self._touch(list(dict.fromkeys(done.entities)))
        incidents = [incident for incident, _ in done.changes]
        notes, feedback = self._ledger.record(len(self.pipeline.entities), incidents), None
        if isinstance(entry, FeedbackEntry) and done.entities:
            feedback, name = entry.verdict, incidents[0].id if incidents else entry.incident
            still_open = self.pipeline.entities[entry.labels].tracker.open_incident
            if name and (name in self._ledger.resolved or (still_open and still_open.id == name)):
                notes[name + FEEDBACK] = feedback.encode()
        if isinstance(entry, ConfigEntry | MutesEntry):
            self.revision = self.cursor.chain
            if self.has_shards:
                notes[LAYOUT] = pack(self.layout)
        events = [self._stored(incident_event(self.name, it, {"seq": seq}, feedback)) for it, seq in done.changes]
        checkpoint = None if isinstance(entry, TickEntry | EndEntry) else self._checkpoint()
        outcome = Outcome(self.cursor, events, None, checkpoint, notes, self.due())
        if isinstance(entry, ConfigEntry):
            reply = self.summary()
        elif isinstance(entry, MutesEntry):
            reply = msgspec.json.encode(MuteList(self._info().mutes))
        else:
            reply = msgspec.json.encode(Effect(len(done.entities), done.removed, [it.id for it in incidents]))
        return Applied(outcome, reply, incidents=incidents)

    def _effects(self, entry: Control) -> Effects:
        pipeline, done = self.pipeline, Effects([], [])
        match entry:
            case ConfigEntry():
                done = self._configure(Config.stored(entry.config))
            case FollowEntry():
                if (config := Config.stored(entry.config)) != pipeline.config:
                    done = self._configure(config)
                self._set_mutes(entry.mutes)
                self.revision = entry.revision
            case MutesEntry():
                self._set_mutes(entry.mutes)
            case TickEntry():
                dead, silent = self._expiry.find(entry.time)
                expired, ended = self._expire(dead), effects.end(pipeline, silent)
                self._expiry.looked(entry.time)
                fallen = effects.fall_silent(pipeline, self.deadlines.passed(entry.time))
                done = Effects([*ended.entities, *fallen.entities], [*expired, *ended.changes, *fallen.changes])
            case EndEntry():
                done = effects.end(pipeline, entry.series)
                for labels in done.entities:
                    self.journals[labels].ended = True
            case ResetEntry():
                done = effects.reset(pipeline, entry)
            case ForgetEntry():
                done = effects.forget(pipeline, entry)
            case FeedbackEntry():
                done = effects.take_feedback(pipeline, entry)
        return done

    def _configure(self, config: Config) -> Effects:
        done = effects.configure(self.pipeline, config)
        self._settings = config.model_dump()
        self.deadlines, self._census = Deadlines(self.pipeline), Census(self.pipeline)
        return done

    def _set_mutes(self, mutes: list[Mute]) -> None:
        if mutes != self.pipeline.mutes:
            self.pipeline.mutes = mutes
            self.deadlines = Deadlines(self.pipeline)

    def _stored(self, event: CloudEvent) -> Event:
        return Event(self.name, event.type, msgspec.json.encode(event))

    def _touch(self, touched: Sequence[Labels]) -> None:
        self.shelf.touch(touched)
        self._census.recount(touched)

    def _expire(self, dead: list[Labels]) -> list[tuple[Incident, int]]:
        """Delete entities, and return the incidents that this ends."""
        pipeline, changes = self.pipeline, []
        for labels in dead:
            entity = pipeline.entities[labels]
            changes += entity.tracker.abandon(entity.seen - 1)
            pipeline.first_incident = max(pipeline.first_incident, entity.tracker.state.opened)
            self.shelf.remove(labels)
            self.joins.forget(labels)
        if dead:
            self.deadlines, self._census = Deadlines(pipeline), Census(pipeline)
        return changes

    def _checkpoint(self) -> Checkpoint:
        blobs, drop = self.shelf.write(self.cursor.chain[:16])
        kept = self.pipeline.mutes, list(self._ledger.resolved), self._ledger.last_began
        entities, first = list(self.shelf.blobs.items()), self.pipeline.first_incident
        manifest = Manifest(
            self._settings, self.pipeline.fields, entities, *kept, first, self.joins.state(), self.revision
        )
        return Checkpoint(pack(manifest), blobs, drop)

    def summary(self) -> bytes:
        return msgspec.json.encode(self._info())

    def backfilled(self, points: int, outliers: int) -> bytes:
        info = self._info()
        return msgspec.json.encode(Backfilled(points, outliers, info.status, info.warmup))

    def _info(self) -> StreamInfo:
        pipeline, totals, last_began = self.pipeline, self._census.totals, self._ledger.last_began
        schema = self.schema
        progress = totals.warm_up_seen / totals.warm_up_needed if totals.warm_up_needed else 0.0
        return StreamInfo(
            name=self.name,
            status="ready" if progress == 1 else "warming_up",
            seen=totals.seen,
            entities=len(pipeline.entities),
            members=totals.members,
            warmup=StreamWarmUp(totals.warm_up_seen, totals.warm_up_needed, progress),
            open_incidents=totals.open_incidents,
            last_incident=None if last_began is None else rfc3339(last_began),
            mutes=list(map(mute_info, pipeline.mutes)),
            features=schema.features,
            fields=schema.roles,
            config=schema.encoded_config,
        )
