"""Puts the service together, and serves it."""

import asyncio
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress

import uvicorn
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from aloof import __version__
from aloof.api import controls, entities, events, health, incidents, intake, pictures, streams
from aloof.api.errors import answer_errors_as_problems
from aloof.api.guards import add_guards
from aloof.api.openapi import add_schemas
from aloof.api.page import add_dashboard
from aloof.engine.jit import CACHE_FOLDER
from aloof.model.errors import Unavailable
from aloof.notify.links import own_url
from aloof.settings import Settings
from aloof.streams.runtime import Runtime

Companion = Callable[[FastAPI, str], Coroutine[None, None, None]]
"""Runs while the service listens, given the app and its URL. If it ends, so does the service."""


def create_app(settings: Settings) -> FastAPI:
    runtime = Runtime(settings)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        await runtime.start()
        yield
        await runtime.stop()

    summary = "Post points, and get a verdict on each in the reply."
    app = FastAPIOffline(title="aloof", summary=summary, version=__version__, lifespan=lifespan, redoc_url=None)
    app.state.runtime = runtime
    for routes in (streams, entities, incidents, pictures, intake, controls, events, health):
        app.include_router(routes.router)
    add_dashboard(app)
    add_guards(app, settings)
    app.add_middleware(health.MeasureRequests, telemetry=runtime.telemetry)
    answer_errors_as_problems(app)
    add_schemas(app)
    return app


class _Server(uvicorn.Server):
    """Runs the app's life itself, so that an unfit store is an error for the command to word."""

    def __init__(self, app: FastAPI, host: str, port: int, companion: Companion | None) -> None:
        self._app, self._companion = app, companion
        self._beside: asyncio.Task[None] | None = None
        self._runtime: Runtime = app.state.runtime
        self._runtime.own_url = own_url(host, port)
        config = uvicorn.Config(
            app, host, port, lifespan="off", access_log=False, log_config=None, ws="none", timeout_graceful_shutdown=25
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._runtime.start()
        try:
            await super().startup(sockets)
        except SystemExit:  # Uvicorn has logged the reason.
            await self._runtime.stop()
            raise Unavailable(
                f"Cannot listen on {self.config.host} port {self.config.port}.",
                "Stop what is using it, or choose another with --host and --port.",
            ) from None
        port = self.servers[0].sockets[0].getsockname()[1]  # Port 0 has become a real one.
        self._runtime.own_url = own_url(self.config.host, port)
        if self._companion:
            self._beside = asyncio.create_task(self._companion(self._app, self._runtime.own_url))
            self._beside.add_done_callback(lambda _: setattr(self, "should_exit", True))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.stopping = True  # Ends the event streams, which would otherwise be waited for.
        if self._beside:
            self._beside.cancel()
        await super().shutdown(sockets)
        await self._runtime.stop()
        if self._beside:
            with suppress(asyncio.CancelledError):
                await self._beside


def serve(settings: Settings, host: str, port: int, companion: Companion | None = None) -> None:
    app = create_app(settings)
    threading.Thread(target=_compile_the_rest, daemon=True).start()
    _Server(app, host, port, companion).run()


def _compile_the_rest() -> None:
    """Once for each cache, in a process of its own so that requests are not slowed. Any detector can do without."""
    with suppress(OSError):
        (CACHE_FOLDER / "catalogue").touch(exist_ok=False)
        command = ["nice", sys.executable, "-c", "from aloof.engine.warm_up import load_catalogue; load_catalogue()"]
        subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False
        )
