"""Moves events from a partition's outbox to the public stream, exactly once.

The two lie in different slots, so it takes two steps: a parcel is published, and only then taken out of the outbox.
Beside the stream are the names of the partition's newest published parcels. So whoever comes after a process that died
between the steps skips them, as does whoever finds them in an outbox that a failover has taken back in time.

Those names are bounded, and a process may stall for any time. So publishing is also a compare-and-set on the last name,
and whoever fails it reads the outbox again. That is all it takes when a failover has taken the stream back instead.
"""

import asyncio

from aloof.store.base import INCIDENT_TYPES, Retention
from aloof.store.redis import scripts
from aloof.store.redis.keys import EVENT_KEYS, INCIDENT_KEYS, outbox_keys, published_key
from aloof.store.redis.link import Link, Word
from aloof.store.redis.pieces import PARCEL_BYTES, open_parcel


class Relay:
    def __init__(self, link: Link, partition: int, retention: Retention) -> None:
        self._link, self._partition, self._retention = link, partition, retention
        self._keys = outbox_keys(partition)
        self._turn = asyncio.Lock()
        self._runs_begun = self._last_run_done = 0

    async def flush(self) -> None:
        """Publish all that is in the outbox now. Callers that queue up together share one run."""
        begun_before = self._runs_begun
        async with self._turn:
            if self._last_run_done <= begun_before:
                self._runs_begun += 1
                await self._run()
                self._last_run_done = self._runs_begun

    async def _run(self) -> None:
        cursor, taken, waiting, parcels = await self._link.run(scripts.TAKE, self._keys, PARCEL_BYTES)
        goal = taken + waiting  # Other processes may keep the outbox from ever being empty.
        while parcels and taken < goal:
            unexpected = await self._publish(cursor, parcels)
            published = [name for name, _ in parcels] if unexpected is None else []
            cursor = published[-1] if published else unexpected
            _, taken, _, parcels = await self._link.run(scripts.TAKE, self._keys, PARCEL_BYTES, *published)

    async def _publish(self, cursor: bytes, parcels: list[tuple[bytes, bytes]]) -> bytes | None:
        words: list[Word] = [self._partition, cursor, self._retention.events]
        words += [INCIDENT_TYPES, self._retention.incident_events]
        for name, parcel in parcels:
            events = open_parcel(parcel)
            words += (name, len(events), *(word for event in events for word in event))
        keys = (*EVENT_KEYS, *INCIDENT_KEYS, published_key(self._partition))
        unexpected: bytes | None = await self._link.run(scripts.PUBLISH, keys, *words)
        return unexpected
