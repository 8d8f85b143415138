"""What a process holds of a stream: the last checkpoint, with the log's later entries applied."""

import time
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np

from aloof.engine.config import Config
from aloof.engine.entity import Entity
from aloof.engine.pipeline import Pipeline
from aloof.formats.events import events_of, incident_event, set_aside_event
from aloof.formats.incidents import mute_info
from aloof.formats.replies import results_of
from aloof.model.batch import Batch, Labels
from aloof.model.controls import Mute
from aloof.model.errors import NotFound
from aloof.model.history import Run
from aloof.model.incidents import Incident
from aloof.model.packing import pack, unpack
from aloof.model.replies import Backfilled, CloudEvent, Effect, MuteList, Results, StreamInfo, StreamWarmUp
from aloof.model.roles import Roles
from aloof.model.times import DAY, rfc3339
from aloof.model.verdicts import OUTLIER
from aloof.store.base import Checkpoint, Cursor, Entry, Event, Outcome
from aloof.streams import effects
from aloof.streams.effects import Effects
from aloof.streams.entries import (
    ConfigEntry,
    Control,
    FeedbackEntry,
    ForgetEntry,
    LogEntry,
    Manifest,
    MutesEntry,
    PointsEntry,
    ResetEntry,
    StoredEntity,
    TickEntry,
)
from aloof.streams.journal import Journal
from aloof.streams.ledger import FEEDBACK, Ledger
from aloof.streams.silences import Deadlines

CHUNK_COST = 8
"""In window members. Each checkpoint adds a chunk of history, so small windows would otherwise pile up thousands."""


class Applied(NamedTuple):
    outcome: Outcome
    reply: bytes | None
    """None for an entry that was set aside."""
    points: int = 0
    outliers: int = 0
    incidents: Sequence[Incident] = ()
    """As they opened and resolved."""


class _Tally(NamedTuple):
    seen: int = 0
    members: int = 0
    open_incidents: int = 0
    reachable: int = 0
    warm_up_seen: int = 0
    warm_up_needed: int = 0


def no_such_stream(name: str) -> NotFound:
    return NotFound(f"There is no stream {name!r}.", "Post points to it or PUT a config to create it.")


class StreamState:
    def __init__(self, name: str, cursor: Cursor, manifest: Manifest | None, blobs: Sequence[bytes]) -> None:
        self.name, self.cursor = name, cursor
        self.origin = cursor
        """Of the checkpoint that this was restored from."""
        self.pipeline = Pipeline(Config.read(manifest.config if manifest else {}))
        self.journals: dict[Labels, Journal] = {}
        self._settings, self._roles = self.pipeline.config.model_dump(), Roles(self.pipeline.config)
        self._blobs = dict(manifest.entities) if manifest else {}
        self._tallies: dict[Labels, _Tally] = {}
        self._totals = _Tally()
        self._changed: dict[Labels, int] = {}  # Entities that the last checkpoint is behind on, with their costs.
        self._backlog: Counter[str] = Counter()
        self._ledger = Ledger(manifest.resolved, manifest.last_began) if manifest else Ledger((), None)
        if manifest:
            self.pipeline.fields, self.pipeline.mutes = manifest.fields, manifest.mutes
        for labels, blob in zip(self._blobs, blobs, strict=True):
            stored = unpack(blob, StoredEntity)
            self.pipeline.entities[labels] = Entity(labels, self.pipeline.config, stored.state)
            self.journals[labels] = Journal(stored.history, stored.latest, stored.heard)
            self._count(labels)
        self.deadlines = Deadlines(self.pipeline)

    @property
    def exists(self) -> bool:
        return self.cursor.position > 0

    @property
    def ahead_of_checkpoint(self) -> bool:
        return bool(self._changed)

    @property
    def reachable_entities(self) -> int:
        """Those that a point can still belong to. A change of `group_by` leaves the others as they were."""
        return self._totals.reachable

    def latest(self, labels: Labels) -> Run | None:
        """An entity's newest point with its verdict. None if it keeps no history."""
        return self.journals[labels].latest()

    def checkpoint_due(self, batch: Batch) -> bool:
        """A checkpoint costs what the changed windows hold. Waiting for half as many points keeps its share even.

        That also bounds the log, the history held in memory, and the replay after a restart.
        """
        points = self._backlog["points"] + len(batch)
        return not self.exists or points >= min(max(1024, self._backlog["cost"] // 2), 1_000_000)

    def apply(self, entry: Entry, answer: bool) -> Applied:
        """Without `answer`, only the state moves on: the outcome is not fit to commit."""
        self.cursor = entry.cursor
        if entry.body is None:
            event = set_aside_event(self.name, entry.cursor.position, time.time_ns() // 1000)
            return Applied(Outcome(entry.cursor, [self._stored(event)], due=self.deadlines.earliest()), None)
        content = unpack(entry.body, cast(Any, LogEntry))
        return self._apply_points(content, answer) if isinstance(content, PointsEntry) else self._apply_control(content)

    def _apply_points(self, entry: PointsEntry, answer: bool) -> Applied:
        batch, pipeline = entry.batch, self.pipeline
        if pipeline.mutes:  # One that has ended stays for a day, for the sake of late points.
            self._set_mutes([mute for mute in pipeline.mutes if batch.arrived < max(mute.end, mute.made) + DAY])
        parts = pipeline.backfill(batch) if entry.backfill else pipeline.ingest(batch)
        for labels in batch.entities:
            self._touch(labels)
            self.deadlines.watch(labels)
        for part in parts:
            self.journals[part.labels].record(batch, part, pipeline.config.history.size)
        self._backlog["points"] += len(batch)
        changes = sorted((change for part in parts for change in part.incidents), key=lambda change: change.row)
        grown = (pipeline.entities[part.labels].tracker.open_incident for part in parts if len(part.blame))
        incidents = [change.incident for change in changes]
        revised = [*(incident for part in parts for incident in part.returned), *filter(None, grown)]
        notes = self._ledger.record(incidents, revised) if incidents or revised else {}
        checkpoint = self._checkpoint() if entry.checkpoint else None
        if not answer:
            return Applied(Outcome(self.cursor), None)
        outliers = sum(int(np.count_nonzero(part.findings.flags & OUTLIER)) for part in parts if len(part.blame))
        if entry.backfill:
            events, reply = [], self.backfilled(len(batch), outliers)
        else:
            results = results_of(batch, parts)
            events = [self._stored(event) for event in events_of(self.name, batch, results, changes)]
            reply = msgspec.json.encode(Results(results))
        kept = (entry.key, zlib.compress(reply, 1)) if entry.key else None
        outcome = Outcome(self.cursor, events, kept, checkpoint, notes, self.deadlines.earliest())
        return Applied(outcome, reply, len(batch), outliers, incidents)

    def _apply_control(self, entry: Control) -> Applied:
        done = self._effects(entry)
        for labels in done.entities:
            self._touch(labels)
        incidents = [incident for incident, _ in done.changes]
        notes, feedback = self._ledger.record(incidents), None
        if isinstance(entry, FeedbackEntry) and done.entities:
            feedback, name = entry.verdict, incidents[0].id if incidents else entry.incident
            still_open = self.pipeline.entities[entry.labels].tracker.open_incident
            if name and (name in self._ledger.resolved or (still_open and still_open.id == name)):
                notes[name + FEEDBACK] = feedback.encode()
        events = [self._stored(incident_event(self.name, it, {"seq": seq}, feedback)) for it, seq in done.changes]
        checkpoint = None if isinstance(entry, TickEntry) else self._checkpoint()
        outcome = Outcome(self.cursor, events, None, checkpoint, notes, self.deadlines.earliest())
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
                done = effects.configure(pipeline, Config.read(entry.config))
                self._settings, self._roles = pipeline.config.model_dump(), Roles(pipeline.config)
                self.deadlines = Deadlines(pipeline)
            case MutesEntry():
                self._set_mutes(entry.mutes)
            case TickEntry():
                done = effects.fall_silent(pipeline, self.deadlines.passed(entry.time))
            case ResetEntry():
                done = effects.reset(pipeline, entry)
            case ForgetEntry():
                done = effects.forget(pipeline, entry)
            case FeedbackEntry():
                done = effects.take_feedback(pipeline, entry)
        return done

    def _set_mutes(self, mutes: list[Mute]) -> None:
        if mutes != self.pipeline.mutes:
            self.pipeline.mutes = mutes
            self.deadlines = Deadlines(self.pipeline)

    def _stored(self, event: CloudEvent) -> Event:
        return Event(self.name, event.type, msgspec.json.encode(event))

    def _touch(self, labels: Labels) -> None:
        if labels not in self.journals:
            self.journals[labels] = Journal([])
        cost = self._count(labels).members + CHUNK_COST * len(self.journals[labels].chunks)
        self._backlog["cost"] += cost - self._changed.get(labels, 0)
        self._changed[labels] = cost

    def _count(self, labels: Labels) -> _Tally:
        """Keep the totals up, so that a summary does not have to visit every entity."""
        entity = self.pipeline.entities[labels]
        before, now = self._tallies.get(labels, _Tally()), _Tally(entity.seen, entity.members, entity.tracker.is_open)
        if all(effects.groups(self._roles, name) for name, _ in labels):
            now = _Tally(now.seen, now.members, now.open_incidents, 1, *entity.warm_up)
        self._totals = _Tally(*(total + new - old for total, new, old in zip(self._totals, now, before, strict=True)))
        self._tallies[labels] = now
        return now

    def _checkpoint(self) -> Checkpoint:
        blobs: dict[str, bytes] = {}
        drop: list[str] = []

        def put(blob: bytes) -> str:
            name = f"{self.cursor.chain[:16]}.{len(blobs)}"
            blobs[name] = blob
            return name

        for labels in self._changed:
            entity, journal = self.pipeline.entities[labels], self.journals[labels]
            drop += journal.seal(entity.seen - self.pipeline.config.history.size, put)
            drop += [self._blobs[labels]] if labels in self._blobs else []
            self._blobs[labels] = put(
                pack(StoredEntity(entity.state(), journal.chunks, journal.latest(), journal.heard))
            )
        self._changed.clear()
        self._backlog.clear()
        kept = self.pipeline.mutes, list(self._ledger.resolved), self._ledger.last_began
        manifest = Manifest(self._settings, self.pipeline.fields, list(self._blobs.items()), *kept)
        return Checkpoint(pack(manifest), blobs, drop)

    def summary(self) -> bytes:
        return msgspec.json.encode(self._info())

    def backfilled(self, points: int, outliers: int) -> bytes:
        info = self._info()
        return msgspec.json.encode(Backfilled(points, outliers, info.status, info.warmup))

    def _info(self) -> StreamInfo:
        pipeline, totals, last_began = self.pipeline, self._totals, self._ledger.last_began
        fields = {field.name: self._roles.of(key, field.role) for key, field in pipeline.fields.items()}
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
            features=sorted(name for name, role in fields.items() if role == "feature"),
            fields=fields,
            config=self._settings,
        )
