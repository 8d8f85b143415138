"""This process's copy of one stream, and how it keeps in step with the store. Callers take turns."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from aloof.model.errors import AloofError, Conflict, InvalidInput, SetAside, Unavailable
from aloof.model.packing import pack, unpack, unpack_reply
from aloof.model.times import SECOND
from aloof.store.base import Claim, Diverged, Draft, Receipt, Store, Tail
from aloof.streams.clock import now
from aloof.streams.entries import ConfigEntry, LogEntry, Manifest, PointsEntry
from aloof.streams.state import Applied, StreamState
from aloof.streams.tries import counted_try
from aloof.streams.witness import Witness
from aloof.streams.workers import Workers
from aloof.telemetry import Telemetry
from aloof.tokens import unique_hex

log = logging.getLogger("aloof")

ROUNDS = 100
"""Of starting over because other processes changed the stream, before a request gives up."""
IDLE_SECONDS = 900.0
"""After which an entity leaves memory, and so does a stream, which another process may have deleted."""

SHARING = 64
"""The most entries that wait for a later one's commit."""

T = TypeVar("T")


class Proposal:
    def __init__(self, entry: LogEntry, revises: bool) -> None:
        """Make a large one in a worker thread."""
        self.entry, self.revises, self.body = entry, revises, pack(entry)


Propose = Callable[[StreamState], Awaitable[Proposal | bytes]]
"""Makes an entry to append, or the reply if there is nothing to store. It may be called again on a later state."""


class _Crashed(Exception):
    """The scorer failed on an entry that is not yet committed."""


class Replica:
    def __init__(
        self, name: str, store: Store, workers: Workers, telemetry: Telemetry, declared: ConfigEntry | None
    ) -> None:
        self._name, self._store, self._workers, self._telemetry = name, store, workers, telemetry
        self._declared = declared
        self.witness = Witness(name, store, telemetry)
        self.users = 0
        self.busy_until = 0
        """Small requests have overlapped of late, so more are likely to come and share a commit."""
        self.owes_commit = False
        self.last_used = now()
        self.state: StreamState | None = None
        self._uncommitted: list[Applied] = []
        self._awaited: dict[str, Applied | None] = {}  # By the chain of the entry that a request is waiting for.

    async def current(self) -> StreamState:
        """The state with all that the store holds applied and committed."""
        if state := self.state:
            try:
                await self._absorb(state, await self._store.read(self._name, state.cursor))
                return state
            except (Diverged, _Crashed):
                pass
        return await self._rebuild()

    async def read(self, read: Callable[[StreamState], Awaitable[T]]) -> T:
        for _ in range(ROUNDS):
            try:
                return await read(await self.current())
            except Diverged:  # Another process has just written anew an entity that had to be recalled.
                self.forget()
        raise contended()

    async def submit(self, propose: Propose, claim: Claim | None = None) -> bytes:
        """Append an entry, apply it, commit it, and return its reply."""
        checked = False
        for _ in range(ROUNDS):
            state = self.state or await self._rebuild()
            cursor = state.cursor
            if self._declared and not state.exists:  # Deleted, perhaps by another process. It starts as declared.
                await self._found(state, self._declared)
                continue
            try:
                proposal: Proposal | bytes | AloofError = await propose(state)
            except AloofError as refusal:
                proposal = refusal
            except Diverged:
                self.forget()
                continue
            if not isinstance(proposal, Proposal):
                # An answer that stores nothing may rest on a state that another process has moved on from.
                if not checked and (await self.current()).cursor != cursor:
                    checked = True
                    continue
                if claim and (receipt := await self._store.recall(self._name, claim.key)):
                    return await self._repeat(claim, receipt)
                if isinstance(proposal, AloofError):
                    raise proposal
                return proposal
            draft = Draft(unique_hex(32), proposal.body, proposal.revises or not state.exists, claim)
            try:
                appended = await self._store.append(self._name, cursor, draft)
            except Diverged:
                await self._rebuild()
                continue
            if appended.position is not None:
                return await self._finish(state, appended.tail, appended.position, proposal.entry)
            if claim and appended.receipt:
                return await self._repeat(claim, appended.receipt)
            await self.current()
        raise contended()

    async def settle(self) -> None:
        """Make the commit that is owed, or leave it to the sweeper."""
        self.owes_commit = False
        with suppress(Unavailable):
            await self.current()

    def forget(self) -> None:
        self.state, self._uncommitted, self.owes_commit = None, [], False

    async def _found(self, state: StreamState, config: ConfigEntry) -> None:
        """Whether this process's entry wins or another's does, the store then has the stream."""
        with suppress(Diverged):
            await self._store.append(self._name, state.cursor, Draft(unique_hex(32), pack(config), True, None))
        await self.current()

    async def _finish(self, state: StreamState, tail: Tail, position: int, content: LogEntry) -> bytes:
        _, chain, epoch = cursor = tail.entries[position - state.cursor.position - 1].cursor
        self._awaited[chain] = None
        try:
            try:
                is_known = len(tail.entries) == 1 and isinstance(content, PointsEntry)
                await self._absorb(state, tail, content if is_known else None)
            except (Diverged, _Crashed):
                # What was worked out may rest on entries that are gone.
                worked_out, self._awaited[chain] = self._awaited[chain], None
                origin = (await self._rebuild()).origin
                if origin.position >= position and origin.epoch == epoch and self.witness.vouches_for(cursor):
                    self._awaited[chain] = worked_out  # Quicker processes committed the entry, and trimmed it.
        finally:
            applied = self._awaited.pop(chain)
        if applied is None:
            raise Unavailable(
                "The stream's log changed while the request was being scored, so it may or may not have counted.",
                "Send it again with the same Idempotency-Key.",
            )
        if applied.reply is None:
            raise SetAside(
                "The request kept crashing the scorer, and was set aside. The stream goes on without it.",
                "Do not send it again. Please report this as a bug, with the service's log.",
            )
        return applied.reply

    async def _repeat(self, claim: Claim, receipt: Receipt) -> bytes:
        if receipt.fingerprint != claim.fingerprint:
            raise InvalidInput(
                "This key was used for a different request.", "Give each request its own key.", field="Idempotency-Key"
            )
        reply = receipt.reply
        if reply is None:  # It may only be waiting for its commit.
            await self.current()
            reply = (await self._store.recall(self._name, claim.key) or receipt).reply
        if reply is None:
            raise Conflict(
                "This request was stored before. Its reply is no longer kept, or it was set aside.",
                "Do not send it again. Look for its verdicts in the stream's history.",
                field="Idempotency-Key",
            )
        return unpack_reply(reply)

    async def _absorb(self, state: StreamState, tail: Tail, content: LogEntry | None = None) -> None:
        """`content` is that of the tail's only entry, if it is at hand."""
        entries = deque(tail.entries)

        def has_unwritten() -> bool:
            """A checkpoint's blobs are made from the state while they are committed, so it has to stand still."""
            return bool(self._uncommitted and self._uncommitted[-1].outcome.checkpoint)

        def apply() -> None:
            while entries and (is_overtaken or not has_unwritten()):
                entry = entries.popleft()
                fresh, awaited = entry.cursor.position > tail.committed, entry.cursor.chain in self._awaited
                applied = state.apply(entry, fresh or awaited, content)
                if awaited:
                    self._awaited[entry.cursor.chain] = applied
                if fresh:
                    self._uncommitted.append(applied)

        if not self.witness.see(entry.cursor for entry in entries):
            raise Diverged
        if tail.committed < state.cursor.position - len(self._uncommitted):
            raise Diverged  # The store kept an entry and lost its commit, whose outcome is no longer held here.
        is_overtaken, is_brief = False, content and self._workers.kernels_ready.is_set() and state.is_brief(content)
        while entries:
            if has_unwritten() and not is_overtaken:
                try:
                    await self._commit(state, tail.committed)
                except Diverged:  # Quicker processes may have trimmed the log. A request still needs its reply.
                    is_overtaken = True
            try:
                if is_brief:
                    self._workers.timed("ingest", apply)
                else:
                    await self._workers.engine("ingest", apply)
            except (Diverged, Unavailable):  # An entity could not be recalled.
                self.forget()
                raise
            except Exception as failure:
                self.forget()
                log.exception("Scoring failed in stream %r at entry %d.", self._name, state.cursor.position)
                raise _Crashed from failure
        if is_overtaken:
            self.forget()
            raise Diverged
        if is_brief and self._may_share_commit():
            self.owes_commit = True
        else:
            await self._commit(state, tail.committed)

    def _may_share_commit(self) -> bool:
        """The entries are durable, and whoever reads the stream commits them first. What is read apart cannot wait."""
        if not (0 < len(self._uncommitted) < SHARING and now() < self.busy_until):
            return False
        outcome, is_alone = self._uncommitted[-1].outcome, len(self._uncommitted) == 1
        return (is_alone or self.owes_commit) and not (outcome.events or outcome.notes or outcome.checkpoint)

    async def _commit(self, state: StreamState, committed: int) -> None:
        """If the store is away, the outcomes wait for the next call."""
        self.owes_commit = False
        waiting = [applied for applied in self._uncommitted if applied.outcome.cursor.position > committed]
        if waiting:
            won = await self._store.commit(self._name, [applied.outcome for applied in waiting], state.summary())
            counted = waiting[len(waiting) - won :]
            self._telemetry.points.inc(sum(applied.points for applied in counted))
            for applied in counted:
                if applied.outliers:
                    self._telemetry.outliers.inc(applied.outliers)
                if applied.reply is None:
                    self._telemetry.set_aside.inc()
                for incident in applied.incidents:
                    self._telemetry.incidents[incident.ending or incident.cause].inc()
        self._uncommitted = []

    async def _rebuild(self) -> StreamState:
        for _ in range(ROUNDS):
            await self.witness.review()
            self.forget()
            try:
                self.state = await self._restore()
            except (Diverged, _Crashed):
                continue
            return self.state
        raise contended()

    async def _restore(self) -> StreamState:
        cursor, stored, (entries, committed) = await self._store.load(self._name)
        if not self.witness.see([cursor]):
            raise Diverged
        manifest = unpack(stored, Manifest) if stored else None
        store, name, loop = self._store, self._name, asyncio.get_running_loop()

        def fetch(blobs: Sequence[str]) -> list[bytes | None]:
            return asyncio.run_coroutine_threadsafe(store.fetch(name, blobs), loop).result()

        state = await self._workers.engine("restore", partial(StreamState, name, cursor, manifest, fetch, idle_since()))
        done = committed - cursor.position
        try:
            await self._absorb(state, Tail(entries[:done], committed))
        except _Crashed as crash:
            raise RuntimeError(f"Stream {self._name!r} fails on an entry that it once committed.") from crash
        for entry in entries[done:]:  # One of these may be why this process had to start over.
            async with counted_try(self._store, self._name, entry, self._workers.retrying):
                await self._absorb(state, Tail([entry], entry.cursor.position - 1))
        return state


def idle_since() -> int:
    return now() - int(IDLE_SECONDS * SECOND)


def contended() -> Unavailable:
    return Unavailable("Other processes keep changing this stream.", "Try again shortly.")
