"""A Redis store as records. It only reads, and services may go on using the store meanwhile."""

import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from aloof.model.errors import Unavailable
from aloof.store.base import INCIDENT_TYPES, Cursor, Diverged, Event
from aloof.store.records import (
    Aside,
    Blobs,
    Claims,
    Entries,
    EntryRow,
    EventRow,
    Events,
    Feed,
    FeedName,
    Log,
    Notes,
    Receiver,
    Record,
    Replies,
    Retraction,
    Write,
    in_records,
)
from aloof.store.redis import scripts
from aloof.store.redis.address import Address
from aloof.store.redis.contents import FEEDS, fields, in_each_partition, key_of, log_names, members, pairs
from aloof.store.redis.keys import (
    EVENT_KEYS,
    FORMAT_KEY,
    RECEIVERS_KEY,
    log_keys,
    partition_key,
    published_key,
    receiver_key,
)
from aloof.store.redis.link import Link, Word
from aloof.store.redis.parts import MARK, body_of, fetch_blobs
from aloof.store.redis.pieces import open_parcel
from aloof.store.redis.store import LINKS
from aloof.store.rules import no_store, require_format

TRIES = 5


async def export_redis(address: Address, write: Write) -> bool:
    """Returns whether the store was seen to change meanwhile."""
    link = LINKS[address.topology](address)
    try:
        await link.find_primaries()
        if (version := await link.call("GET", FORMAT_KEY, probe=True)) is None:
            raise no_store(address.description)
        require_format(address.description, version.decode(errors="replace"))
        link.fault = None
        return await _Export(link, write).run()
    finally:
        await link.close()


class _Export:
    def __init__(self, link: Link, write: Write) -> None:
        self._link, self._write = link, write

    async def run(self) -> bool:
        before = await self._marks()
        for name in await members(self._link, RECEIVERS_KEY):
            if (progress := await self._link.call("HGET", receiver_key(name), "progress")) is not None:
                self._write(Receiver(name, progress))
        await self._feeds()
        for name in before[0]:
            await self._log(name)
        return before != await self._marks()

    async def _marks(self) -> tuple[dict[str, Any], Any]:
        logs = {}
        for name in await log_names(self._link):
            logs[name] = await self._link.call("HMGET", key_of(name, "log"), "last", "committed")
        return logs, await self._link.call("HGET", EVENT_KEYS[1], "number")

    async def _feeds(self) -> None:
        # Incidents first: what is published between the two reads is then left out of that feed, and not doubled.
        states = {it: dict(pairs(await self._link.call("HGETALL", FEEDS[it][1]))) for it in reversed(FEEDS)}
        waiting = await self._unpublished(states["events"])
        await self._feed("events", states["events"], waiting)
        await self._feed("incidents", states["incidents"], [it for it in waiting if it.type.startswith(INCIDENT_TYPES)])

    async def _unpublished(self, published: dict[str, bytes]) -> list[Event]:
        """What a process that died has committed and left in an outbox. See relay.py."""
        events: list[Event] = []
        for partition, length in enumerate(await in_each_partition(self._link, "LLEN", "outbox")):
            names = await self._link.call("LRANGE", partition_key(partition, "outbox"), 0, -1) if length else []
            last = published.get(str(partition))
            for name in names[names.index(last) + 1 :] if last in names else names:
                if await self._link.call("ZSCORE", published_key(partition), name) is not None:
                    continue
                if parcel := await self._link.call("HGET", partition_key(partition, "parcels"), name):
                    events += open_parcel(parcel)
        return events

    async def _feed(self, name: FeedName, state: dict[str, bytes], waiting: list[Event]) -> None:
        if not ("era" in state or waiting):
            return
        era = state["era"].decode() if "era" in state else secrets.token_hex(4)
        moment, newest = int(state.get("time", 0)), int(state.get("number", 0))
        later = max(moment, time.time_ns() // 10**6) if waiting else moment
        feed = Feed(name, era, later, newest + len(waiting))
        self._write(feed)
        start, reached = "-", None
        while page := await self._link.call("XRANGE", FEEDS[name][0], start, f"{moment}-{newest}", "COUNT", 200):
            rows = [_event_row(*entry) for entry in page]
            if reached not in (None, rows[0].number - 1):
                self._write(feed)  # Retention overtook this reader, and a feed has no gaps.
            self._write_all(in_records(Events, rows))
            start, reached = f"({rows[-1].time}-{rows[-1].number}", rows[-1].number
        if reached not in (None, newest):
            self._write(feed)
        self._write_all(in_records(Events, (EventRow(at, later, *it) for at, it in enumerate(waiting, newest + 1))))

    async def _log(self, name: str) -> None:
        for _ in range(TRIES):
            with suppress(Diverged):
                if outline := await self._run(scripts.OUTLINE, name):
                    await self._copy(name, *outline)
                return
            self._write(Retraction())
        raise Unavailable(
            f"The stream {name!r} moved on {TRIES} times while it was being copied.",
            "Stop the services that write to it, or export to a faster disk.",
        )

    async def _copy(
        self,
        name: str,
        numbers: list[int],
        base_chain: bytes,
        summary: bytes | None,
        due: bytes | None,
        state: bytes | None,
        heads: list[bytes],
        notes: list[bytes],
        blobs: list[bytes],
    ) -> None:
        """The log as it was at its outline. Raises `Diverged` if a part of that has gone since."""
        base, *others = numbers
        last, committed, epoch, checkpoint, tries, pulses = others
        when = None if due is None else int(float(due))
        chain = base_chain.decode()
        self._write(Log(name, base, chain, last, committed, epoch, checkpoint, tries, pulses, summary, when, state))
        end = await self._entries(name, Cursor(base, chain, epoch), heads)
        await self._blobs(name, [blob for blob in map(bytes.decode, blobs) if MARK not in blob])
        self._write_all(in_records(Notes, pairs(notes)))
        await self._receipts(name, last, committed)
        kept = await self._link.call("LLEN", key_of(name, "aside"))
        for at in range(kept):
            body = await self._link.call("LINDEX", key_of(name, "aside"), at)
            self._write(Aside([(epoch - kept + 1 + at, 0, body or b"")]))
        if await self._run(scripts.READ, name, *end) is None:
            raise Diverged  # It may have been deleted, or have had an entry set aside.

    async def _entries(self, name: str, cursor: Cursor, heads: list[bytes]) -> Cursor:
        while heads:
            page = await self._run(scripts.READ, name, *cursor)
            if not page or not page[-1]:
                raise Diverged
            rows = []
            for head, (_, paged) in zip(heads, page[-1], strict=False):
                body = await body_of(self._link, name, paged)
                chain, token, revises, _size = head.decode().split(" ")  # See lua/_log.lua.
                cursor = Cursor(cursor.position + 1, chain, cursor.epoch)
                rows.append(EntryRow(cursor.position, chain, token, revises == "1", body))
            self._write(Entries(rows))
            heads = heads[len(rows) :]
        return cursor

    async def _blobs(self, name: str, wanted: list[str]) -> None:
        while wanted:
            blobs = await fetch_blobs(self._link, name, wanted)
            if None in blobs:
                raise Diverged
            self._write(Blobs([(it, blob or b"") for it, blob in zip(wanted, blobs, strict=False)]))
            wanted = wanted[len(blobs) :]

    async def _receipts(self, name: str, last: int, committed: int) -> None:
        """Retention bounds both. Those of later entries are left out."""
        claims = set()
        async for key, claim in fields(self._link, key_of(name, "claims")):
            position, _, fingerprint = claim.decode().partition(" ")
            claims.add((int(position), key, fingerprint))
        replies = {(int(position), body) async for position, body in fields(self._link, key_of(name, "replies"))}
        self._write_all(in_records(Claims, sorted(it for it in claims if it[0] <= last)))
        self._write_all(in_records(Replies, sorted(it for it in replies if it[0] <= committed)))

    async def _run(self, script: scripts.Script, log: str, *words: Word) -> Any:
        return await self._link.run(script, log_keys(log), log, *words)

    def _write_all(self, records: Iterable[Record]) -> None:
        for record in records:
            self._write(record)


def _event_row(mark: bytes, words: list[bytes]) -> EventRow:
    (moment, number), (stream, kind, body) = map(int, mark.split(b"-")), words[1::2]
    return EventRow(number, moment, stream.decode(), kind.decode(), body)
