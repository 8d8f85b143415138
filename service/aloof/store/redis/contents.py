"""Finds what a Redis store holds, from its own indexes."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from aloof.store.records import FeedName
from aloof.store.redis.keys import EVENT_KEYS, INCIDENT_KEYS, LOG_PARTS, PARTITIONS, log_keys, partition_key
from aloof.store.redis.link import Link

FEEDS: dict[FeedName, tuple[str, str]] = {"events": EVENT_KEYS, "incidents": INCIDENT_KEYS}
SCAN_FIELDS = 100


def key_of(log: str, part: str) -> str:
    return log_keys(log)[LOG_PARTS.index(part)]


def pairs(words: list[bytes]) -> list[tuple[str, bytes]]:
    return [(name.decode(), value) for name, value in zip(words[::2], words[1::2], strict=True)]


async def fields(link: Link, key: str) -> AsyncIterator[tuple[str, bytes]]:
    """Of a hash. One may come twice."""
    place = None
    while place != b"0":
        place, words = await link.call("HSCAN", key, place or 0, "COUNT", SCAN_FIELDS)
        for pair in pairs(words):
            yield pair


async def members(link: Link, key: str) -> list[str]:
    return sorted(name.decode() for name in await link.call("SMEMBERS", key))


async def log_names(link: Link) -> list[str]:
    # In this order, since a commit moves a name from the first to the second.
    indexes = (("SMEMBERS", "unfinished"), ("HKEYS", "summaries"))
    found = [await in_each_partition(link, command, part) for command, part in indexes]
    return sorted({name.decode() for index in found for names in index for name in names})


async def in_each_partition(link: Link, command: str, part: str) -> list[Any]:
    return await asyncio.gather(*(link.call(command, partition_key(it, part)) for it in range(PARTITIONS)))
