"""Liveness, readiness and metrics."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from aloof.api import openapi
from aloof.api.requests import runtime_of
from aloof.model.errors import Unavailable
from aloof.streams.gauges import entity_gauges

router = APIRouter(tags=["Service"])


@dataclass
class Standing:
    """What the server that runs the app knows, and the app does not."""

    is_draining: bool = False
    awaits_workers: bool = False
    totals: Callable[[], Awaitable[bytes]] | None = None
    """The metrics of all workers, if this is one."""

    @property
    def unready(self) -> bool:
        """Clients should keep no connection to this process meanwhile."""
        return self.is_draining or self.awaits_workers


@router.get("/healthz")
async def liveness() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@router.get("/readyz", responses=openapi.PROBLEMS)
async def readiness(request: Request) -> dict[str, str]:
    """The store can be reached, the engine is compiled, and the service has not been told to stop."""
    runtime, standing = runtime_of(request), request.app.state.standing
    if standing.is_draining:
        raise Unavailable("The service is stopping.", "Send requests to another replica.")
    await runtime.check_store()
    if not runtime.kernels_ready.is_set():
        raise Unavailable("The engine is compiling or loading.", "A first start takes a few minutes at most.")
    if standing.awaits_workers:
        raise Unavailable("The other workers are starting.", "That takes a few seconds.")
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """The service's metrics for Prometheus, and the gauges that the config file asks for."""
    runtime, totals = runtime_of(request), request.app.state.standing.totals
    own = await totals() if totals else generate_latest(runtime.telemetry.registry)
    gauges = await entity_gauges(runtime.config.gauges, runtime.spread)
    return Response(own + gauges, media_type=CONTENT_TYPE_PLAIN_0_0_4)
