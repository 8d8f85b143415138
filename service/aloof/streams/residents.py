"""The logs that this process holds in memory: whose turn it is at each, and when each has to leave."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct

from aloof.engine.config import Config
from aloof.engine.threads import keep_cores_free
from aloof.logs import request_id
from aloof.model.errors import Unavailable
from aloof.model.times import MINUTE, SECOND
from aloof.store.base import Tail
from aloof.streams.budget import Budget, entity_bytes
from aloof.streams.clock import now
from aloof.streams.entries import CheckpointEntry
from aloof.streams.replica import Proposal, Replica, idle_since
from aloof.streams.shards import is_shard, stream_of
from aloof.streams.shelf import Shelf
from aloof.streams.state import StreamState
from aloof.streams.workers import Workers

T = TypeVar("T")

IN_USE = MINUTE
"""A stream that has been idle for longer may have to leave memory for another."""
LINGERING = SECOND
"""For so long after a small request, more are expected."""
WAITING_REQUESTS = 2_048
OWING_SECONDS = 0.25
"""The longest that a commit waits for more entries to share it."""


class _Turn(Struct):
    work: Callable[[Replica], Awaitable[Any]]
    answer: asyncio.Future[Any]
    is_use: bool
    is_small: bool
    request_id: str | None


class Residents:
    def __init__(self, new_replica: Callable[[str], Replica], workers: Workers, budget: Budget) -> None:
        self._new_replica, self._workers, self.budget = new_replica, workers, budget
        self._replicas: dict[str, Replica] = {}
        self._settling: asyncio.Task[None] | None = None
        self._loading = asyncio.Lock()
        self._small_until = 0
        self._queues: dict[str, tuple[deque[_Turn], asyncio.Task[None]]] = {}

    def held(self, name: str) -> StreamState | None:
        """The stream if it is in memory. Without its lock, it may be changing."""
        return self._replicas[name].state if name in self._replicas else None

    def see(self, name: str, tail: Tail) -> None:
        """Note entries that are acknowledged before they are scored, in case the store loses them."""
        if name in self._replicas:
            self._replicas[name].witness.see(entry.cursor for entry in tail.entries)

    async def review(self) -> None:
        """Report what the store has lost, whether or not the streams are used again."""
        await asyncio.gather(*(self.locked(name, _review, is_use=False) for name in self._replicas))

    async def locked(
        self, name: str, work: Callable[[Replica], Awaitable[T]], is_use: bool = True, is_small: bool = False
    ) -> T:
        """Work on a stream in turn, and to the end even if the client hangs up. Small requests may share a commit."""
        if name not in self._replicas:
            self._replicas[name] = self._new_replica(name)
        replica = self._replicas[name]
        if replica.users >= WAITING_REQUESTS:
            raise Unavailable(
                f"Too many requests are waiting for the stream {stream_of(name)!r}.", "Try again shortly."
            )
        if is_small:
            self._small_until = now() + LINGERING
            if replica.users:
                replica.busy_until = self._small_until
        keep_cores_free(is_small or now() < self._small_until)
        replica.users += 1
        if name not in self._queues:
            self._queues[name] = deque(), asyncio.create_task(self._take_turns(name, replica))
        turns, task = self._queues[name]
        answer: asyncio.Future[T] = task.get_loop().create_future()
        turns.append(_Turn(work, answer, is_use, is_small, request_id.get()))
        return await answer

    async def _take_turns(self, name: str, replica: Replica) -> None:
        """One task serves a busy stream, which is cheaper than a task, a shield and a lock for each request."""
        turns = self._queues[name][0]
        try:
            while turns:
                await self._take(name, replica, turns.popleft())
                if replica.owes_commit and not self._settling:
                    self._settling = asyncio.create_task(self._settle_soon(), context=Context())
        finally:
            for turn in self._queues.pop(name)[0]:
                turn.answer.cancel()
            if not (replica.state and replica.state.exists):
                del self._replicas[name]

    async def _take(self, name: str, replica: Replica, turn: _Turn) -> None:
        request_id.set(turn.request_id)
        try:
            if replica.owes_commit and not turn.is_small:
                await replica.settle()
            result = await turn.work(replica)
            if not turn.answer.done():
                turn.answer.set_result(result)
        except Exception as failure:
            if not turn.answer.done():
                turn.answer.set_exception(failure)
        finally:
            turn.answer.cancel()  # If it is still open, this task was cancelled.
            replica.users, replica.last_used = replica.users - 1, now() if turn.is_use else replica.last_used
            self.budget.charge(name, replica.state.charge() if replica.state else 0)
            del turn  # A failure's traceback would keep it, in a cycle.

    async def settle(self) -> None:
        """Make the commits that are owed, so that the store's summaries count every point that has been answered."""
        await asyncio.gather(*(it.commits.finish() for it in self._replicas.values() if it.commits.is_under_way))
        owing = [name for name, it in self._replicas.items() if it.owes_commit or it.commits.is_overdue]
        await asyncio.gather(*(self.locked(name, _overdue, is_use=False) for name in owing), return_exceptions=True)

    async def _settle_soon(self) -> None:
        await asyncio.sleep(OWING_SECONDS)
        self._settling = None
        await self.settle()

    async def drain(self) -> None:
        """Wait for what was accepted."""
        while self._queues:
            await asyncio.wait([task for _, task in self._queues.values()])

    async def release(self, everything: bool = False) -> None:
        """Free the memory of idle streams and entities, after a checkpoint if they need one."""
        idle = idle_since()

        async def rest(replica: Replica) -> None:
            await self._workers.run((await replica.current()).regulars.hand_in)
            # One that is due was refused by a full store, or its samples were scored by a sweep.
            await replica.submit(partial(checkpointing, lambda shelf: shelf.holds_up_rest(idle) or shelf.is_due()))
            await self._workers.run(partial((await replica.current()).shelf.rest, idle))

        works = {}
        for name, replica in self._replicas.items():
            if not replica.users and (everything or replica.last_used < idle):
                works[name] = _release
            elif replica.state and len(replica.state.pipeline.entities) > 1:
                works[name] = rest
        await asyncio.gather(*(self.locked(name, work, is_use=False) for name, work in works.items()))

    async def make_room(self, is_mine: Callable[[str], bool]) -> None:
        """Let go of shards that have gone to other replicas, and of the least recently used streams over the budget."""
        excess = self.budget.total - self.budget.most
        if excess <= 0 and all(map(is_mine, self.shards())):
            return
        for name, replica in sorted(self._replicas.items(), key=lambda item: item[1].last_used):
            if not is_mine(name) and not replica.users and replica.last_used < now() - 2 * SECOND:
                # With no checkpoint, which would replace the blobs that the other replica is loading.
                await self.locked(name, _forget, is_use=False)
            elif excess > 0 and not replica.users and not (is_shard(name) and replica.last_used > now() - IN_USE):
                excess -= self.budget.charged(name)
                await self.locked(name, _release, is_use=False)

    async def load_shard(self, replica: Replica) -> None:
        """Every request needs every shard, so they cannot take turns in memory. One that has no room has to wait."""
        async with self._loading:
            if self._in_use(1) >= self.budget.most:
                raise Unavailable(
                    "The replicas that are alive have no memory for all of the stream's shards.",
                    "Start another replica, or raise --memory-budget.",
                )
            state = await replica.current()
            self.budget.charge(state.log, state.charge())

    def shards(self) -> list[str]:
        return list(filter(is_shard, self._replicas))

    def promise(self, state: StreamState, uncounted: int, wanted: int) -> int:
        """Hold memory for entities that the state does not count yet, and for as many more as fit. Returns those."""
        size = entity_bytes(state.pipeline.config, state.features)
        self.budget.charge(state.log, state.charge())
        self.budget.promise(state.log, uncounted * size)
        granted = max(0, min(wanted, (self.budget.most - self._in_use(wanted * size)) // size))
        self.budget.promise(state.log, (uncounted + granted) * size)
        return granted

    def _in_use(self, wanted: int) -> int:
        """What is charged. When room is short, that leaves out streams which can make way."""
        if self.budget.total + wanted <= self.budget.most:
            return self.budget.total
        since = now() - IN_USE
        idle = [name for name, it in list(self._replicas.items()) if not it.users and it.last_used <= since]
        return self.budget.total - sum(map(self.budget.charged, idle))

    def require_memory(self, state: StreamState, config: Config, features: int, newcomers: int) -> None:
        self._require(max(state.shelf.awake + newcomers, 1) * entity_bytes(config, features) - state.charge())

    def require_memory_for(self, config: Config, state: StreamState, in_shards: int) -> None:
        """A stream with shards answers for those that are held here, and for one at least."""
        if not in_shards:
            return self.require_memory(state, config, state.features, 0)
        held = list(filter(None, map(self.held, state.layout.logs)))
        entities = max(sum(shard.shelf.awake for shard in held), in_shards // state.layout.shards, 1)
        features = max((shard.features for shard in held), default=1)
        self._require(entities * (entity_bytes(config, features) - entity_bytes(state.pipeline.config, features)))

    def _require(self, more: int) -> None:
        if more > 0 and (wanted := self._in_use(more) + more) > self.budget.most:
            raise self.budget.refusal(wanted)


async def _overdue(replica: Replica) -> None:
    """A commit that is merely owed has been made at the start of the turn."""
    if replica.commits.is_overdue:
        await replica.settle()


async def _release(replica: Replica) -> None:
    with suppress(Unavailable):  # The log has it all. A checkpoint only spares a replay.
        if replica.state:
            await replica.submit(partial(checkpointing, lambda shelf: shelf.is_behind))
    replica.forget()


async def _review(replica: Replica) -> None:
    await replica.witness.review()


async def _forget(replica: Replica) -> None:
    replica.forget()


async def checkpointing(is_wanted: Callable[[Shelf], bool], state: StreamState) -> Proposal | bytes:
    return Proposal(CheckpointEntry(state.cursor.position), revises=False) if is_wanted(state.shelf) else b""
