"""The routes that give what a page draws."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from aloof.api import openapi
from aloof.api.requests import (
    STRICT,
    DateOrder,
    Decimal,
    Having,
    Json,
    StreamName,
    labels_of,
    read_body,
    read_points,
    runtime_of,
    settings_of,
)
from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.formats.batches import to_batch
from aloof.formats.table import ReadOptions
from aloof.model import limits
from aloof.pictures.analysis import Analysis, analyse
from aloof.pictures.chart import MOST_FEATURES, Chart, ChartQuery
from aloof.pictures.plane import Plane
from aloof.streams.admission import admit
from aloof.streams.clock import now
from aloof.streams.spread import reads

router = APIRouter(prefix="/v1", tags=["Pictures"], dependencies=STRICT)


async def _chart_query(
    from_seq: Annotated[int, Query(ge=0, le=2**62)] = 0,
    to_seq: Annotated[int, Query(ge=0, le=2**62)] = 2**62,
    limit: Annotated[int, Query(ge=1, description="Only the newest so many points.")] = limits.ROWS,
    buckets: Annotated[int, Query(ge=1, le=5000, description="About the width in pixels.")] = 600,
    feature: Annotated[list[str] | None, Query(description=f"Default: the {MOST_FEATURES} most blamed.")] = None,
) -> ChartQuery:
    return ChartQuery(from_seq, to_seq, min(limit, limits.ROWS), buckets, tuple(feature or ()))


Range = Annotated[ChartQuery, Depends(_chart_query)]


@router.get("/streams/{name}/chart", responses=openapi.replying(Chart))
async def read_chart(
    request: Request,
    name: StreamName,
    query: Range,
    having: Having = None,
    incident: Annotated[str | None, Query(max_length=64, description="Its entity, and the points around it.")] = None,
) -> Response:
    """One entity's history by feature, with few enough points to draw. Spikes and outliers are kept."""
    return Json(await reads.chart(runtime_of(request).spread, name, labels_of(having), query, incident))


@router.get("/streams/{name}/plane", responses=openapi.replying(Plane))
async def read_plane(request: Request, name: StreamName, having: Having = None) -> Response:
    """One entity's window in two dimensions, with the scores of a ranking."""
    return Json(await reads.plane(runtime_of(request).spread, name, labels_of(having)))


@router.post("/analyse", responses=openapi.replying(Analysis), openapi_extra=openapi.POINTS)
async def analyse_points(
    request: Request,
    query: Range,
    config: Annotated[str, Query(description="A stream's config, as JSON.")] = "{}",
    having: Having = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
) -> Response:
    """Replay a file as a new stream would take it, and give its incidents and pictures. Nothing is stored."""
    pipeline, labels = Pipeline(Config.read(settings_of(config.encode()))), tuple(sorted(labels_of(having)))
    table = await read_points(request, await read_body(request), ReadOptions(date_order, decimal))

    def replay() -> bytes:
        admit(batch := to_batch(table, {}, pipeline.config, now()), pipeline, 0)
        return msgspec.json.encode(analyse(batch, pipeline, labels, query))

    return Json(await runtime_of(request).workers.engine("preview", replay))
