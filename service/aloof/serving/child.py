"""One worker process, as the supervisor sees it."""

import asyncio
import os
import pickle
import socket
import sys
from contextlib import suppress
from typing import Self

from aloof.serving.channel import Brief, Channel, Kind
from aloof.settings import Settings


class Child:
    def __init__(self, process: asyncio.subprocess.Process, channel: Channel, connections: socket.socket) -> None:
        self.process, self.channel, self._connections = process, channel, connections
        self.is_serving = self.is_ready = False
        self.has_reported = asyncio.Event()
        self.has_reported.set()

    @classmethod
    async def spawn(cls, settings: Settings, url: str, number: int) -> Self:
        (messages, its_messages), (connections, its_connections) = socket.socketpair(), socket.socketpair()
        connections.setblocking(False)
        with its_messages, its_connections:
            ends = its_messages.fileno(), its_connections.fileno()
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-m", "aloof.serving", stdin=asyncio.subprocess.PIPE, pass_fds=ends
            )
        assert process.stdin
        process.stdin.write(pickle.dumps(Brief(settings, url, number, *ends)))
        return cls(process, await Channel.over(messages), connections)

    def take(self, connection: socket.socket) -> bool:
        """False if it has stopped, or is far behind with those that it was given."""
        try:
            socket.send_fds(self._connections, [b"."], [connection.fileno()])
        except OSError:
            return False
        return True

    def ask_for_metrics(self) -> None:
        if self.is_serving and self.has_reported.is_set():
            self.has_reported.clear()
            self.channel.send(Kind.REPORT)

    def signal(self, number: int) -> None:
        # Not `send_signal`, which may reap the process behind the event loop's back.
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, number)

    async def end(self) -> int:
        """Waits for its exit status."""
        self.is_serving = self.is_ready = False
        self.has_reported.set()
        self._connections.close()
        await self.channel.close()
        return await self.process.wait()
