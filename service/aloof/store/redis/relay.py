"""Moves events from a partition's outbox to the public stream, exactly once.

The two lie in different slots, so it takes two steps. Publishing is a compare-and-set on the name of the partition's
last published parcel, kept beside the stream; only then is the parcel taken out of the outbox. Whoever comes after a
process that died between the steps fails the comparison, learns the name, and finishes the second step.
"""

import asyncio

from aloof.store.base import INCIDENT_TYPES, Retention
from aloof.store.redis import scripts
from aloof.store.redis.keys import EVENT_KEYS, INCIDENT_KEYS, outbox_keys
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
        published, taken, waiting, parcels = await self._link.run(scripts.TAKE, self._keys, PARCEL_BYTES)
        goal = taken + waiting  # Other processes may keep the outbox from ever being empty.
        while parcels and taken < goal:
            published = await self._publish(published, parcels)
            _, taken, _, parcels = await self._link.run(scripts.TAKE, self._keys, PARCEL_BYTES, published)

    async def _publish(self, previous: bytes, parcels: list[tuple[bytes, bytes]]) -> bytes:
        words: list[Word] = [self._partition, previous, parcels[-1][0], self._retention.events]
        words += [INCIDENT_TYPES, self._retention.incident_events]
        words += (word for _, parcel in parcels for event in open_parcel(parcel) for word in event)
        published: bytes = await self._link.run(scripts.PUBLISH, EVENT_KEYS + INCIDENT_KEYS, *words)
        return published
