"""One pipelined connection to one server, which fails fast from the first sign of trouble until a check passes."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

from hiredis import pack_command
from msgspec import Struct
from redis import exceptions

from aloof.model.errors import AloofError, Unavailable
from aloof.store.batching import Batcher, Call
from aloof.store.redis.address import Address
from aloof.store.redis.faults import explain
from aloof.store.redis.watchdog import Watchdog

Word = bytes | str | int
_pack: Callable[[tuple[Word, ...]], bytes] = pack_command  # type: ignore[assignment]

PATIENCE = 1.75
SLOWEST_BYTES_A_SECOND = 8 * 2**20
# Replies that are about the server and not the command. After a failover, only a new connection finds the primary.
OUTAGE_CODES = {"BUSY", "CLUSTERDOWN", "MASTERDOWN", "MISCONF", "NOREPLICAS", "READONLY"}


class Command(Struct):
    packed: bytes
    probe: bool
    """Part of a check: sent even while the link is down, and told when the fault is the operator's to mend."""
    asking: bool
    """Led by ASKING, which has a reply of its own."""


class Pipe:
    def __init__(self, address: Address, handled: tuple[type[Exception], ...] = ()) -> None:
        """Errors of the `handled` kinds reach the caller as redis-py raised them."""
        self.address, self._connection = address, address.connect()
        self._handled: tuple[type[Exception], ...] = (exceptions.NoScriptError, *handled)
        self._batcher = Batcher(self._serve)
        self.fault: AloofError | None = None
        """While set, all but probes are refused."""

    def send(self, words: tuple[Word, ...], probe: bool, asking: bool = False) -> asyncio.Future[Any]:
        refuse_during(self.fault, probe)
        packed = (_pack(("ASKING",)) if asking else b"") + pack_words(words)
        return self._batcher.submit(Command(packed, probe, asking), len(packed))

    def probe(self, *words: Word) -> asyncio.Future[Any]:
        return self.send(words, probe=True)

    async def close(self) -> None:
        await self._batcher.finish()
        await self._connection.disconnect(nowait=True)

    async def _serve(self, batch: list[Call[Command]]) -> None:
        unanswered = deque(batch)
        try:
            try:
                await self._exchange(unanswered)
            except exceptions.ConnectionError:
                # An idle connection may have been closed long ago. Every command is safe to repeat.
                await self._connection.disconnect(nowait=True)
                await self._exchange(unanswered)
        except (exceptions.RedisError, OSError) as error:
            await self._connection.disconnect(nowait=True)
            fault = self.fault = self._explain(error)
            for call in (*unanswered, *self._batcher.withdraw_waiting()):
                call.settle(_as_told_to(call.request, fault))

    async def _exchange(self, unanswered: deque[Call[Command]]) -> None:
        seconds = PATIENCE + sum(call.size for call in unanswered) / SLOWEST_BYTES_A_SECOND
        async with asyncio.timeout(None) as timeout:
            with closing(Watchdog(timeout, seconds)) as watchdog:
                await self._connection.send_packed_command(b"".join([call.request.packed for call in unanswered]))
                while unanswered:
                    reply = await self._read_reply(unanswered[0].request)
                    unanswered.popleft().settle(reply)
                    watchdog.note_progress()

    async def _read_reply(self, command: Command) -> object:
        if command.asking:
            with suppress(exceptions.ResponseError):  # The command is then redirected again.
                await self._connection.read_response()
        try:
            return await self._connection.read_response()
        except self._handled as error:
            return error
        except exceptions.ResponseError as error:
            if error.status_code in OUTAGE_CODES:
                raise
            return _as_told_to(command, self._explain(error))

    def _explain(self, error: Exception) -> AloofError:
        return explain(error, self.address, self._connection.password)


def pack_words(words: tuple[Word, ...]) -> bytes:
    """A script's keys are most of its words, and are the same in every call for a log."""
    if words[0] != "EVALSHA" or (fixed := 3 + int(words[2])) == len(words):
        return _pack(words)
    return b"".join((b"*%d\r\n" % len(words), _remembered(words[:fixed]), _without_count(words[fixed:])))


def _without_count(words: tuple[Word, ...]) -> bytes:
    return _pack(words).partition(b"\n")[2]


_remembered = lru_cache(maxsize=2048)(_without_count)


def refuse_during(fault: AloofError | None, probe: bool) -> None:
    if fault is not None and not probe:
        raise Unavailable(fault.cause, fault.remedy)


def _as_told_to(command: Command, fault: AloofError) -> AloofError:
    kind = type(fault) if command.probe else Unavailable
    return kind(fault.cause, fault.remedy)
