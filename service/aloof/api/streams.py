"""The routes under /v1/streams."""

from functools import cache
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from aloof.api import openapi
from aloof.api.requests import (
    STRICT,
    DateOrder,
    Decimal,
    Explain,
    Having,
    Json,
    StreamName,
    claim_of,
    labels_of,
    read_body,
    read_points,
    read_settings,
    runtime_of,
    time_of,
)
from aloof.diagnostics.report import Diagnostics
from aloof.engine.config import Config
from aloof.formats.table import ReadOptions
from aloof.model import limits, replies
from aloof.streams.reading import HistoryQuery
from aloof.streams.spread import points, reads, settings

router = APIRouter(prefix="/v1/streams", tags=["Streams"])
_options = cache(ReadOptions)


@router.post("/{name}/points", responses=openapi.replying(replies.Results), openapi_extra=openapi.KEYED_POINTS)
async def post_points(
    request: Request, name: StreamName, explain: Explain = False, date_order: DateOrder = None, decimal: Decimal = None
) -> Response:
    """Score each point against the window as it stood before that point, then learn it. Creates a new stream."""
    body, options = await read_body(request), _options(date_order, decimal)
    table = await read_points(request, body, options)
    claim = await claim_of(request, body, options, "points")
    return Json(await points.ingest(runtime_of(request).spread, name, table, claim, explain))


@router.post("/{name}/backfill", responses=openapi.replying(replies.Backfilled), openapi_extra=openapi.KEYED_POINTS)
async def backfill_points(
    request: Request, name: StreamName, date_order: DateOrder = None, decimal: Decimal = None
) -> Response:
    """Load history, so that a stream is warm at once. It opens no incident and publishes no event."""
    body, options = await read_body(request), _options(date_order, decimal)
    table, claim = await read_points(request, body, options), await claim_of(request, body, options, "backfill")
    return Json(await points.ingest(runtime_of(request).spread, name, table, claim, explain=False, backfill=True))


@router.post("/{name}/score", responses=openapi.replying(replies.Results), openapi_extra=openapi.POINTS)
async def score_points(
    request: Request, name: StreamName, explain: Explain = False, date_order: DateOrder = None, decimal: Decimal = None
) -> Response:
    """Give each point the verdict that it would get if it came next. Nothing is learnt, stored or published."""
    table = await read_points(request, await read_body(request), _options(date_order, decimal))
    return Json(await points.score(runtime_of(request).spread, name, table, explain))


@router.put(
    "/{name}",
    responses=openapi.replying(replies.StreamInfo, 200, 201),
    openapi_extra=openapi.CONFIG,
    dependencies=STRICT,
)
async def create_stream(request: Request, name: StreamName) -> Response:
    """Create a stream. The same config again changes nothing; another gets 409 once the stream has points."""
    stream, created = await settings.create(runtime_of(request).spread, name, Config.read(await read_settings(request)))
    return Json(stream, 201 if created else 200)


@router.patch(
    "/{name}", responses=openapi.replying(replies.StreamInfo), openapi_extra=openapi.CONFIG_PATCH, dependencies=STRICT
)
async def change_stream(request: Request, name: StreamName) -> Response:
    """Change part of the config with a JSON merge patch, and keep the windows. `null` restores a default."""
    return Json(await settings.change(runtime_of(request).spread, name, await read_settings(request)))


@router.get("", responses=openapi.replying(replies.StreamList), dependencies=STRICT)
async def list_streams(request: Request) -> Response:
    """List the streams."""
    return Json(await settings.list_all(runtime_of(request).spread))


@router.get("/{name}", responses=openapi.replying(replies.StreamInfo), dependencies=STRICT)
async def show_stream(request: Request, name: StreamName) -> Response:
    """Show a stream's full config, its fields with their roles, and how far it has warmed up."""
    return Json(await settings.show(runtime_of(request).spread, name))


@router.get("/{name}/ranking", responses=openapi.replying(replies.Ranked), dependencies=STRICT)
async def rank_window(
    request: Request, name: StreamName, limit: Annotated[int, Query(ge=1)] = 100, having: Having = None
) -> Response:
    """Score the window's members against each other, strangest first."""
    return Json(
        await reads.ranking(runtime_of(request).spread, name, labels_of(having), min(limit, limits.WINDOW_SIZE))
    )


@router.get("/{name}/diagnostics", responses=openapi.replying(Diagnostics), dependencies=STRICT)
async def diagnose_window(request: Request, name: StreamName, having: Having = None) -> Response:
    """Describe a window's data, and advise on the config. Of several entities, the fullest window is taken."""
    return Json(await reads.diagnostics(runtime_of(request).spread, name, labels_of(having)))


@router.get("/{name}/history", responses=openapi.replying(replies.History), dependencies=STRICT)
async def read_history(
    request: Request,
    name: StreamName,
    earliest: Annotated[str | None, Query(alias="from", description="The earliest time, included.")] = None,
    latest: Annotated[str | None, Query(alias="to", description="The latest time, included.")] = None,
    having: Having = None,
    after: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}\.[0-9]{1,18}$", description="A page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1)] = 20_000,
) -> Response:
    """Read points with their verdicts and expected ranges. The config's `history.size` says how many are kept."""
    entity, seq = map(int, after.split(".")) if after else (0, -1)
    times = time_of("from", earliest, -(2**62)), time_of("to", latest, 2**62)
    query = HistoryQuery(*times, (entity, seq), min(limit, limits.HISTORY_PAGE))
    return Json(await reads.history(runtime_of(request).spread, name, labels_of(having), query))


@router.delete("/{name}", status_code=204, responses=openapi.PROBLEMS, dependencies=STRICT)
async def delete_stream(request: Request, name: StreamName) -> None:
    """Delete a stream with its windows and history. Its events stay."""
    await settings.delete(runtime_of(request).spread, name)
