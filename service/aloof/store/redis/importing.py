"""Records into an empty Redis store.

Until the last is in, the format key holds a mark that every service refuses. Whatever is written is first listed in an
index, so that another import can clear it away.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, starmap

from aloof.model.errors import Unavailable
from aloof.store.base import FORMAT_VERSION
from aloof.store.records import (
    Aside,
    Blobs,
    Claims,
    Entries,
    Events,
    Feed,
    Log,
    Notes,
    Part,
    Receiver,
    Record,
    Replies,
    Retraction,
)
from aloof.store.redis import scripts
from aloof.store.redis.address import Address
from aloof.store.redis.contents import FEEDS, in_each_partition, key_of, log_names, members
from aloof.store.redis.fitness import require_fit
from aloof.store.redis.keys import (
    EVENT_KEYS,
    FORMAT_KEY,
    RECEIVERS_KEY,
    history_keys,
    partition_key,
    partition_of,
    receiver_key,
)
from aloof.store.redis.link import Link, Word
from aloof.store.redis.parts import parts_of
from aloof.store.redis.store import LINKS
from aloof.store.rules import IMPORTING, UnfinishedImport, not_empty


async def import_redis(address: Address, records: Iterable[Record], accept_data_loss: bool) -> None:
    link = LINKS[address.topology](address)
    try:
        is_unfinished = True
        with suppress(UnfinishedImport):
            await require_fit(link, address.description, accept_data_loss)
            is_unfinished = False
        link.fault = None
        if not is_unfinished and await _has_data(link):
            raise not_empty(address.description)
        await _Import(link).run(records)
    finally:
        await link.close()


async def _has_data(link: Link) -> bool:
    has_events = await link.call("EXISTS", EVENT_KEYS[0]) or any(await in_each_partition(link, "LLEN", "outbox"))
    return bool(has_events or await log_names(link))


class _Import:
    def __init__(self, link: Link) -> None:
        self._link, self._mark = link, f"{IMPORTING} {secrets.token_hex(8)}".encode()
        self._log, self._stream, self._reply_bytes = "", "", 0
        self._lengths: Counter[str] = Counter()

    async def run(self, records: Iterable[Record]) -> None:
        await self._link.call("SET", FORMAT_KEY, self._mark)
        await self._clear()
        finished: set[str] = set()
        for record in records:
            await self._require_mark()
            await self._put(record)
            if isinstance(record, Log):
                (finished.add if record.committed == record.last else finished.discard)(record.name)
        await asyncio.gather(*(self._link.call("SREM", _shared(it, "unfinished"), it) for it in finished))
        await self._require_mark()
        await self._link.call("SET", FORMAT_KEY, FORMAT_VERSION)

    async def _require_mark(self) -> None:
        if await self._link.call("GET", FORMAT_KEY) != self._mark:
            raise _disturbed()

    async def _clear(self) -> None:
        for name in await log_names(self._link):
            await self._delete(name)
        receivers = map(receiver_key, await members(self._link, RECEIVERS_KEY))
        for key in (*receivers, RECEIVERS_KEY, *chain(*FEEDS.values())):
            await self._link.call("UNLINK", key)

    async def _put(self, record: Record) -> None:
        match record:
            case Receiver():
                await self._link.call("SADD", RECEIVERS_KEY, record.name)
                await self._link.call("HSET", receiver_key(record.name), "progress", record.progress)
            case Feed():
                self._stream, state = FEEDS[record.name]
                self._lengths.clear()
                await self._link.call("UNLINK", self._stream)
                await self._link.call("HSET", state, "era", record.era, "time", record.time, "number", record.number)
            case Events():
                rows = [(f"{it.time}-{it.number}", it.stream, it.type, it.body) for it in record.rows]
                await self._extend(self._stream, "stream", rows)
            case Log():
                await self._begin(record)
            case Retraction():
                await self._delete(self._log)
            case _:
                await self._put_part(record)

    async def _begin(self, log: Log) -> None:
        self._log, self._reply_bytes = log.name, 0
        self._lengths.clear()
        await self._link.call("SADD", _shared(log.name, "unfinished"), log.name)
        copied = ("base", "base_chain", "last", "committed", "epoch", "checkpoint", "tries", "pulses", "state")
        rows = [(it, getattr(log, it)) for it in copied if getattr(log, it) is not None]
        await self._set("log", [*rows, ("triers", " moved" * log.tries)])  # lua/count_try.lua counts these.
        if log.summary is not None:
            await self._link.call("HSET", _shared(log.name, "summaries"), log.name, log.summary)
        if log.due is not None:
            await self._link.call("ZADD", _shared(log.name, "due"), log.due, log.name)

    async def _put_part(self, part: Part) -> None:
        """In the forms that the scripts write."""
        match part:
            case Entries(rows):
                sizes = ("aside" if it.body is None else len(it.body) for it in rows)
                heads = (f"{it.chain} {it.token} {it.revises:d} {size}" for it, size in zip(rows, sizes, strict=True))
                await self._push("heads", heads)
                await self._push("bodies", (it.body or b"" for it in rows))
            case Blobs(rows):
                await self._set("blobs", chain.from_iterable(starmap(parts_of, rows)))
            case Notes(rows):
                await self._set("notes", rows)
            case Claims(rows):
                await self._set("claims", [(key, f"{position} {fingerprint}") for position, key, fingerprint in rows])
                await self._push("claim-order", (key for _, key, _ in rows))
            case Replies(rows):
                self._reply_bytes += sum(len(body) for _, body in rows)
                await self._set("replies", rows)
                await self._push("reply-order", (f"{position} {len(body)}" for position, body in rows))
                await self._set("log", [("reply_bytes", self._reply_bytes)])
            case Aside(rows):
                await self._push("aside", (body for *_, body in rows))

    async def _set(self, part: str, rows: Iterable[Sequence[Word]]) -> None:
        await self._link.call("HSET", key_of(self._log, part), *chain(*rows))

    async def _push(self, part: str, values: Iterable[Word]) -> None:
        await self._extend(key_of(self._log, part), "list", [(it,) for it in values])

    async def _extend(self, key: str, kind: str, rows: Sequence[Sequence[Word]]) -> None:
        length = await self._link.run(scripts.EXTEND, [key], kind, self._lengths[key], *chain(*rows))
        self._lengths[key] += len(rows)
        if length != self._lengths[key]:
            raise _disturbed()

    async def _delete(self, log: str) -> None:
        await self._link.run(scripts.DELETE, history_keys(log), log)


def _shared(log: str, part: str) -> str:
    return partition_key(partition_of(log), part)


def _disturbed() -> Unavailable:
    return Unavailable("Redis lost a part of the import, or another import took over.", "Run one import again.")
