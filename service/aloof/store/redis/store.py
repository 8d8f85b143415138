"""The `Store` interface over Redis."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from aloof.model.errors import AloofError, Unavailable
from aloof.store.base import (
    Appended,
    Cursor,
    Diverged,
    Draft,
    Entry,
    Event,
    EventPage,
    Outcome,
    Receipt,
    Retention,
    Snapshot,
    Tail,
    Trail,
)
from aloof.store.batching import together
from aloof.store.feed import Chunk, Mark, read_page
from aloof.store.redis import scripts
from aloof.store.redis.address import Address
from aloof.store.redis.bus import Bus
from aloof.store.redis.cluster import ClusterLink
from aloof.store.redis.fitness import require_fit
from aloof.store.redis.keys import (
    ANNOUNCED_KEY,
    EVENT_KEYS,
    INCIDENT_KEYS,
    PARTITIONS,
    RECEIVERS_KEY,
    history_keys,
    log_keys,
    partition_key,
    partition_of,
    receiver_key,
    upload_keys,
)
from aloof.store.redis.link import Link, StandaloneLink, Word
from aloof.store.redis.parts import MARK, body_of, fetch_blobs, parts_of
from aloof.store.redis.pieces import Layout, Piece, load_words
from aloof.store.redis.relay import Relay
from aloof.store.redis.sentinel import SentinelLink
from aloof.store.rules import require_consecutive

LINKS: dict[str, Callable[[Address], Link]] = {"": StandaloneLink, "cluster": ClusterLink, "sentinel": SentinelLink}
CLEARING_SECONDS = 600
"""Between the sweeps that also look for uploads whose senders have died."""


class RedisStore:
    def __init__(self, address: Address, retention: Retention, accept_data_loss: bool) -> None:
        self.description = address.description
        self._retention, self._accept_data_loss = retention, accept_data_loss
        self._link = LINKS[address.topology](address)
        self.bus = Bus(self._link)
        self._relays = [Relay(self._link, partition, retention) for partition in range(PARTITIONS)]
        self._next_clearing = monotonic()

    async def check(self) -> None:
        try:
            await require_fit(self._link, self.description, self._accept_data_loss)
        except AloofError as fault:
            self._link.fault = fault
            raise
        self._link.fault = None

    async def close(self) -> None:
        await self._link.close()

    async def load(self, log: str) -> Snapshot:
        while True:
            position, chain, epoch, state, page = await self._run(scripts.LOAD, log)
            cursor = Cursor(position, chain.decode(), epoch)
            with suppress(Diverged):  # The log moved on between two pages, so there is a newer start.
                return Snapshot(cursor, state, await self._whole_tail(log, cursor, page))

    async def read(self, log: str, after: Cursor) -> Tail:
        return await self._whole_tail(log, after, await self._follow(scripts.READ, log, after))

    async def append(self, log: str, after: Cursor, draft: Draft) -> Appended:
        is_large, claim = len(draft.body) >= scripts.CALL_BYTES, draft.claim or ("", "")
        body = b"" if is_large else draft.body
        words = (draft.token, int(draft.revises), body, *claim, self._retention.keys, len(draft.body))
        appending = partial(self._follow, scripts.APPEND, log, after, *words, int(draft.only_next))
        page, position, receipt, added = await (self._upload(log, draft, appending) if is_large else appending())
        try:
            tail = await self._whole_tail(log, after, page) if page[0] > after.position else Tail([], page[1])
        except Diverged:
            if position is None:
                raise
            # Diverged would tell the caller that nothing was stored, and that it may append again.
            raise Unavailable(
                "The request was stored, but the stream moved on before it could be answered.",
                "Repeat it with the same idempotency key.",
            ) from None
        if added and len(tail.entries) < position - after.position:
            chain, epoch = added
            tail.entries.append(Entry(Cursor(position, chain.decode(), epoch), draft.body))
        return Appended(tail, position, _receipt(receipt))

    async def commit(self, log: str, outcomes: Sequence[Outcome], summary: bytes) -> int:
        if not outcomes:
            return 0
        require_consecutive(outcomes)
        first, last = outcomes[0].cursor.position, outcomes[-1].cursor
        layout = Layout(log, outcomes)
        load = await self._stage(log, layout, first, last) if layout.has_events or layout.has_checkpoint else []
        kept = self._retention
        words = (first, *load_words(load), summary, kept.keys, kept.reply_bytes, *layout.plan(kept.reply_bytes))
        applied: int = await self._follow(scripts.COMMIT, log, last, *words)
        if layout.has_events:
            await self._relays[partition_of(log)].flush()
        return applied

    async def fetch(self, log: str, names: Sequence[str]) -> list[bytes | None]:
        blobs: list[bytes | None] = []
        while wanted := names[len(blobs) : len(blobs) + scripts.CALL_ITEMS]:
            blobs += await fetch_blobs(self._link, log, wanted)
        return blobs

    async def notes(self, log: str, names: Sequence[str] | None = None) -> dict[str, bytes] | None:
        words = await self._run(scripts.NOTES, log, int(names is None), *names or ())
        return None if words is None else _by_name(words)

    async def due(self, now: int) -> list[str]:
        names: list[bytes] = []

        async def collect(partition: int) -> None:
            names.extend(await self._link.call("ZRANGE", partition_key(partition, "due"), "-inf", now, "BYSCORE"))

        await _in_every_partition(collect)
        return sorted(name.decode() for name in names)

    async def recall(self, log: str, key: str) -> Receipt | None:
        return _receipt(await self._run(scripts.RECALL, log, key))

    async def count_try(self, log: str, cursor: Cursor, token: str) -> int:
        return int(await self._run(scripts.COUNT_TRY, log, *cursor, token))

    async def count_pulses(self, log: str, cursor: Cursor, more: int) -> int | None:
        pulses: int | None = await self._run(scripts.COUNT_PULSES, log, *cursor, more)
        return pulses

    async def set_aside(self, log: str, cursor: Cursor) -> None:
        await self._run(scripts.SET_ASIDE, log, *cursor, self._retention.set_aside)

    async def delete(self, log: str) -> bool:
        return bool(await self._link.run(scripts.DELETE, history_keys(log), log))

    async def trail(self, log: str) -> Trail | None:
        last, marks, deleted = await self._link.run(scripts.TRAIL, history_keys(log), log)
        return Trail(last, bytearray(marks), deleted)

    async def announce(self, name: str, event: Event) -> None:
        await self._link.run(scripts.ANNOUNCE, (*EVENT_KEYS, ANNOUNCED_KEY), name, self._retention.events, *event)

    async def summaries(self) -> dict[str, bytes]:
        return _by_name(await self._scan_partitions("HSCAN", "summaries"))

    async def count_logs(self) -> int:
        counts: list[int] = []

        async def count(partition: int) -> None:
            counts.append(await self._link.call("HLEN", partition_key(partition, "summaries")))

        await _in_every_partition(count)
        return sum(counts)

    async def watermark(self, log: str) -> int:
        return int(await self._link.call("HGET", log_keys(log)[0], "committed") or 0)

    async def sweep(self) -> list[str]:
        await _in_every_partition(lambda partition: self._relays[partition].flush())
        if monotonic() >= self._next_clearing:
            for log in map(bytes.decode, await self._scan_partitions("SSCAN", "uploads")):
                await self._link.run(scripts.CLEAR_UPLOADS, upload_keys(log), log)
            self._next_clearing = monotonic() + CLEARING_SECONDS
        return sorted({name.decode() for name in await self._scan_partitions("SSCAN", "unfinished")})

    async def events(self, after: str | None, stream: str | None, limit: int) -> EventPage:
        return await read_page(partial(self._scan_events, EVENT_KEYS), after, stream, limit)

    async def incident_events(self, after: str | None, limit: int) -> EventPage:
        return await read_page(partial(self._scan_events, INCIDENT_KEYS), after, None, limit)

    async def lease(self, receiver: str, holder: str, milliseconds: int) -> bool:
        keys = (receiver_key(receiver), RECEIVERS_KEY)
        return bool(await self._link.run(scripts.LEASE, keys, holder, milliseconds, receiver))

    async def progress(self, receiver: str) -> bytes | None:
        progress: bytes | None = await self._link.call("HGET", receiver_key(receiver), "progress")
        return progress

    async def save_progress(self, receiver: str, holder: str, progress: bytes, events: Sequence[Event]) -> bool:
        words = (holder, progress, self._retention.events, *(word for event in events for word in event))
        return bool(await self._link.run(scripts.SAVE_PROGRESS, (*EVENT_KEYS, receiver_key(receiver)), *words))

    async def _upload(self, log: str, draft: Draft, append: Callable[[], Awaitable[Any]]) -> Any:
        try:
            for part in parts_of(MARK + draft.token, draft.body):
                await self._link.run(scripts.UPLOAD, upload_keys(log), log, *part)
            return await append()
        finally:
            with suppress(Unavailable):
                await self._link.run(scripts.ABANDON, upload_keys(log), log, MARK + draft.token, len(draft.body))

    async def _stage(self, log: str, layout: Layout, first: int, last: Cursor) -> list[Piece]:
        """Send a commit's bulk ahead. Returns the last load, which travels with the commit itself."""
        loads = layout.loads()

        async def next_load() -> list[Piece]:
            return await asyncio.to_thread(next, loads, []) if layout.has_checkpoint else next(loads, [])

        load, following, committed = await next_load(), await next_load(), 0
        while following:
            upcoming = asyncio.ensure_future(next_load())
            try:
                if load[-1].position > committed:
                    committed = await self._follow(scripts.STAGE, log, last, first, *load_words(load))
            finally:  # Whatever happened, the caller must find its blobs left alone.
                load, following = following, await upcoming
        return load

    async def _run(self, script: scripts.Script, log: str, *words: Word) -> Any:
        return await self._link.run(script, log_keys(log), log, *words)

    async def _follow(self, script: scripts.Script, log: str, cursor: Cursor, *words: Word) -> Any:
        """Run a script that answers nil if the cursor is not in the log."""
        reply = await self._link.run(script, log_keys(log), log, *cursor, *words)
        if reply is None:
            raise Diverged
        return reply

    async def _whole_tail(self, log: str, after: Cursor, page: list[Any]) -> Tail:
        """Read on from a first page until the end that it saw."""
        end, committed, epoch, rows = page
        entries: list[Entry] = []
        while True:
            for chain, body in rows:
                after = Cursor(after.position + 1, chain.decode(), epoch)
                entries.append(Entry(after, await body_of(self._link, log, body)))
            if after.position >= end:
                return Tail(entries, committed)
            *_, rows = await self._follow(scripts.READ, log, after)
            if not rows:
                raise Diverged  # Redis has lost the rest.

    async def _scan_partitions(self, command: str, part: str) -> list[bytes]:
        found: list[bytes] = []

        async def scan(partition: int) -> None:
            key, place = partition_key(partition, part), None
            while place != b"0":
                place, words = await self._link.call(command, key, place or 0, "COUNT", scripts.CALL_ITEMS)
                found.extend(words)

        await _in_every_partition(scan)
        return found

    async def _scan_events(self, keys: Sequence[str], after: Mark, stream: str | None, count: int) -> Chunk:
        wanted = () if stream is None else (stream,)
        reply = await self._link.run(scripts.SCAN_EVENTS, keys, f"{after.time}-{after.number}", count, *wanted)
        era, now, newest, kept, rows, reached = reply
        matches = [(_mark(place), Event(name.decode(), kind.decode(), body)) for place, name, kind, body in rows]
        return Chunk(era.decode(), now, _mark(newest), kept, matches, _mark(reached))


async def _in_every_partition(work: Callable[[int], Awaitable[None]]) -> None:
    await together(map(work, range(PARTITIONS)))


def _by_name(words: list[bytes]) -> dict[str, bytes]:
    return {name.decode(): content for name, content in zip(words[::2], words[1::2], strict=True)}


def _receipt(reply: list[Any] | None) -> Receipt | None:
    return None if reply is None else Receipt(reply[0].decode(), reply[1], reply[2])


def _mark(stream_id: bytes) -> Mark:
    return Mark(*map(int, stream_id.split(b"-")))
