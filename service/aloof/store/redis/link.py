"""One pipelined connection to Redis, which fails fast from the first sign of trouble until a check passes."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from aloof.model.errors import AloofError, Unavailable, UnfitStore
from aloof.store.batching import Batcher, Call
from aloof.store.redis.address import Address
from aloof.store.redis.scripts import Script
from aloof.store.redis.watchdog import Watchdog
from aloof.store.rules import not_open

Word = bytes | str | int

PATIENCE = 1.75
SLOWEST_BYTES_A_SECOND = 8 * 2**20
# Replies that are about the server and not the command. After a failover, only a new connection finds the primary.
OUTAGE_CODES = {"BUSY", "MASTERDOWN", "MISCONF", "NOREPLICAS", "READONLY"}


class Command(NamedTuple):
    packed: list[bytes]
    probe: bool
    """Part of a check: sent even while the link is down, and told when the fault is the operator's to mend."""


class Link:
    def __init__(self, address: Address) -> None:
        self._address, self._connection = address, address.connection
        self._batcher = Batcher(self._serve)
        self.fault: AloofError | None = not_open(address.description)
        """While set, all but probes are refused."""

    async def call(self, *words: Word, probe: bool = False) -> Any:
        if self.fault is not None and not probe:
            raise Unavailable(self.fault.cause, self.fault.remedy)
        packed = self._connection.pack_command(*words)
        return await self._batcher.submit(Command(packed, probe), sum(map(len, packed)))

    async def run(self, script: Script, keys: Sequence[Word], *arguments: Word, probe: bool = False) -> Any:
        try:
            return await self.call("EVALSHA", script.digest, len(keys), *keys, *arguments, probe=probe)
        except exceptions.NoScriptError:
            return await self.call("EVAL", script.source, len(keys), *keys, *arguments, probe=probe)

    async def dedicated(self, key: str) -> AbstractConnection:
        """A new connection, not yet connected, to the primary that holds this key. It is the caller's to close."""
        return self._address.connect()

    async def close(self) -> None:
        self.fault = not_open(self._address.description)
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
                await self._connection.send_packed_command(
                    b"".join(part for call in unanswered for part in call.request.packed)
                )
                while unanswered:
                    reply = await self._read_reply(unanswered[0].request)
                    unanswered.popleft().settle(reply)
                    watchdog.note_progress()

    async def _read_reply(self, command: Command) -> object:
        try:
            return await self._connection.read_response()
        except exceptions.NoScriptError as error:
            return error
        except exceptions.ResponseError as error:
            if error.status_code in OUTAGE_CODES:
                raise
            return _as_told_to(command, self._explain(error))

    def _explain(self, error: Exception) -> AloofError:
        server = f"Redis at {self._address.description}"
        detail = self._address.conceal(str(error)).rstrip(". ")
        match error:
            case exceptions.AuthenticationError():
                return UnfitStore(
                    f"{server} refused the user name or password.",
                    "Give the right ones in the store's URL, as redis://USER:PASSWORD@HOST:PORT/DB.",
                )
            case exceptions.NoPermissionError():
                return UnfitStore(f"{server} denied a command: {detail}.", "Grant the user ~aloof:* +@all -@admin.")
            case exceptions.ResponseError() if "DB index" in detail:
                return UnfitStore(f"{server} has no such database.", "End the store's URL with /0.")
            case exceptions.OutOfMemoryError():
                return Unavailable(f"{server} is full.", "Raise its maxmemory, or delete streams.")
            case TimeoutError():
                return Unavailable(f"{server} does not answer.", "Try again shortly.")
            case _:
                return Unavailable(f"{server} is unavailable: {detail}.", "Try again shortly.")


def _as_told_to(command: Command, fault: AloofError) -> AloofError:
    kind = type(fault) if command.probe else Unavailable
    return kind(fault.cause, fault.remedy)
