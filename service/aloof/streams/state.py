"""What a process holds of a stream: the last checkpoint, with the log's later entries applied."""

import time
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import msgspec

from aloof.engine.config import Config
from aloof.engine.entity import Entity
from aloof.engine.pipeline import Pipeline
from aloof.formats.events import events_of, set_aside_event
from aloof.formats.replies import results_of
from aloof.model.batch import Batch, Labels, field_key
from aloof.model.packing import pack, unpack
from aloof.model.replies import CloudEvent, Results, StreamInfo, StreamWarmUp
from aloof.model.roles import Roles
from aloof.store.base import Checkpoint, Cursor, Entry, Event, Outcome
from aloof.streams.entries import ConfigEntry, LogEntry, Manifest, PointsEntry, StoredEntity
from aloof.streams.journal import Journal

CHUNK_COST = 8
"""In window members. Each checkpoint adds a chunk of history, so small windows would otherwise pile up thousands."""


class Applied(NamedTuple):
    outcome: Outcome
    reply: bytes | None
    """None for an entry that was set aside."""
    points: int = 0
    outliers: int = 0


class _Tally(NamedTuple):
    seen: int = 0
    members: int = 0
    reachable: int = 0
    warm_up_seen: int = 0
    warm_up_needed: int = 0


def _groups(roles: Roles, name: str) -> bool:
    return roles.of(key := field_key(name), "label") == "label" and roles.groups(key)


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
        if manifest:
            self.pipeline.fields = manifest.fields
        for labels, blob in zip(self._blobs, blobs, strict=True):
            stored = unpack(blob, StoredEntity)
            self.pipeline.entities[labels] = Entity(labels, self.pipeline.config, stored.state)
            self.journals[labels] = Journal(stored.history)
            self._count(labels)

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
            return Applied(Outcome(entry.cursor, [self._stored(event)]), None)
        content = unpack(entry.body, cast(Any, LogEntry))
        if isinstance(content, PointsEntry):
            return self._apply_points(content, answer)
        if isinstance(content, ConfigEntry):
            self.pipeline.configure(Config.read(content.config))
            self._settings, self._roles = self.pipeline.config.model_dump(), Roles(self.pipeline.config)
            for labels in self.pipeline.entities:
                self._touch(labels)
        return Applied(Outcome(entry.cursor, checkpoint=self._checkpoint()), self.summary())

    def _apply_points(self, entry: PointsEntry, answer: bool) -> Applied:
        batch = entry.batch
        parts = self.pipeline.ingest(batch)
        for labels in batch.entities:
            self._touch(labels)
        for part in parts:
            self.journals[part.labels].record(batch, part, self.pipeline.config.history.size)
        self._backlog["points"] += len(batch)
        checkpoint = self._checkpoint() if entry.checkpoint else None
        if not answer:
            return Applied(Outcome(self.cursor), None)
        results = results_of(batch, parts, entry.explain)
        events = [self._stored(event) for event in events_of(self.name, batch, results)]
        reply = msgspec.json.encode(Results(results))
        kept = (entry.key, zlib.compress(reply, 1)) if entry.key else None
        outliers = sum(result.outlier for result in results)
        return Applied(Outcome(self.cursor, events, kept, checkpoint), reply, len(batch), outliers)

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
        before, now = self._tallies.get(labels, _Tally()), _Tally(entity.seen, entity.members)
        if all(_groups(self._roles, name) for name, _ in labels):
            now = _Tally(entity.seen, entity.members, 1, *entity.warm_up)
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
            self._blobs[labels] = put(pack(StoredEntity(entity.state(), journal.chunks)))
        self._changed.clear()
        self._backlog.clear()
        return Checkpoint(pack(Manifest(self._settings, self.pipeline.fields, list(self._blobs.items()))), blobs, drop)

    def summary(self) -> bytes:
        pipeline, totals = self.pipeline, self._totals
        fields = {field.name: self._roles.of(key, field.role) for key, field in pipeline.fields.items()}
        progress = totals.warm_up_seen / totals.warm_up_needed if totals.warm_up_needed else 0.0
        return msgspec.json.encode(
            StreamInfo(
                name=self.name,
                status="ready" if progress == 1 else "warming_up",
                seen=totals.seen,
                entities=len(pipeline.entities),
                members=totals.members,
                warmup=StreamWarmUp(totals.warm_up_seen, totals.warm_up_needed, progress),
                features=sorted(name for name, role in fields.items() if role == "feature"),
                fields=fields,
                config=self._settings,
            )
        )
