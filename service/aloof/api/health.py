"""Liveness, readiness and metrics."""

from time import perf_counter

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aloof.api import openapi
from aloof.api.requests import runtime_of
from aloof.model.errors import Unavailable
from aloof.streams.gauges import entity_gauges
from aloof.telemetry import Telemetry

router = APIRouter(tags=["Service"])


@router.get("/healthz")
async def liveness() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@router.get("/readyz", responses=openapi.PROBLEMS)
async def readiness(request: Request) -> dict[str, str]:
    """The store can be reached, and the engine is compiled."""
    runtime = runtime_of(request)
    await runtime.check_store()
    if not runtime.kernels_ready.is_set():
        raise Unavailable("The engine is compiling or loading.", "A first start takes about a minute.")
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """The service's metrics for Prometheus, and the gauges that the config file asks for."""
    runtime = runtime_of(request)
    gauges = await entity_gauges(runtime.config.gauges, runtime.spread)
    return Response(generate_latest(runtime.telemetry.registry) + gauges, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class MeasureRequests:
    """Times each request up to the start of its reply, and counts refusals."""

    def __init__(self, app: ASGIApp, telemetry: Telemetry) -> None:
        self._app, self._telemetry = app, telemetry

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = perf_counter()

        async def measured(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._record(scope, message["status"], perf_counter() - started)
            await send(message)

        try:
            await self._app(scope, receive, measured)
        except Exception:
            self._record(scope, 500, perf_counter() - started)
            raise

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope.get("route")
        # A path or method of the client's own would make a series of its own.
        known = scope["method"] in getattr(route, "methods", ())
        labels = (scope["method"], scope["route"].path) if known else ("other", "other")
        self._telemetry.request_seconds.labels(*labels).observe(seconds)
        if status >= 400 and labels[1] != "/readyz":
            self._telemetry.refusals.labels(status).inc()
