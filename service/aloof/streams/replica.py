"""This process's copy of one stream, and how it keeps in step with the store. Callers take turns."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from time import perf_counter
from typing import TypeVar, cast

from msgspec.structs import replace

from aloof.model.errors import AloofError, Unavailable
from aloof.model.packing import pack, unpack
from aloof.model.times import SECOND
from aloof.store.base import Appended, Claim, Cursor, Diverged, Draft, Entry, Receipt, Store, Tail
from aloof.streams.answers import first_reply, repeated_reply
from aloof.streams.applying import Applied, apply_entry
from aloof.streams.clock import now
from aloof.streams.commits import Commits
from aloof.streams.entries import ConfigEntry, LogEntry, Manifest, PointsEntry
from aloof.streams.overlap import LEAST_POINTS, Overlap
from aloof.streams.state import StreamState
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

T = TypeVar("T")
_CURSOR = attrgetter("cursor")


class Proposal:
    def __init__(self, entry: LogEntry, revises: bool) -> None:
        """Make a large one in a worker thread."""
        self.entry, self.revises, self.body = entry, revises, pack(entry)
        self.is_batch = isinstance(entry, PointsEntry) and len(entry.batch.times) >= LEAST_POINTS


Propose = Callable[[StreamState], Awaitable[Proposal | bytes]]
"""Makes an entry to append, or the reply if there is nothing to store. It may be called again on a later state."""


class _Crashed(Exception):
    """The scorer failed on an entry that is not yet committed."""


class Replica:
    def __init__(
        self, name: str, store: Store, workers: Workers, telemetry: Telemetry, declared: ConfigEntry | None
    ) -> None:
        self._name, self._store, self._workers = name, store, workers
        self._declared = declared
        self.witness = Witness(name, store, telemetry)
        self.users = 0
        self.busy_until = 0
        """Small requests have overlapped of late, so more are likely to come and share a commit."""
        self.owes_commit = False
        self.last_used = now()
        self.state: StreamState | None = None
        self.commits, self._overlap = Commits(name, store, telemetry), Overlap()
        self._awaited: dict[str, Applied | None] = {}  # By the chain of the entry that a request is waiting for.

    async def current(self) -> StreamState:
        """The state with all that the store holds applied and committed."""
        if state := self.state:
            await self.commits.defer_to_store()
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
                if proposal.is_batch:
                    appended, scored = await self._append_batch(state, draft, cast(PointsEntry, proposal.entry))
                else:
                    appended, scored = await self._store.append(self._name, cursor, draft), None
            except Diverged:
                await self._rebuild()
                continue
            if appended.position is not None:
                own = appended.tail.entries[appended.position - cursor.position - 1].cursor
                return await self._finish(state, appended.tail, own, proposal.entry, scored)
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
        self.state, self.commits.waiting, self.owes_commit = None, [], False

    async def _found(self, state: StreamState, config: ConfigEntry) -> None:
        """Whether this process's entry wins or another's does, the store then has the stream."""
        with suppress(Diverged):
            await self._store.append(self._name, state.cursor, Draft(unique_hex(32), pack(config), True, None))
        await self.current()

    async def _append_batch(
        self, state: StreamState, draft: Draft, content: PointsEntry
    ) -> tuple[Appended, Applied | None]:
        """Also returns what came of applying the entry meanwhile, if that was worth a bet."""
        after, appended, scored = state.cursor, None, None
        is_bet = self._overlap.may_bet(state, content) and not self.commits.unwritten
        appending: Awaitable[Appended] = self._store.append(self._name, after, replace(draft, only_next=is_bet))
        try:
            if is_bet:
                appending = task = asyncio.ensure_future(appending)
                await asyncio.sleep(0)  # A store that is known to be away refuses at once.
                if is_bet := not task.done():
                    scored = await self._score_ahead(state, Entry(after.followed_by(draft.token), draft.body), content)
            return (appended := await appending), scored
        finally:
            self._overlap.note(content, appended, is_bet)

    async def _score_ahead(self, state: StreamState, entry: Entry, content: LogEntry) -> Applied | None:
        with suppress(Diverged, Unavailable, _Crashed):  # The state is then forgotten.
            await self._apply(
                state, lambda: self.commits.waiting.append(apply_entry(state, entry, True, content)), content
            )
            return self.commits.waiting[-1]
        return None

    async def _finish(
        self, state: StreamState, tail: Tail, cursor: Cursor, content: LogEntry, scored: Applied | None
    ) -> bytes:
        position, chain, epoch = cursor
        self._awaited[chain] = scored
        try:
            try:
                if state is not self.state:
                    raise _Crashed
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
        return first_reply(applied)

    def _repeat(self, claim: Claim, receipt: Receipt) -> Awaitable[bytes]:
        return repeated_reply(self._store, self._name, claim, receipt, self.current)

    async def _absorb(self, state: StreamState, tail: Tail, content: LogEntry | None = None) -> None:
        """`content` is that of the tail's only entry, if it is at hand."""
        commits = self.commits
        entries = deque(tail.entries)
        while entries and entries[0].cursor.position <= state.cursor.position:  # Applied on a bet.
            entries.popleft()

        def apply() -> None:
            while entries and (is_overtaken or not commits.unwritten):
                entry = entries.popleft()
                fresh, awaited = entry.cursor.position > tail.committed, entry.cursor.chain in self._awaited
                applied = apply_entry(state, entry, fresh or awaited, content)
                if awaited:
                    self._awaited[entry.cursor.chain] = applied
                if fresh:
                    commits.waiting.append(applied)

        if not self.witness.see(map(_CURSOR, tail.entries)):
            raise Diverged
        if tail.committed < state.cursor.position - len(commits.waiting):
            raise Diverged  # The store kept an entry and lost its commit, whose outcome is no longer held here.
        is_overtaken, is_brief = (
            False,
            bool(content and self._workers.kernels_ready.is_set() and state.is_brief(content)),
        )
        while entries:
            if commits.unwritten and not is_overtaken:
                try:
                    await self._commit(state, tail.committed)
                except Diverged:  # Quicker processes may have trimmed the log. A request still needs its reply.
                    is_overtaken = True
            await self._apply(state, apply, content, is_brief)
        if is_overtaken:
            self.forget()
            raise Diverged
        if is_brief and now() < self.busy_until and commits.can_be_shared(self.owes_commit):
            self.owes_commit = True
        elif not is_brief and self._overlap.suits(state, content) and commits.can_follow_reply():
            if blobs := commits.unwritten:
                await self._workers.run(blobs.detach)
            commits.start(tail.committed, state.summary())
        else:
            await self._commit(state, tail.committed)

    async def _apply(
        self, state: StreamState, apply: Callable[[], None], content: LogEntry | None, is_brief: bool = False
    ) -> None:
        try:
            if is_brief:
                return self._workers.timed("ingest", apply)
            started = perf_counter()
            await self._workers.engine("ingest", apply)
        except (Diverged, Unavailable):  # An entity could not be recalled.
            self.forget()
            raise
        except Exception as failure:
            self.forget()
            log.exception("Scoring failed in stream %r at entry %d.", self._name, state.cursor.position)
            raise _Crashed from failure
        if isinstance(content, PointsEntry):
            state.pace = (perf_counter() - started) / len(content.batch)

    def _commit(self, state: StreamState, committed: int) -> Awaitable[None]:
        self.owes_commit = False
        return self.commits.make(committed, state.summary)

    async def _rebuild(self) -> StreamState:
        for _ in range(ROUNDS):
            await self.commits.finish()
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
