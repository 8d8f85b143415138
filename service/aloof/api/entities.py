"""The routes that list and show entities."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from aloof.api import openapi
from aloof.api.incidents import After, Limit
from aloof.api.requests import Having, Json, StreamName, labels_of, runtime_of
from aloof.model.entity_replies import EntityInfo, EntityList
from aloof.streams import entities

LONGEST_PAGE = 1_000

router = APIRouter(prefix="/v1/streams/{name}/entities", tags=["Streams"])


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
    read = partial(entities.list_entities, labels_of(having), search, after, min(limit, LONGEST_PAGE))
    return Json(await runtime_of(request).streams.inspect(name, read))


@router.get("/{id}", responses=openapi.replying(EntityInfo))
async def show_entity(
    request: Request, name: StreamName, entity_id: Annotated[str, Path(alias="id", max_length=64)]
) -> Response:
    """Show an entity's warm-up, its newest verdict with the expected ranges, and its open incident."""
    return Json(await runtime_of(request).streams.inspect(name, partial(entities.show_entity, entity_id)))
