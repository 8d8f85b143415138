"""One process that serves: it starts, drains and stops."""

import asyncio
import gc
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from time import monotonic
from types import FrameType
from typing import Any

import uvicorn
from fastapi import FastAPI

from aloof.api.health import Standing
from aloof.app import create_app
from aloof.engine.jit import CACHE_FOLDER
from aloof.logs import log
from aloof.serving.listening import BACKLOG, listen
from aloof.settings import Settings
from aloof.streams.heap import share_one_heap
from aloof.streams.runtime import Runtime

Companion = Callable[[FastAPI, str], Coroutine[None, None, None]]
"""Runs while the service listens, given the app and its URL. If it ends, so does the service."""

KEEP_ALIVE_SECONDS = 75
"""A balancer has to give up an idle connection first, or it may send on one that is closing. Most wait 60 s."""
GRACE_SECONDS = 25
YOUNG_OBJECTS = 5_000
"""Between collections. More than the requests in hand hold, and few enough for a pause of about a millisecond."""
SWITCH_SECONDS = 0.0001
"""How long the event loop waits for a thread that is running Python. It does so many times in one request."""
UVICORN_SETTINGS: dict[str, Any] = {
    "lifespan": "off",
    "access_log": False,
    "log_config": None,
    "ws": "none",
    "backlog": BACKLOG,
    "timeout_keep_alive": KEEP_ALIVE_SECONDS,
    "timeout_graceful_shutdown": GRACE_SECONDS,
}


class Server(uvicorn.Server):
    """Runs the app's life itself, so that an unfit store is an error for the command to word."""

    def __init__(self, settings: Settings, url: str, companion: Companion | None = None) -> None:
        self._app, self._companion = create_app(settings), companion
        self._beside: asyncio.Task[None] | None = None
        self._drain_seconds, self._drained_at = settings.drain_seconds, 0.0
        self.standing: Standing = self._app.state.standing
        self.runtime: Runtime = self._app.state.runtime
        self.runtime.own_url = url
        tls: dict[str, Any] = {"ssl_certfile": settings.tls_cert, "ssl_keyfile": settings.tls_key}
        assert self._app.middleware_stack  # Calling the app itself would only add two layers that do nothing here.
        super().__init__(uvicorn.Config(self._app.middleware_stack, **UVICORN_SETTINGS, **tls))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        _tune_interpreter()
        await self.runtime.start()
        threading.Thread(target=_compile_the_rest, daemon=True).start()
        await super().startup(sockets)
        if sockets:
            log.info("Listening on %s", self.runtime.own_url)
        if self._companion:
            self._beside = asyncio.create_task(self._companion(self._app, self.runtime.own_url))
            self._beside.add_done_callback(lambda _: setattr(self, "should_exit", True))

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGINT:
            self._drained_at = 0.0
        elif not self.should_exit:
            self._drained_at = monotonic() + self._drain_seconds
        self.standing.is_draining = True
        super().handle_exit(sig, frame)

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) and monotonic() >= self._drained_at

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.runtime.stopping = True  # Ends the event streams, which would otherwise be waited for.
        if self._beside:
            self._beside.cancel()
        await super().shutdown(sockets)
        await self.runtime.stop()
        if self._beside:
            with suppress(asyncio.CancelledError):
                await self._beside
        log.info("Stopped.")


def serve(settings: Settings, host: str, port: int, companion: Companion | None = None) -> None:
    listener, url = listen(settings, host, port)
    with listener:
        Server(settings, url, companion).run([listener])


def _tune_interpreter() -> None:
    # What is loaded by now stays, so the collector need never walk it. Requests leave it next to nothing to find.
    gc.freeze()
    share_one_heap()
    gc.set_threshold(YOUNG_OBJECTS)
    sys.setswitchinterval(SWITCH_SECONDS)


def _compile_the_rest() -> None:
    """Once for each cache, in a process of its own so that requests are not slowed. Any detector can do without."""
    with suppress(OSError):
        (CACHE_FOLDER / "catalogue").touch(exist_ok=False)
        command = ["nice", sys.executable, "-c", "from aloof.engine.warm_up import load_catalogue; load_catalogue()"]
        subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False
        )
