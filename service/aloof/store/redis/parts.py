"""Large blobs and bodies, kept in parts. Redis serves nobody else while it handles a value, so none is large.

A part of the full size is followed by another, which may be empty. lua/_staging.lua names them alike.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from aloof.store.base import Diverged
from aloof.store.redis import scripts
from aloof.store.redis.keys import log_keys
from aloof.store.redis.link import Link
from aloof.store.redis.scripts import CALL_BYTES, CALL_ITEMS

MARK = "\n"
"""In the name of each later part, and of each body that is kept as a blob. No checkpoint's blob has it."""


def parts_of(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    for number, start in enumerate(range(0, len(content) + 1, CALL_BYTES)):
        yield _name_of(name, number), content[start : start + CALL_BYTES]


async def fetch_blobs(link: Link, log: str, names: Sequence[str]) -> list[bytes | None]:
    """The first of these, as many as suit one call. None for one that is gone."""
    blobs: list[bytes | None] = await link.run(scripts.FETCH, log_keys(log), log, *names[:CALL_ITEMS])
    for at, first in enumerate(blobs):
        if first and len(first) == CALL_BYTES:
            blobs[at] = await _completed(link, log, names[at], [first])
    return blobs


async def body_of(link: Link, log: str, paged: Any) -> bytes | None:
    """A page has a large body's name in its place. Raises `Diverged` if the entry has gone since."""
    if not isinstance(paged, list):
        return None if paged is None else bytes(paged)
    (body,) = await fetch_blobs(link, log, [paged[0].decode()])
    if body is None:
        raise Diverged
    return body


async def _completed(link: Link, log: str, name: str, parts: list[bytes]) -> bytes | None:
    while len(parts[-1]) == CALL_BYTES:
        parts += await link.run(scripts.FETCH, log_keys(log), log, _name_of(name, len(parts)))
        if parts[-1] is None:
            return None
    return b"".join(parts)


def _name_of(name: str, number: int) -> str:
    return f"{name}{MARK}{number}" if number else name
