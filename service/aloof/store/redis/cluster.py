"""A link to a Redis Cluster: one pipe for each primary, and a map of who holds each slot."""

import asyncio
from collections.abc import Sequence
from typing import Any

from redis.cluster import parse_cluster_slots
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, MovedError, TryAgainError

from aloof.model.errors import AloofError, Unavailable, UnfitStore
from aloof.store.batching import together
from aloof.store.redis.address import Address, Place
from aloof.store.redis.link import Link
from aloof.store.redis.pipe import Pipe, Word, refuse_during
from aloof.store.redis.scripts import Script

Ranges = dict[tuple[int, int], dict[str, Any]]

# Before each further try at a slot that is on the move: about 5 seconds in all.
PAUSES = (0, 0, 0.005, 0.01, 0.02, 0.05, *[0.1] * 50)


class ClusterLink(Link):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._open: dict[Place, Pipe] = {}
        self._holders = [address.seeds[0]] * REDIS_CLUSTER_HASH_SLOTS
        self._informants = list(address.seeds)

    async def run(self, script: Script, keys: Sequence[Word], *arguments: Word, probe: bool = False) -> Any:
        """While a slot moves, Redis stops a script halfway if it empties a key and then uses it, and undoes nothing.

        Naming a key that never exists makes Redis hold the whole script back until the slot has moved.
        """
        if len(keys) > 1:
            keys = (*keys, _encoded(keys[0]).partition(b"}")[0] + b"}:absent")
        return await super().run(script, keys, *arguments, probe=probe)

    async def find_primaries(self) -> list[Pipe]:
        primaries = await self._adopt(*await self._ask_around())
        await together(map(_require_up, primaries))
        return primaries

    async def _ask_around(self) -> tuple[Ranges, Place]:
        faults: list[AloofError] = []
        for place in self._informants:
            try:
                await _require_up(self._pipe(place))
                reply = await self._pipe(place).probe("CLUSTER", "SLOTS")
            except AloofError as fault:
                faults.append(fault)
            else:
                return parse_cluster_slots(reply, current_host=place.host), place
        raise max(faults, key=lambda fault: isinstance(fault, UnfitStore))

    async def _adopt(self, ranges: Ranges, informant: Place) -> list[Pipe]:
        primaries: dict[Place, None] = {}
        for (first, last), nodes in ranges.items():
            primaries[place := Place(*nodes["primary"])] = None
            self._holders[first : last + 1] = [place] * (last + 1 - first)
        replicas = [Place(*replica) for nodes in ranges.values() for replica in nodes["replicas"]]
        self._informants = list(dict.fromkeys([informant, *primaries, *replicas, *self._address.seeds]))
        for pipe in [self._open.pop(place) for place in self._open.keys() - {informant, *primaries}]:
            await pipe.close()
        return [self._pipe(place) for place in primaries]

    async def _send(self, words: tuple[Word, ...], probe: bool) -> Any:
        at = 3 if words[0] in ("EVALSHA", "EVAL") else 1
        slot = key_slot(_encoded(words[at])) if at < len(words) else 0
        importer: Place | None = None
        for pause in PAUSES:
            place = importer or self._holders[slot]
            try:
                return await self._pipe(place).send(words, probe, asking=importer is not None)
            except MovedError as moved:
                importer, self._holders[slot] = None, Place(moved.host or place.host, moved.port)
            except AskError as ask:
                importer = Place(ask.host or place.host, ask.port)
            except TryAgainError:
                importer = None
            await asyncio.sleep(pause)
            refuse_during(self.fault, probe)
        raise Unavailable(
            f"Redis at {self._address.description} is still moving slot {slot} to another node.",
            "Try again shortly. If the resharding was interrupted, finish it with `redis-cli --cluster fix`.",
        )

    def _pipe(self, place: Place) -> Pipe:
        if place not in self._open:
            self._open[place] = Pipe(self._address.node(place), (AskError, TryAgainError))
        return self._open[place]

    def _holder(self, key: Word) -> Pipe:
        return self._pipe(self._holders[key_slot(_encoded(key))])

    def _pipes(self) -> list[Pipe]:
        return list(self._open.values())


async def _require_up(node: Pipe) -> None:
    """A node that is cut off from the majority has an old map, but knows that it is cut off."""
    if b"cluster_state:ok" not in await node.probe("CLUSTER", "INFO"):
        raise Unavailable(f"Redis at {node.address.description} says that the cluster is down.", "Try again shortly.")


def _encoded(word: Word) -> bytes:
    return word if isinstance(word, bytes) else str(word).encode()
