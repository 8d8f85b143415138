"""Tells an entry that keeps crashing the scorer from one that is merely slow, or whose commit keeps failing."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aloof.model.errors import Unavailable
from aloof.store.base import Cursor, Diverged, Entry, Store

log = logging.getLogger("aloof")

TRIES = 3
"""At an entry, after the first, before it is set aside."""
PULSE_SECONDS = 0.25
SILENCE_SECONDS = 10.0
"""With no pulse for this long, the tries are taken to have failed. A process may be paused or reconnecting."""


class Trier:
    """A process. All that it does under one token is one try, so only a crash or its death uses a try up."""

    def __init__(self) -> None:
        self.alone = asyncio.Lock()
        self.renew()

    def renew(self) -> None:
        self.token = secrets.token_hex(8)


@asynccontextmanager
async def counted_try(store: Store, name: str, entry: Entry, trier: Trier) -> AsyncIterator[None]:
    """Surrounds work on an entry that someone left uncommitted. Raises `Diverged` once the tries are used up.

    A process makes one such try at a time, so that an entry that kills it does not use up those of other streams.
    """
    async with trier.alone:
        if entry.body is None or await store.count_try(name, entry.cursor, trier.token) <= TRIES:
            pulsing = asyncio.create_task(_pulse(store, name, entry.cursor))
            try:
                yield
            except Exception as failure:
                if not isinstance(failure, Unavailable | Diverged):
                    trier.renew()
                raise
            finally:
                pulsing.cancel()
            return
    await _set_aside_unless_in_hand(store, name, entry.cursor)
    raise Diverged


async def _pulse(store: Store, name: str, cursor: Cursor) -> None:
    while True:
        with suppress(Unavailable):
            await store.count_pulses(name, cursor, 1)
        await asyncio.sleep(PULSE_SECONDS)


async def _set_aside_unless_in_hand(store: Store, name: str, cursor: Cursor) -> None:
    """A try is counted when it starts, so those that used them up may be live processes that are about to succeed.

    Silence is measured in looks that the store answered, since nobody can be heard while it is away.
    """
    heard, silence = None, 0.0
    while (pulses := await store.count_pulses(name, cursor, 0)) is not None:
        heard, silence = pulses, silence + PULSE_SECONDS if pulses == heard else 0.0
        if silence >= SILENCE_SECONDS:
            await store.set_aside(name, cursor)
            log.error("Entry %d of stream %r kept crashing the scorer, and is set aside.", cursor.position, name)
            return
        await asyncio.sleep(PULSE_SECONDS)
