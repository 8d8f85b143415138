"""A server that gets its connections from the supervisor, and shares its metrics through it."""

import asyncio
import signal
import socket
from collections import deque
from contextlib import suppress
from types import FrameType

from aloof.model.errors import AloofError
from aloof.serving.channel import Brief, Channel, Kind
from aloof.serving.server import Server


async def work(brief: Brief) -> None:
    channel = await Channel.over(socket.socket(fileno=brief.messages))
    try:
        await Worker(brief, channel).serve([])
    except AloofError as error:
        channel.send(Kind.FAILED, error)
    await channel.close()


class Worker(Server):
    def __init__(self, brief: Brief, channel: Channel) -> None:
        super().__init__(brief.settings, brief.url)
        self._channel, self._connections = channel, socket.socket(fileno=brief.connections)
        self._connections.setblocking(False)
        self._may_start = asyncio.Event()
        self._is_announced = False
        self._scrapes: deque[asyncio.Future[bytes]] = deque()
        self._adoptions: set[asyncio.Task[None]] = set()
        self.standing.awaits_workers, self.standing.totals = True, self._ask_for_totals

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        self._obeying = asyncio.create_task(self._obey())
        await self._may_start.wait()
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, self.handle_exit)  # Uvicorn raises the signal again once it has finished.
        await super().serve(sockets)
        self._report()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        asyncio.get_running_loop().add_reader(self._connections, self._take_connections)
        self._channel.send(Kind.SERVING)

    async def on_tick(self, counter: int) -> bool:
        if not self._is_announced and self.runtime.kernels_ready.is_set():
            self._is_announced = True
            self._channel.send(Kind.READY)
        return await super().on_tick(counter)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        self.force_exit = False  # One Ctrl-C comes twice: from the terminal, and from the supervisor.

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().remove_reader(self._connections)
        self._connections.close()
        for adoption in self._adoptions:
            adoption.cancel()
        await super().shutdown(sockets)

    async def _obey(self) -> None:
        async for kind, content in self._channel:
            match kind:
                case Kind.START:
                    self._may_start.set()
                case Kind.ALL_READY:
                    self.standing.awaits_workers = False
                case Kind.REPORT:
                    self._report()
                case Kind.TOTALS:
                    if not (scrape := self._scrapes.popleft()).done():
                        scrape.set_result(content)

    def _report(self) -> None:
        self._channel.send(Kind.METRICS, list(self.runtime.telemetry.registry.collect()))

    async def _ask_for_totals(self) -> bytes:
        scrape: asyncio.Future[bytes] = asyncio.Future()
        self._scrapes.append(scrape)
        self._channel.send(Kind.SCRAPE)
        return await scrape

    def _take_connections(self) -> None:
        with suppress(BlockingIOError):
            while (received := socket.recv_fds(self._connections, 1, 1))[0]:
                for descriptor in received[1]:  # There is none if this process has too many open files.
                    adoption = asyncio.create_task(self._adopt(socket.socket(fileno=descriptor)))
                    self._adoptions.add(adoption)
                    adoption.add_done_callback(self._adoptions.discard)

    async def _adopt(self, connection: socket.socket) -> None:
        def protocol() -> asyncio.Protocol:
            return self.config.http_protocol_class(  # type: ignore[call-arg]
                config=self.config, server_state=self.server_state, app_state={}
            )

        connection.set_inheritable(False)
        with suppress(OSError):  # The client has gone, or does not speak TLS.
            await asyncio.get_running_loop().connect_accepted_socket(protocol, connection, ssl=self.config.ssl)
