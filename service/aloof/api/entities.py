"""The routes that list and show entities."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from aloof.api import openapi
from aloof.api.incidents import After, Limit
from aloof.api.requests import STRICT, Having, Json, StreamName, labels_of, runtime_of
from aloof.model.entity_replies import EntityInfo, EntityList
from aloof.streams.spread import reads

LONGEST_PAGE = 1_000

router = APIRouter(prefix="/v1/streams/{name}/entities", tags=["Streams"], dependencies=STRICT)


@router.get("", responses=openapi.replying(EntityList))
async def list_entities(
    request: Request,
    name: StreamName,
    having: Having = None,
    search: Annotated[str, Query(max_length=256, description="Words that its labels, as `host=a`, have to hold.")] = "",
    after: After = None,
    limit: Limit = 100,
) -> Response:
    """List a stream's entities by the severity of their newest points, worst first."""
    spread, limit = runtime_of(request).spread, min(limit, LONGEST_PAGE)
    return Json(await reads.list_entities(spread, name, labels_of(having), search, after, limit))


@router.get("/{id}", responses=openapi.replying(EntityInfo))
async def show_entity(
    request: Request, name: StreamName, entity_id: Annotated[str, Path(alias="id", max_length=64)]
) -> Response:
    """Show an entity's warm-up, its newest verdict with the expected ranges, and its open incident."""
    return Json(await reads.show_entity(runtime_of(request).spread, name, entity_id))
