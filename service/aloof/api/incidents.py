"""The routes that list and show incidents."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Path, Query, Request, Response

from aloof.api import openapi
from aloof.api.requests import STRICT, Having, Json, StreamName, labels_of, runtime_of
from aloof.formats.incidents import incident_info
from aloof.model import limits, replies
from aloof.streams.incidents import IncidentQuery, find_incident, list_incidents

Status = Annotated[Literal["open", "resolved"] | None, Query(description="Default: both.")]
After = Annotated[str | None, Query(description="A page's `next`.")]
Limit = Annotated[int, Query(ge=1)]

router = APIRouter(prefix="/v1", tags=["Incidents"], dependencies=STRICT)


@router.get("/incidents", responses=openapi.replying(replies.IncidentList))
async def list_all_incidents(
    request: Request,
    stream: Annotated[str | None, Query(description="Only the incidents of this stream.")] = None,
    status: Status = None,
    having: Having = None,
    after: After = None,
    limit: Limit = 100,
) -> Response:
    """List the incidents of all streams, newest first."""
    runtime = runtime_of(request)
    query = IncidentQuery(stream or None, status, labels_of(having), after, min(limit, limits.INCIDENT_PAGE))
    return Json(msgspec.json.encode(await list_incidents(runtime.store, runtime.workers, query)))


@router.get("/streams/{name}/incidents", responses=openapi.replying(replies.IncidentList))
async def list_incidents_of_stream(
    request: Request,
    name: StreamName,
    status: Status = None,
    having: Having = None,
    after: After = None,
    limit: Limit = 100,
) -> Response:
    """List a stream's incidents, newest first."""
    return await list_all_incidents(request, name, status, having, after, limit)


@router.get("/streams/{name}/incidents/{id}", responses=openapi.replying(replies.IncidentInfo))
async def show_incident(
    request: Request, name: StreamName, incident_id: Annotated[str, Path(alias="id", max_length=64)]
) -> Response:
    """Show an incident, with the explanation of its strangest point."""
    incident, feedback = await find_incident(runtime_of(request).store, name, incident_id)
    return Json(msgspec.json.encode(incident_info(incident, name, feedback)))
