"""What can be done with streams. Replies come back as JSON."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from aloof.diagnostics.diagnosis import diagnose
from aloof.diagnostics.sample import copy_fullest
from aloof.engine.config import Config
from aloof.formats.batches import to_batch
from aloof.formats.replies import results_of
from aloof.formats.table import Table
from aloof.model.batch import Batch, Labels
from aloof.model.errors import Conflict, NotFound, Unavailable
from aloof.model.replies import PastPoint, Results
from aloof.model.times import MINUTE, SECOND, duration
from aloof.store.base import Claim, Store
from aloof.streams.admission import admit, admit_for_scoring, require_fit_fields
from aloof.streams.clock import now
from aloof.streams.entries import CheckpointEntry, ConfigEntry, Control, PointsEntry, TickEntry
from aloof.streams.feedback import Feedback, feedback_entry
from aloof.streams.misspelling import check_config
from aloof.streams.preview import plan_trial, run_trial
from aloof.streams.reading import EntityCopy, HistoryQuery, copy_entities, read_history, read_ranking
from aloof.streams.replica import Proposal, Replica, idle_since
from aloof.streams.shelf import Shelf
from aloof.streams.state import StreamState, no_such_stream
from aloof.streams.workers import Workers
from aloof.telemetry import Telemetry

T = TypeVar("T")

INLINE_CELLS = 256
"""Reading a table this small takes less time than handing it to a thread."""
GRACE = MINUTE
"""Senders get this long to come back after the service or its store was away, before they count as silent."""


class Streams:
    def __init__(
        self, store: Store, workers: Workers, telemetry: Telemetry, declared: Mapping[str, Config] = {}
    ) -> None:
        self._store, self._workers, self._telemetry = store, workers, telemetry
        self._declared = {name: ConfigEntry(config.model_dump()) for name, config in declared.items()}
        self.unapplied = dict(declared)
        """Declared configs that the store may not have yet. Each goes before any other work on its stream."""
        self._replicas: dict[str, Replica] = {}
        self._running: set[asyncio.Future[Any]] = set()

    async def ingest(
        self, name: str, table: Table, claim: Claim | None, explain: bool, backfill: bool = False
    ) -> bytes:
        arrived = now()

        def prepare(state: StreamState) -> Proposal | bytes:
            batch = _batch(table, state, arrived, explain)
            if not len(batch):
                return state.backfilled(0, 0) if backfill else msgspec.json.encode(Results([]))
            admit(batch, state.pipeline, state.reachable_entities)
            entry = PointsEntry(
                batch, claim.key if claim else None, state.checkpoint_due(len(batch), batch.entities), backfill
            )
            return Proposal(entry, revises=bool(batch.new_fields))

        async def propose(state: StreamState) -> Proposal | bytes:
            is_small = len(table) * len(table.names) <= INLINE_CELLS
            proposal = prepare(state) if is_small else await self._workers.run(partial(prepare, state))
            # After the append, a failure to recall them would leave it open whether the request had counted.
            entry = proposal.entry if isinstance(proposal, Proposal) else None
            if isinstance(entry, PointsEntry) and (resting := state.pipeline.resting(entry.batch.entities)):
                await self._workers.run(partial(state.pipeline.awake, resting))
            return proposal

        return await self._locked(name, lambda replica: replica.submit(propose, claim))

    async def score(self, name: str, table: Table, explain: bool) -> bytes:
        def score(state: StreamState) -> bytes:
            admit_for_scoring(batch := _batch(table, state, now(), explain), state.pipeline.config)
            return msgspec.json.encode(Results(results_of(batch, state.pipeline.score(batch))))

        return await self._read(name, lambda state: self._workers.engine("score", partial(score, state)))

    async def create(self, name: str, config: Config) -> tuple[bytes, bool]:
        """Returns the stream, and whether it is new."""
        created = False

        async def propose(state: StreamState) -> Proposal | bytes:
            nonlocal created
            created = not state.exists
            if state.pipeline.entities and config != state.pipeline.config:
                raise Conflict(
                    f"The stream {name!r} exists with another config, and has points.",
                    "Use PATCH to change the config and keep what was learnt, or DELETE the stream first.",
                )
            return _configuring(state, config)

        return await self._locked(name, lambda replica: replica.submit(propose)), created

    async def ensure(self, name: str, config: Config) -> StreamState:
        """The stream with its whole log applied. The config is only for one that does not exist yet."""

        async def propose(state: StreamState) -> Proposal | bytes:
            return b"" if state.exists else _configuring(state, config)

        async def ensure(replica: Replica) -> StreamState:
            await replica.submit(propose)
            return await replica.current()

        return await self._locked(name, ensure)

    def held(self, name: str) -> StreamState | None:
        """The stream if it is in memory. Without its lock, it may be changing."""
        return self._replicas[name].state if name in self._replicas else None

    async def patch(self, name: str, patch: object) -> bytes:
        async def propose(state: StreamState) -> Proposal | bytes:
            config = _existing(state).pipeline.config.patched(patch)
            check_config(state.pipeline, config)
            require_fit_fields(state.pipeline.fields, config)
            return _configuring(state, config)

        return await self._locked(name, lambda replica: replica.submit(propose))

    async def show(self, name: str) -> bytes:
        return await self.inspect(name, StreamState.summary)

    async def inspect(self, name: str, read: Callable[[StreamState], T]) -> T:
        return await self._read(name, lambda state: self._workers.run(partial(read, state)))

    async def list_all(self) -> bytes:
        summaries = await self._store.summaries()
        return msgspec.json.encode({"streams": [msgspec.Raw(summaries[name]) for name in sorted(summaries)]})

    async def delete(self, name: str) -> None:
        async def delete(replica: Replica) -> None:
            replica.forget()
            if not await self._store.delete(name):
                raise no_such_stream(name)

        await self._locked(name, delete)

    async def ranking(self, name: str, having: Labels, limit: int) -> bytes:
        entities, config = await self._copy(name, having, with_state=True)
        ranked = await read_ranking(entities, config, limit, partial(self._store.fetch, name), self._workers)
        return await self._workers.run(partial(msgspec.json.encode, ranked))

    async def diagnostics(self, name: str, having: Labels) -> bytes:
        subject = await self.inspect(name, lambda state: copy_fullest(state.pipeline, having))
        return msgspec.json.encode(await self._workers.engine("diagnose", partial(diagnose, subject)))

    async def history(self, name: str, having: Labels, query: HistoryQuery) -> bytes:
        entities, _ = await self._copy(name, having, with_state=False)
        history = await read_history(entities, query, partial(self._store.fetch, name), self._workers)
        return await self._workers.run(partial(msgspec.json.encode, history))

    async def point(self, name: str, labels: Labels, seq: int) -> PastPoint | None:
        """None if it has left the history."""
        with suppress(NotFound):
            for entity in (await self._copy(name, labels, with_state=False))[0]:
                if entity.labels == labels:
                    query = HistoryQuery(-(2**62), 2**62, (entity.number, seq - 1), 1)
                    history = await read_history([entity], query, partial(self._store.fetch, name), self._workers)
                    return next((point for point in history.results if point.seq == seq), None)
        return None

    async def preview(self, name: str, patch: object, having: Labels, with_results: bool) -> bytes:
        trial = await self._read(
            name, lambda state: self._workers.run(partial(plan_trial, state, patch, having, with_results))
        )
        preview = await run_trial(trial, now(), partial(self._store.fetch, name), self._workers)
        return await self._workers.run(partial(msgspec.json.encode, preview))

    async def control(self, name: str, make: Callable[[StreamState], Control | bytes]) -> bytes:
        """`make` gives the entry, or the reply if there is nothing to do."""
        return await self._control(name, lambda state: self._workers.run(partial(make, state)))

    async def feedback(self, name: str, feedback: Feedback) -> bytes:
        return await self._control(name, partial(feedback_entry, feedback, self._store, self._workers))

    async def catch_up(self, name: str) -> None:
        """Finish whatever was appended and not committed."""
        await self._locked(name, Replica.current)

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

        await self.control(name, make)

    async def drain(self) -> None:
        """Wait for what was accepted."""
        while self._running:
            await asyncio.wait(self._running)

    async def release(self, everything: bool = False) -> None:
        """Free the memory of idle streams and entities, after a checkpoint if they need one."""
        idle = idle_since()

        async def release(replica: Replica) -> None:
            with suppress(Unavailable):  # The log has it all. A checkpoint only spares a replay.
                await replica.submit(partial(_checkpointing, lambda shelf: shelf.is_behind))
            replica.forget()

        async def rest(replica: Replica) -> None:
            await replica.submit(partial(_checkpointing, lambda shelf: shelf.holds_up_rest(idle)))
            await self._workers.run(partial((await replica.current()).shelf.rest, idle))

        works = {}
        for name, replica in self._replicas.items():
            if not replica.users and (everything or replica.last_used < idle):
                works[name] = release
            elif replica.state and len(replica.state.journals) > 1:
                works[name] = rest
        await asyncio.gather(*(self._locked(name, work, is_use=False) for name, work in works.items()))

    async def _control(self, name: str, make: Callable[[StreamState], Awaitable[Control | bytes]]) -> bytes:
        """Controls revise the log, so of those that processes make at once, each is made anew after the one before."""

        async def propose(state: StreamState) -> Proposal | bytes:
            entry = await make(_existing(state))
            return entry if isinstance(entry, bytes) else Proposal(entry, revises=True)

        async def on_current(replica: Replica) -> bytes:
            await replica.current()
            return await replica.submit(propose)

        return await self._locked(name, on_current)

    async def _copy(self, name: str, having: Labels, with_state: bool) -> tuple[list[EntityCopy], Config]:
        def copy(state: StreamState) -> tuple[list[EntityCopy], Config]:
            return copy_entities(state, having, with_state), state.pipeline.config

        return await self.inspect(name, copy)

    async def _read(self, name: str, read: Callable[[StreamState], Awaitable[T]]) -> T:
        return await self._locked(name, lambda replica: replica.read(lambda state: read(_existing(state))))

    async def _locked(self, name: str, work: Callable[[Replica], Awaitable[T]], is_use: bool = True) -> T:
        """Work on a stream in turn, and to the end even if the client hangs up."""

        async def declare(state: StreamState) -> Proposal | bytes:
            return _configuring(state, self.unapplied[name])

        async def in_turn() -> T:
            if name not in self._replicas:
                self._replicas[name] = Replica(
                    name, self._store, self._workers, self._telemetry, self._declared.get(name)
                )
            replica = self._replicas[name]
            replica.users += 1
            try:
                async with replica.lock:
                    if name in self.unapplied:
                        await replica.submit(declare)
                        del self.unapplied[name]
                    return await work(replica)
            finally:
                replica.users, replica.last_used = replica.users - 1, now() if is_use else replica.last_used
                if not replica.users and not (replica.state and replica.state.exists):
                    del self._replicas[name]

        task = asyncio.ensure_future(in_turn())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await asyncio.shield(task)


def _batch(table: Table, state: StreamState, arrived: int, explain: bool) -> Batch:
    return replace(to_batch(table, state.pipeline.fields, state.pipeline.config, arrived), explain=explain)


def _configuring(state: StreamState, config: Config) -> Proposal | bytes:
    if state.exists and config == state.pipeline.config:
        return state.summary()
    return Proposal(ConfigEntry(config.model_dump()), revises=True)


async def _checkpointing(is_wanted: Callable[[Shelf], bool], state: StreamState) -> Proposal | bytes:
    return Proposal(CheckpointEntry(), revises=False) if is_wanted(state.shelf) else b""


def _existing(state: StreamState) -> StreamState:
    if not state.exists:
        raise no_such_stream(state.name)
    return state
