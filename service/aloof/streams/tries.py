"""Tells an entry that keeps crashing the scorer from one that is merely slow."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aloof.model.errors import Unavailable
from aloof.store.base import Cursor, Diverged, Entry, Store

log = logging.getLogger("aloof")

TRIES = 3
"""At an entry, after the first, before it is set aside."""
PULSE_SECONDS = 0.25
SILENCE_SECONDS = 2.0
"""With no pulse for this long, the tries are taken to have failed."""


@asynccontextmanager
async def counted_try(store: Store, name: str, entry: Entry, alone: asyncio.Lock) -> AsyncIterator[None]:
    """Surrounds work on an entry that someone left uncommitted. Raises `Diverged` once the tries are used up.

    A process makes one such try at a time, so that an entry that kills it does not use up those of other streams.
    """
    async with alone:
        if entry.body is None or await store.count_try(name, entry.cursor) <= TRIES:
            pulsing = asyncio.create_task(_pulse(store, name, entry.cursor))
            try:
                yield
            finally:
                pulsing.cancel()
            return
    await _set_aside_unless_in_hand(store, name, entry.cursor)
    raise Diverged


async def _pulse(store: Store, name: str, cursor: Cursor) -> None:
    while True:
        await asyncio.sleep(PULSE_SECONDS)
        with suppress(Unavailable):
            await store.count_pulses(name, cursor, 1)


async def _set_aside_unless_in_hand(store: Store, name: str, cursor: Cursor) -> None:
    """A try is counted when it starts, so those that used them up may be live processes that are about to succeed."""
    heard = None
    while (pulses := await store.count_pulses(name, cursor, 0)) is not None:
        if pulses == heard:
            await store.set_aside(name, cursor)
            log.error("Entry %d of stream %r kept crashing the scorer, and is set aside.", cursor.position, name)
            return
        heard = pulses
        await asyncio.sleep(SILENCE_SECONDS)
