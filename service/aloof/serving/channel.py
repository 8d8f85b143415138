"""Messages between the supervisor and one worker, over a pair of sockets that nobody else holds."""

import asyncio
import pickle
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple, Self

from aloof.settings import Settings


class Brief(NamedTuple):
    """What a worker reads from its standard input, which then stays open for as long as the supervisor lives."""

    settings: Settings
    url: str
    number: int
    messages: int
    connections: int
    """This and `messages` are file descriptors."""


class Kind(Enum):
    # From the supervisor.
    START = auto()
    ALL_READY = auto()
    REPORT = auto()
    TOTALS = auto()
    # From a worker.
    FAILED = auto()
    SERVING = auto()
    READY = auto()
    METRICS = auto()
    SCRAPE = auto()


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end))

    def send(self, kind: Kind, content: object = None) -> None:
        if not self._writer.is_closing():
            message = pickle.dumps((kind, content))
            self._writer.write(len(message).to_bytes(4) + message)

    async def __aiter__(self) -> AsyncIterator[tuple[Kind, Any]]:
        """Until the other end closes."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                yield pickle.loads(await self._reader.readexactly(int.from_bytes(await self._reader.readexactly(4))))

    async def close(self) -> None:
        self._writer.close()
        with suppress(ConnectionError):
            await self._writer.wait_closed()
