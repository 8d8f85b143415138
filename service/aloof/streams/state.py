"""What a process holds of a stream: the last checkpoint, with the log's later entries applied."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from aloof.engine.config import Config
from aloof.engine.entity import Entity
from aloof.engine.runs import NEVER
from aloof.formats.incidents import mute_info
from aloof.model.batch import Batch, Labels
from aloof.model.controls import Mute
from aloof.model.errors import NotFound
from aloof.model.history import Run
from aloof.model.packing import pack
from aloof.model.replies import Backfilled, StreamInfo, StreamWarmUp
from aloof.model.times import DAY, rfc3339
from aloof.store.base import Checkpoint, Cursor
from aloof.streams.census import Census
from aloof.streams.entries import (
    FollowEntry,
    LogEntry,
    Manifest,
    PointsEntry,
)
from aloof.streams.expiry import Expiry
from aloof.streams.joins import Joins
from aloof.streams.journal import Journal
from aloof.streams.ledger import Ledger
from aloof.streams.misspelling import Makeup
from aloof.streams.regulars import Regulars
from aloof.streams.schema import Schema
from aloof.streams.shards import Layout, is_shard, place_of, stream_of
from aloof.streams.shelf import Fetch, Shelf
from aloof.streams.silences import Deadlines

REPLAY_SECONDS = 2.0
"""The longest replay that is risked for the sake of speed."""
LOG_BYTES = 2**25
"""Of points, beyond which no checkpoint is put off."""


def no_such_stream(name: str) -> NotFound:
    return NotFound(f"There is no stream {name!r}.", "Post points to it or PUT a config to create it.")


class StreamState:
    def __init__(self, log: str, cursor: Cursor, manifest: Manifest | None, fetch: Fetch, idle_since: int = 0) -> None:
        self.log, self.name, self.cursor = log, stream_of(log), cursor
        self.revision = manifest.revision if manifest else ""
        """Of the config and the mutes."""
        self.origin = cursor
        """Of the checkpoint that this was restored from."""
        self.last_checkpoint = cursor.position
        self.pace = math.inf
        """The seconds that a point of the last batch took to score."""
        config = Config.stored(manifest.config if manifest else {})
        blobs, is_in_step = (manifest.entities, manifest.is_in_step) if manifest else ([], False)
        self.shelf = Shelf(config, blobs, fetch, place_of(log)[0], is_in_step)
        self.pipeline = self.shelf.pipeline
        self.settings = config.model_dump()
        self.ledger = Ledger(manifest.resolved, manifest.last_began) if manifest else Ledger((), None)
        if manifest:
            self.pipeline.fields, self.pipeline.mutes = manifest.fields, manifest.mutes
            self.pipeline.first_incident = manifest.first_incident
        self.shelf.load(idle_since)
        self.take_stock()
        self.joins = Joins(self.pipeline, manifest.joins if manifest else [])
        self.expiry = Expiry(self.pipeline, self.shelf.journals)
        self._schema = Schema(self.pipeline.fields, config)

    def take_stock(self) -> None:
        """After the config has changed, or entities have gone. The regulars have to be dismissed before that."""
        self.deadlines, self.census = Deadlines(self.pipeline), Census(self.pipeline)
        self.regulars = Regulars(self.shelf, self.census)

    @property
    def journals(self) -> Mapping[Labels, Journal]:
        self.regulars.hand_in()
        return self.shelf.journals

    @property
    def exists(self) -> bool:
        return self.cursor.position > 0

    @property
    def reachable_entities(self) -> int:
        """Those that a point can still belong to. A change of `group_by` leaves the others as they were."""
        return len(self.pipeline.entities) - self.census.left_behind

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
        return FollowEntry(self.settings, self.pipeline.mutes, self.revision)

    def makeup(self) -> Makeup:
        entities = self.pipeline.entities
        return Makeup(dict(self.pipeline.fields), len(entities), self.reachable_entities, any(entities))

    def occupied(self, promised: frozenset[Labels]) -> int:
        """The places that entities take up, with some that may have come by now. It needs no lock."""
        entities = self.pipeline.entities
        taken = len(promised.union(entities)) if promised else len(entities)  # In one step, so none counts twice.
        return taken - self.census.left_behind

    def due(self) -> int | None:
        """When a tick may next find a silence, an overdue join, or entities to expire. Those wait, to go together."""
        due = min(self.deadlines.earliest() or NEVER, self.joins.due, self.expiry.due(self.census))
        return None if due == NEVER else due

    def latest(self, labels: Labels) -> Run | None:
        """An entity's newest point with its verdict. None if it keeps no history."""
        return self.journals[labels].latest()

    def checkpoint_due(self, points: int, senders: Sequence[Labels]) -> bool:
        return not self.exists or self.shelf.is_due(points, senders)

    def checkpoint_can_wait(self, batch: Batch) -> bool:
        """Once all the history that is kept is new, a later checkpoint writes no more of it than this one would."""
        points, kept = self.shelf.points + len(batch), self.pipeline.config.history.size * len(self.pipeline.entities)
        is_small = not batch.carried and not batch.texts and points * 8 * (len(batch.features) + 2) <= LOG_BYTES
        return kept <= points < 4 * kept and is_small and self.replay_seconds(len(batch)) <= REPLAY_SECONDS

    def replay_seconds(self, more: int) -> float:
        """An estimate for the log since the last checkpoint, with so many more points."""
        return (self.shelf.points + more) * self.pace

    def is_brief(self, content: LogEntry) -> bool:
        """Whether applying this surely takes less time than a few trips to a thread, and waits for nothing."""
        if not isinstance(content, PointsEntry) or content.checkpoint or content.batch.new_fields:
            return False
        batch = content.batch
        entity = self.pipeline.entities.get(batch.entities[0])
        return len(batch.entities) == 1 and isinstance(entity, Entity) and entity.is_quick_on(batch)

    def set_mutes(self, mutes: list[Mute]) -> None:
        if mutes != self.pipeline.mutes:
            self.pipeline.mutes = mutes
            self.deadlines = Deadlines(self.pipeline)

    def checkpoint(self) -> Checkpoint:
        self.regulars.dismiss()
        self.last_checkpoint = self.cursor.position
        blobs, drop = self.shelf.write(self.cursor.chain[:16])
        kept = self.pipeline.mutes, list(self.ledger.resolved), self.ledger.last_began
        entities, first = list(self.shelf.blobs.items()), self.pipeline.first_incident
        manifest = Manifest(
            self.settings,
            self.pipeline.fields,
            entities,
            *kept,
            first,
            self.joins.state(),
            self.revision,
            self.shelf.is_in_step,
        )
        return Checkpoint(pack(manifest), blobs, drop)

    def summary(self) -> bytes:
        return msgspec.json.encode(self.info())

    def backfilled(self, points: int, outliers: int) -> bytes:
        info = self.info()
        return msgspec.json.encode(Backfilled(points, outliers, info.status, info.warmup))

    def info(self) -> StreamInfo:
        pipeline, totals, last_began = self.pipeline, self.census.totals, self.ledger.last_began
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
