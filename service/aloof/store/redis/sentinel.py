"""A link to whichever server the sentinels name as the primary."""

import asyncio
from time import monotonic

from aloof.model.errors import AloofError, UnfitStore
from aloof.store.redis.address import Address, Place
from aloof.store.redis.link import Link
from aloof.store.redis.pipe import Pipe, Word
from aloof.store.rules import not_open

SETTLING_SECONDS = 10.0
"""After a failover, a lower epoch is from a sentinel that has yet to hear of it. Later, it is from a new setup."""


class SentinelLink(Link):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._sentinels = [Pipe(address.sentinel(place)) for place in address.seeds]
        self._primary: dict[Place, Pipe] = {}  # Empty until a sentinel has answered.
        self._epoch, self._settled_at = 0, 0.0

    async def find_primaries(self) -> list[Pipe]:
        """Asked at every check, since a deposed primary takes writes for seconds before it is told."""
        try:
            epoch, place = await self._poll()
        except AloofError:
            if not self._primary:  # Otherwise the known one serves on, for as long as it passes its checks.
                raise
        else:
            if place not in self._primary and (epoch >= self._epoch or monotonic() >= self._settled_at):
                self._epoch, self._settled_at = epoch, monotonic() + SETTLING_SECONDS
                deposed, self._primary = self._primary, {place: Pipe(self._address.node(place))}
                for pipe in deposed.values():
                    await pipe.close()
        return [self._holder("")]

    async def _poll(self) -> tuple[int, Place]:
        """The newest view among a majority, so that a sentinel that is cut off or hung neither misleads nor delays."""
        views: list[tuple[int, Place]] = []
        faults: list[AloofError] = []
        asking = [asyncio.create_task(self._ask(sentinel)) for sentinel in self._sentinels]
        try:
            for answer in asyncio.as_completed(asking):
                if isinstance(view := await answer, AloofError):
                    faults.append(view)
                    continue
                views.append(view)
                if 2 * len(views) > len(asking):
                    break
        finally:
            for task in asking:
                task.cancel()
        if not views:
            raise max(faults, key=lambda fault: (isinstance(fault, UnfitStore), fault.cause))
        return max(views, key=lambda view: (view[0], view[1] in self._primary))

    async def _ask(self, sentinel: Pipe) -> tuple[int, Place] | AloofError:
        try:
            words = await sentinel.probe("SENTINEL", "MASTER", self._address.master)
            # The address in that reply is the old one until the very end of a failover.
            host, port = await sentinel.probe("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._address.master)
        except AloofError as fault:
            return fault
        return int(words[words.index(b"config-epoch") + 1]), Place(host.decode(), int(port))

    def _holder(self, key: Word) -> Pipe:
        for pipe in self._primary.values():
            return pipe
        raise not_open(self._address.description)

    def _pipes(self) -> list[Pipe]:
        return [*self._primary.values(), *self._sentinels]
