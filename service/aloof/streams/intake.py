"""Takes telemetry: it is acknowledged once it is in the stream's log, and scored in the background."""

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from aloof.engine.config import Config
from aloof.model.batch import Labels
from aloof.model.errors import AloofError, Unavailable
from aloof.store.base import Claim, Cursor, Diverged, Draft, Store, Tail
from aloof.streams.clock import now
from aloof.streams.intake_entries import Admitted, Parcel, admit_samples
from aloof.streams.replica import ROUNDS, contended
from aloof.streams.service import Streams
from aloof.streams.shards import belongs_in
from aloof.streams.state import StreamState
from aloof.streams.workers import Workers

log = logging.getLogger("aloof")

BACKLOG_BYTES = 32 * 2**20
BACKLOG_ENTRIES = 2_000
"""With this much of a stream's log waiting to be scored, senders have to wait."""
WAITING_REQUESTS = 512
LIGHT_SAMPLES, LIGHT_BYTES = 2_000, 2**18
GATHERING_SECONDS = 0.05
"""Entries that come within this time are read, applied and committed together."""
TURN_SECONDS = 1.0
ASK_FIRST = -1
"""As the room for new series: if there are any, store nothing, and say how many."""

T = TypeVar("T")


class Taken(NamedTuple):
    refused: int = 0
    """Samples whose series found no room."""
    wanted: int = 0
    outdated: int = 0
    unfit: int = 0


@dataclass
class _Inlet:
    """Appends to one log without the stream's lock. That is safe because its entries are valid after any others."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    cursor: Cursor | None = None
    """The end of the log, as last seen."""
    backlog: deque[tuple[int, int]] = field(default_factory=deque)
    """The position and size of each entry that was then uncommitted."""
    newcomers: frozenset[Labels] = frozenset()
    """Series that were let in, and that the stream's state may not count yet."""
    scoring: asyncio.Task[None] | None = None
    has_news: bool = False
    requests: int = 0

    def follow(self, tail: Tail) -> None:
        for entry in tail.entries:
            self.cursor = entry.cursor
            self.backlog.append((entry.cursor.position, len(entry.body or b"")))
        while self.backlog and self.backlog[0][0] <= tail.committed:
            self.backlog.popleft()

    @property
    def is_behind(self) -> bool:
        return len(self.backlog) >= BACKLOG_ENTRIES or sum(size for _, size in self.backlog) >= BACKLOG_BYTES


class Intake:
    def __init__(self, streams: Streams, store: Store, workers: Workers, config: Config) -> None:
        self.config = config
        """For a stream that telemetry creates."""
        self._streams, self._store, self._workers = streams, store, workers
        self._inlets: dict[str, _Inlet] = {}
        self._scoring = asyncio.Lock()

    async def take(self, name: str, parcel: Parcel, digest: str | None, room: int | None) -> Taken:
        """`room` is for new series, and by default all that `max_entities` leaves.

        Samples with a known `digest`, of 32 hexadecimal digits, are not stored again. Raises `Unavailable`.
        """
        if not len(parcel.samples):
            return Taken()
        inlet = self._inlets.setdefault(name, _Inlet())
        if inlet.requests >= WAITING_REQUESTS:
            raise Unavailable(f"Too many requests are waiting for the stream {name!r}.", "Send the samples again.")
        inlet.requests += 1
        try:
            async with inlet.lock:
                for _ in range(ROUNDS):
                    try:
                        return await self._take(name, inlet, parcel, Claim(digest, digest) if digest else None, room)
                    except Diverged:
                        inlet.cursor = None
        finally:
            inlet.requests -= 1
            self._settle(name, inlet)
        raise contended()

    async def work_on(self, parcel: Parcel, work: Callable[[], T]) -> T:
        """A thread is not worth its cost for a scrape's worth of series."""
        series = parcel.samples.series
        is_light = len(series) <= LIGHT_SAMPLES and sum(map(len, series)) <= LIGHT_BYTES
        return work() if is_light else await self._workers.run(work)

    async def occupied(self, name: str) -> int:
        inlet = self._inlets.setdefault(name, _Inlet())
        async with inlet.lock:
            return (await self._state(name, inlet)).occupied(inlet.newcomers)

    async def drain(self) -> None:
        """Wait until what was acknowledged is scored."""
        await asyncio.gather(*(inlet.scoring for inlet in self._inlets.values() if inlet.scoring))

    async def _take(self, name: str, inlet: _Inlet, parcel: Parcel, claim: Claim | None, room: int | None) -> Taken:
        if inlet.cursor and inlet.is_behind:
            inlet.follow(await self._store.read(name, inlet.cursor))
            if inlet.is_behind:
                raise Unavailable(f"Scoring is too far behind in the stream {name!r}.", "Send the samples again.")
        admitted = await self._admit(name, inlet, parcel, room)
        if room == ASK_FIRST and admitted.wanted:
            return Taken(wanted=admitted.wanted)
        if admitted.body:
            await self._append(name, inlet, Draft(secrets.token_hex(16), admitted.body, claim=claim))
            if admitted.newcomers:
                inlet.newcomers |= admitted.newcomers
            inlet.has_news = True
            inlet.scoring = inlet.scoring or asyncio.create_task(self._score(name, inlet))
        return Taken(admitted.refused)

    async def _state(self, name: str, inlet: _Inlet) -> StreamState:
        """It may be being scored, so that senders need not wait for that."""
        if not inlet.cursor or not (state := self._streams.residents.held(name)):
            state = await self._streams.ensure(name, self.config)
            inlet.cursor, inlet.backlog, inlet.newcomers = state.cursor, deque(), frozenset()
        if state.has_shards:  # It was deleted, and has begun again with them.
            inlet.cursor = None
            raise contended()
        return state

    async def _admit(self, name: str, inlet: _Inlet, parcel: Parcel, room: int | None) -> Admitted:
        state = await self._state(name, inlet)
        admit = partial(admit_samples, parcel, now(), state.shelf, inlet.newcomers)
        admitted = await self.work_on(parcel, partial(admit, 0))
        if not admitted.wanted or room == ASK_FIRST:
            return admitted
        occupied = state.occupied(inlet.newcomers)
        wanted = min(admitted.wanted, state.pipeline.config.max_entities - occupied if room is None else room)
        granted = self._streams.residents.promise(state, occupied - state.reachable_entities, wanted)
        admitted = await self._workers.run(partial(admit, granted)) if granted else admitted
        if not all(belongs_in(name, labels) for labels in admitted.newcomers):  # Dealt under an earlier `group_by`.
            raise contended()
        return admitted

    async def _append(self, name: str, inlet: _Inlet, draft: Draft) -> None:
        for _ in range(ROUNDS):
            assert inlet.cursor
            appended = await self._store.append(name, inlet.cursor, draft)
            inlet.follow(appended.tail)
            self._streams.residents.see(name, appended.tail)
            if appended.position or appended.receipt:
                return
        raise contended()

    async def _score(self, name: str, inlet: _Inlet) -> None:
        """Whatever this leaves unfinished, the sweeper finds."""
        try:
            while inlet.has_news:
                await asyncio.sleep(GATHERING_SECONDS)
                async with self._turn():
                    inlet.has_news = False
                    await self._streams.catch_up(name)
                    await self._streams.checkpoint_if_due(name)
            inlet.newcomers = frozenset()
        except AloofError:
            pass  # The check on the store logs its faults.
        except Exception:
            log.exception("Could not score the samples of stream %r.", name)
        finally:
            inlet.scoring = None
            self._settle(name, inlet)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Logs that are scored at once mostly fight for the interpreter. One that is slow is not waited for long."""
        has_turn = False
        with suppress(TimeoutError):
            async with asyncio.timeout(TURN_SECONDS):
                has_turn = await self._scoring.acquire()
        try:
            yield
        finally:
            if has_turn:
                self._scoring.release()

    def _settle(self, name: str, inlet: _Inlet) -> None:
        """By now the state is charged for the new series itself."""
        if not (inlet.requests or inlet.scoring) or not (inlet.newcomers or inlet.lock.locked()):
            self._streams.residents.budget.promise(name, 0)
