"""Puts the service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from aloof import __version__
from aloof.api import controls, entities, events, health, incidents, intake, pictures, streams
from aloof.api.errors import answer_errors_as_problems
from aloof.api.guards.gate import Gate
from aloof.api.observing import ObserveRequests
from aloof.api.openapi import add_schemas
from aloof.api.page import add_dashboard
from aloof.api.shortcut import Shortcut
from aloof.settings import Settings
from aloof.streams.runtime import Runtime


def create_app(settings: Settings) -> FastAPI:
    runtime = Runtime(settings)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        await runtime.start()
        yield
        await runtime.stop()

    summary = "Post points, and get a verdict on each in the reply."
    unwanted = {"tracing": False, "metrics": False, "logs": False}  # Or each request looks for OpenTelemetry.
    app = FastAPIOffline(
        title="aloof", summary=summary, version=__version__, lifespan=lifespan, redoc_url=None, telemetry=unwanted
    )
    app.state.runtime = runtime
    app.state.standing = standing = health.Standing()
    for routes in (streams, entities, incidents, pictures, intake, controls, events, health):
        app.include_router(routes.router)
    add_dashboard(app)
    answer_errors_as_problems(app)
    add_schemas(app)
    # `add_middleware` would put these inside FastAPI's own layers.
    gate = Gate(Shortcut(app), settings)
    app.middleware_stack = ObserveRequests(gate, runtime.telemetry, standing, settings.log_requests)
    return app
