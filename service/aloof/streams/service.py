"""What can be done with one log: a stream, or a shard of one. Replies come back as JSON."""

from __future__ import annotations  # Or those of inner functions are worked out for each request.

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.formats.replies import drained_reply, results_of
from aloof.formats.table import Table
from aloof.model.batch import Batch
from aloof.model.errors import Conflict, InvalidInput, TooLarge, Unavailable
from aloof.model.replies import Results
from aloof.model.times import MINUTE, SECOND, duration
from aloof.store.base import Claim, Store
from aloof.streams.admission import admit, admit_for_scoring, require_fit_fields
from aloof.streams.budget import Budget
from aloof.streams.clock import now
from aloof.streams.entries import ConfigEntry, Control, PointsEntry, TickEntry
from aloof.streams.feedback import Feedback, feedback_entry
from aloof.streams.misspelling import Makeup, check_config
from aloof.streams.overlap import LEAST_POINTS
from aloof.streams.replica import Proposal, Replica, contended
from aloof.streams.residents import Residents, checkpointing
from aloof.streams.shards import is_shard, stream_of
from aloof.streams.shelf import Shelf
from aloof.streams.state import StreamState, no_such_stream
from aloof.streams.workers import Workers
from aloof.telemetry import Telemetry

T = TypeVar("T")

INLINE_CELLS = 256
"""Reading a table this small takes less time than handing it to a thread."""
GRACE = MINUTE
"""Senders get this long to come back after the service or its store was away, before they count as silent."""


class HasShards(Unavailable):
    """The points belong in other logs."""


class Routed(NamedTuple):
    """Points for one shard."""

    batch: Batch
    entities: int
    """In the whole stream."""


class Streams:
    def __init__(
        self,
        store: Store,
        workers: Workers,
        telemetry: Telemetry,
        declared: Mapping[str, Config],
        budget: Budget,
        max_streams: int,
    ) -> None:
        self._store, self._workers, self._max_streams = store, workers, max_streams
        stored = {name: ConfigEntry(config.model_dump()) for name, config in declared.items()}
        self.unapplied = dict(declared)
        """Declared configs that the store may not have yet. Each goes before any other work on its stream."""
        self.residents = Residents(
            lambda log: Replica(log, store, workers, telemetry, stored.get(log)), workers, budget
        )

    async def ingest(
        self, name: str, source: Table | Routed, claim: Claim | None, explain: bool, backfill: bool = False
    ) -> bytes:
        arrived, is_small = now(), isinstance(source, Table) and len(source) * len(source.columns) <= INLINE_CELLS

        def prepare(state: StreamState) -> Proposal | bytes:
            batch = _batch(source, state, arrived, explain)
            if not (points := len(batch.times)):
                return state.backfilled(0, 0) if backfill else msgspec.json.encode(Results([]))
            pipeline = state.pipeline
            newcomers = admit(
                batch, pipeline, source.entities if isinstance(source, Routed) else state.reachable_entities
            )
            if newcomers or batch.new_fields:
                self.residents.require_memory(
                    state, pipeline.config, max(state.features, len(batch.features)), newcomers
                )
            is_due = state.checkpoint_due(points, batch.entities)
            checkpoint = is_due and not (points >= LEAST_POINTS and state.checkpoint_can_wait(batch))
            entry = PointsEntry(batch, claim.key if claim else None, checkpoint, backfill)
            return Proposal(entry, revises=bool(batch.new_fields))

        async def propose(state: StreamState) -> Proposal | bytes:
            if not state.exists:
                await self._require_place(state)
            proposal = prepare(state) if is_small else await self._workers.run(partial(prepare, state))
            # After the append, a failure to recall them would leave it open whether the request had counted.
            entry = proposal.entry if isinstance(proposal, Proposal) else None
            if isinstance(entry, PointsEntry) and (resting := state.pipeline.resting(entry.batch.entities)):
                await self._workers.run(partial(state.pipeline.awake, resting))
            return proposal

        return await self._locked(name, lambda replica: replica.submit(propose, claim), is_small)

    async def score(self, name: str, source: Table | Routed, explain: bool) -> bytes:
        def score(state: StreamState) -> bytes:
            admit_for_scoring(batch := _batch(source, state, now(), explain), state.pipeline)
            return drained_reply(results_of(batch, state.pipeline.score(batch)))

        return await self._read(name, lambda state: self._workers.engine("score", partial(score, state)))

    async def create(self, name: str, config: Config, of_shards: Makeup | None) -> tuple[bytes, bool]:
        """Returns the stream, and whether it is new."""
        created = False

        async def propose(state: StreamState) -> Proposal | bytes:
            nonlocal created
            created = not state.exists
            if (of_shards or state.makeup()).entities and config != state.pipeline.config:
                raise Conflict(
                    f"The stream {name!r} exists with another config, and has points.",
                    "Use PATCH to change the config and keep what was learnt, or DELETE the stream first.",
                )
            await self._require_place(state)
            self.residents.require_memory_for(config, state, of_shards.entities if of_shards else 0)
            return _configuring(state, config)

        return await self._locked(name, lambda replica: replica.submit(propose)), created

    async def ensure(self, name: str, config: Config) -> StreamState:
        """The log with all of it applied. The config is only for a stream that does not exist yet."""

        async def propose(state: StreamState) -> Proposal | bytes:
            if not state.exists and is_shard(name):  # Deleted just now. The next try begins it again.
                raise contended()
            await self._require_place(state)
            return b"" if state.exists else _configuring(state, config)

        async def ensure(replica: Replica) -> StreamState:
            if not (state := await replica.current()).exists:
                await replica.submit(propose)
                return await replica.current()
            return state

        return await self._locked(name, ensure)

    async def follow(self, shard: str, revision: str) -> None:
        """See that a shard exists, with the settings that its stream had at this revision or has now."""

        async def propose(state: StreamState) -> Proposal | bytes:
            layout, entry = await self.inspect(stream_of(shard), lambda stream: (stream.layout, stream.to_follow()))
            if shard not in layout.logs:
                raise contended()
            return b"" if entry.revision == state.revision else Proposal(entry, revises=True)

        async def follow(replica: Replica) -> None:
            if not replica.state:
                await self.residents.load_shard(replica)
            await replica.submit(propose)

        if not (state := self.residents.held(shard)) or state.revision != revision:
            await self._locked(shard, follow)

    async def patch(self, name: str, patch: object, of_shards: Makeup | None) -> bytes:
        async def propose(state: StreamState) -> Proposal | bytes:
            config = _existing(state).pipeline.config.patched(patch)
            check_config(makeup := of_shards or state.makeup(), state.pipeline.config, config)
            require_fit_fields(makeup.fields, config)
            self.residents.require_memory_for(config, state, of_shards.entities if of_shards else 0)
            return _configuring(state, config)

        return await self._locked(name, lambda replica: replica.submit(propose))

    async def inspect(self, name: str, read: Callable[[StreamState], T]) -> T:
        return await self._read(name, lambda state: self._workers.run(partial(read, state)))

    async def delete(self, name: str) -> None:
        async def delete(replica: Replica) -> None:
            replica.forget()
            if not await self._store.delete(name):
                raise no_such_stream(name)

        await self._locked(name, delete)

    async def control(self, name: str, make: Callable[[StreamState], Control | bytes]) -> bytes:
        """`make` gives the entry, or the reply if there is nothing to do."""
        return await self._control(name, lambda state: self._workers.run(partial(make, state)))

    async def feedback(self, name: str, feedback: Feedback) -> bytes:
        return await self._control(name, partial(feedback_entry, feedback, self._store, self._workers))

    async def catch_up(self, name: str) -> None:
        """Finish whatever was appended and not committed."""

        async def catch_up(replica: Replica) -> object:
            return await (
                self.residents.load_shard(replica) if is_shard(name) and not replica.state else replica.current()
            )

        await self._locked(name, catch_up)

    async def checkpoint_if_due(self, name: str) -> None:
        """For telemetry, whose appenders do not know the state. As an entry, it falls alike in every version."""
        if (state := self.residents.held(name)) and state.shelf.is_due():
            await self._locked(name, lambda replica: replica.submit(partial(checkpointing, Shelf.is_due)))

    async def tick(self, name: str, listened: float) -> None:
        """Report the silences that are due. `listened` says for how many seconds points could have been taken."""

        def make(state: StreamState) -> Control | bytes:
            due, config = state.due(), state.pipeline.config
            patience = duration(config.alerting.stale_after or config.expire_after or "")
            if state.joins.due <= now():  # Partners that were turned away meanwhile get their time too.
                patience = max(state.joins.patience(), duration(config.alerting.stale_after or ""))
            if due is None or due > now() or listened * SECOND < min(patience, GRACE):
                return b""
            return TickEntry(now())

        await self.catch_up(name)
        await self.control(name, make)

    async def _require_place(self, state: StreamState) -> None:
        if not state.exists and await self._store.count_logs() >= self._max_streams:
            raise TooLarge(
                f"The service has at most {self._max_streams:,} streams and shards.",
                "Delete some, tell entities apart by labels within one stream, or raise --max-streams.",
            )

    async def _control(self, name: str, make: Callable[[StreamState], Awaitable[Control | bytes]]) -> bytes:
        """Controls revise the log, so of those that processes make at once, each is made anew after the one before."""

        async def propose(state: StreamState) -> Proposal | bytes:
            entry = await make(_existing(state))
            return entry if isinstance(entry, bytes) else Proposal(entry, revises=True)

        async def on_current(replica: Replica) -> bytes:
            await replica.current()
            return await replica.submit(propose)

        return await self._locked(name, on_current)

    async def _read(self, name: str, read: Callable[[StreamState], Awaitable[T]]) -> T:
        return await self._locked(name, lambda replica: replica.read(lambda state: read(_existing(state))))

    def _locked(self, name: str, work: Callable[[Replica], Awaitable[T]], is_small: bool = False) -> Awaitable[T]:
        if name not in self.unapplied:
            return self.residents.locked(name, work, is_small=is_small)

        async def declare(state: StreamState) -> Proposal | bytes:
            config, shards = self.unapplied[name], state.pipeline.config.shards
            if state.exists and config.shards != shards:
                logging.getLogger("aloof").warning("The stream %r keeps its number of shards, %d.", name, shards)
                config = config.patched({"shards": shards})
            return _configuring(state, config)

        async def as_declared(replica: Replica) -> T:
            if name in self.unapplied:
                await replica.submit(declare)
                del self.unapplied[name]
            return await work(replica)

        return self.residents.locked(name, as_declared)


def _batch(source: Table | Routed, state: StreamState, arrived: int, explain: bool) -> Batch:
    known = state.pipeline.fields
    if isinstance(source, Routed):
        new_fields = {key: field for key, field in source.batch.new_fields.items() if key not in known}
        if not state.exists:
            raise contended()
        return replace(source.batch, new_fields=new_fields)
    if state.has_shards:
        raise HasShards("The stream has shards.", "Try again shortly.")
    batch = state.schema.reader.to_batch(source, arrived)
    return replace(batch, explain=True) if explain else batch


def _configuring(state: StreamState, config: Config) -> Proposal | bytes:
    if state.exists and config == state.pipeline.config:
        return state.summary()
    if state.exists and config.shards != (shards := state.pipeline.config.shards):
        raise InvalidInput(
            f"The number of shards cannot change, and this stream has {shards}.",
            f"Set shards to {shards}, or DELETE the stream first.",
            field="shards",
        )
    return Proposal(ConfigEntry(config.model_dump()), revises=True)


def _existing(state: StreamState) -> StreamState:
    if not state.exists:
        raise no_such_stream(state.name)
    return state
