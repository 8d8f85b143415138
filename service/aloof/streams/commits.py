"""The outcomes that a process has worked out for one log, on their way to the store."""

import asyncio
from collections.abc import Callable

from aloof.model.errors import Unavailable
from aloof.store.base import Cursor, Diverged, Store
from aloof.streams.applying import Applied
from aloof.streams.shelf import Unwritten
from aloof.telemetry import Telemetry

SHARING = 64
"""The most entries that wait for a later one's commit."""
AHEAD = 50_000
"""The most points of batches that are answered while their commits are under way."""
INLINE_BYTES = 2**15
"""Packing this much of replies takes less time than handing them to a thread."""


class Commits:
    def __init__(self, name: str, store: Store, telemetry: Telemetry) -> None:
        self._name, self._store, self._telemetry = name, store, telemetry
        self.waiting: list[Applied] = []
        """Of the state's latest entries. Only callers shorten it, so it holds all that a read in flight may lack."""
        self._has_failed = False
        self._started: asyncio.Task[None] | None = None
        self._made = Cursor()

    @property
    def is_under_way(self) -> bool:
        return bool(self._started and not self._started.done())

    @property
    def is_overdue(self) -> bool:
        """Whether a commit has failed behind its reply."""
        return self._has_failed and bool(self.waiting)

    @property
    def unwritten(self) -> Unwritten | None:
        """Blobs that are still to be made from the state, which has to stand still until then."""
        if not (self.waiting and (checkpoint := self.waiting[-1].outcome.checkpoint)):
            return None
        blobs = checkpoint.put
        return blobs if isinstance(blobs, Unwritten) and not blobs.is_detached else None

    def can_be_shared(self, is_owed: bool) -> bool:
        """The entries are durable, and whoever reads the stream commits them first. What is read apart cannot wait."""
        if not 0 < len(self.waiting) < SHARING:
            return False
        outcome = self.waiting[-1].outcome
        return (len(self.waiting) == 1 or is_owed) and not (outcome.events or outcome.notes or outcome.checkpoint)

    def can_follow_reply(self) -> bool:
        """For the same reasons, a batch's commit can go on behind its reply."""
        if self._has_failed or any(it.outcome.events or it.outcome.notes for it in self.waiting):
            return False
        return len(self.waiting) < SHARING and sum(applied.points for applied in self.waiting) <= AHEAD

    async def make(self, committed: int, summary: Callable[[], bytes]) -> None:
        """Commit what lies past this watermark. If the store is away, the outcomes wait for the next call."""
        if self._started:
            await self.finish()
        if unmade := self._unmade(self.waiting, committed):
            await self._commit(unmade, summary())
        self.waiting, self._has_failed = [], False

    def start(self, committed: int, summary: bytes) -> None:
        """The same in the background, after those that are under way. What fails is left to `make`."""
        self.waiting = self._unmade(self.waiting, committed)
        self._started = asyncio.create_task(self._follow(self._started, self.waiting.copy(), summary))

    async def finish(self) -> None:
        """Wait for those that have been started."""
        if self._started and not self._started.done():
            await asyncio.wait([self._started])

    async def defer_to_store(self) -> None:
        """From the next read on, its watermark alone says what is committed. The store may have lost a commit."""
        await self.finish()
        self._made = Cursor()

    def _unmade(self, chosen: list[Applied], committed: int) -> list[Applied]:
        if self._made.position > committed and any(applied.outcome.cursor == self._made for applied in chosen):
            committed = self._made.position
        return [applied for applied in chosen if applied.outcome.cursor.position > committed]

    async def _follow(self, earlier: asyncio.Task[None] | None, chosen: list[Applied], summary: bytes) -> None:
        if earlier and not earlier.done():
            await asyncio.wait([earlier])
        try:
            if not self._has_failed and (unmade := self._unmade(chosen, 0)):
                await self._commit(unmade, summary)
                self._made = unmade[-1].outcome.cursor
        except Exception as failure:
            self._has_failed = True
            if not isinstance(failure, Unavailable | Diverged):
                raise

    async def _commit(self, chosen: list[Applied], summary: bytes) -> None:
        outcomes = map(Applied.to_commit, chosen)
        is_bulky = sum([len(applied.reply or b"") for applied in chosen if applied.key]) > INLINE_BYTES
        packed = await asyncio.to_thread(list, outcomes) if is_bulky else list(outcomes)
        won = await self._store.commit(self._name, packed, summary)
        counted = chosen[len(chosen) - won :]
        self._telemetry.points.inc(sum(applied.points for applied in counted))
        for applied in counted:
            if applied.outliers:
                self._telemetry.outliers.inc(applied.outliers)
            if applied.reply is None:
                self._telemetry.set_aside.inc()
            for incident in applied.incidents:
                self._telemetry.incidents[incident.ending or incident.cause].inc()
