"""The way to Redis, whatever its topology: each command goes to the primary that holds its key."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from typing import Any

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from aloof.model.errors import AloofError
from aloof.store.redis.address import Address
from aloof.store.redis.pipe import Pipe, Word, refuse_during
from aloof.store.redis.scripts import Script
from aloof.store.rules import not_open

__all__ = ["Link", "StandaloneLink", "Word"]


class Link(ABC):
    def __init__(self, address: Address) -> None:
        self._address = address
        self.fault: AloofError | None = not_open(address.description)
        """While set, all but probes are refused."""

    def call(self, *words: Word, probe: bool = False) -> Awaitable[Any]:
        """Any command whose second word is its key or its sharded channel."""
        refuse_during(self.fault, probe)
        return self._send(words, probe)

    async def run(self, script: Script, keys: Sequence[Word], *arguments: Word, probe: bool = False) -> Any:
        refuse_during(self.fault, probe)
        try:
            return await self._send(("EVALSHA", script.digest, len(keys), *keys, *arguments), probe)
        except exceptions.NoScriptError:
            return await self.call("EVAL", script.source, len(keys), *keys, *arguments, probe=probe)

    async def dedicated(self, key: str) -> AbstractConnection:
        """A new connection, not yet connected, to the primary that holds this key. It is the caller's to close."""
        return self._holder(key).address.connect()

    async def close(self) -> None:
        self.fault = not_open(self._address.description)
        for pipe in self._pipes():
            await pipe.close()

    @abstractmethod
    async def find_primaries(self) -> list[Pipe]:
        """Learn where they are now, and send commands there from now on."""

    def _send(self, words: tuple[Word, ...], probe: bool) -> Awaitable[Any]:
        return self._holder("").send(words, probe)

    @abstractmethod
    def _holder(self, key: Word) -> Pipe: ...

    @abstractmethod
    def _pipes(self) -> list[Pipe]: ...


class StandaloneLink(Link):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._pipe = Pipe(address)

    async def find_primaries(self) -> list[Pipe]:
        return [self._pipe]

    def _holder(self, key: Word) -> Pipe:
        return self._pipe

    def _pipes(self) -> list[Pipe]:
        return [self._pipe]
