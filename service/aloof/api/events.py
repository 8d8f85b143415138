"""The routes under /v1/events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from aloof.api import openapi
from aloof.api.requests import STRICT, Json, runtime_of
from aloof.model import limits, replies
from aloof.model.errors import Unavailable
from aloof.store.base import EventPage
from aloof.streams.runtime import Runtime

POLL_SECONDS = 0.1
KEEP_ALIVE_SECONDS = 15
PAGE = 1000

OfStream = Annotated[str | None, Query(description="Only the events of this stream.")]
After = Annotated[str | None, Query(description="A cursor, or `now`. Default: from the oldest event kept.")]

router = APIRouter(prefix="/v1/events", tags=["Events"], dependencies=STRICT)


@router.get("", responses=openapi.replying(replies.EventList))
async def read_events(
    request: Request, stream: OfStream = None, after: After = None, limit: Annotated[int, Query(ge=1)] = PAGE
) -> Response:
    """Read events in the order written. Pass `next` as `after` to go on; an empty page means caught up."""
    page = await runtime_of(request).store.events(after or None, stream or None, min(limit, limits.EVENT_PAGE))
    events = [msgspec.Raw(event.body) for _, event in page.events]
    return Json(msgspec.json.encode({"events": events, "next": page.next, "missed": page.missed}))


@router.get("/stream", response_class=StreamingResponse, responses=openapi.EVENT_STREAM)
async def follow_events(
    request: Request,
    stream: OfStream = None,
    after: After = None,
    last_event_id: Annotated[str | None, Header(description="Takes the place of `after` on reconnecting.")] = None,
) -> Response:
    """Follow events as server-sent events. Each message's id is its cursor."""
    runtime, cursor = runtime_of(request), last_event_id or after or None
    # A bad cursor is refused here. A store that is away is not: browsers stop for good on any status but 200.
    first = await _page(runtime, cursor, stream or None)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_messages(runtime, first, cursor, stream or None), 200, headers, "text/event-stream")


async def _page(runtime: Runtime, cursor: str | None, stream: str | None) -> EventPage | None:
    with suppress(Unavailable):
        return await runtime.store.events(cursor, stream, PAGE)
    return None


async def _messages(
    runtime: Runtime, page: EventPage | None, cursor: str | None, stream: str | None
) -> AsyncIterator[bytes]:
    spoke = -float("inf")
    while not runtime.stopping:
        if page:
            cursor = page.next
        if page and page.missed:
            yield b'event: missed\ndata: {"missed":%d}\n\n' % page.missed
        if page and page.events:
            yield b"".join(b"id: %b\ndata: %b\n\n" % (at.encode(), event.body) for at, event in page.events)
            spoke = monotonic()
        else:
            if monotonic() - spoke > KEEP_ALIVE_SECONDS:
                # With the cursor, a reader that began at "now" and has had no event still resumes with no gap.
                yield b": waiting\nid: %b\n\n" % page.next.encode() if page else b": waiting for the store\n\n"
                spoke = monotonic()
            await asyncio.sleep(POLL_SECONDS)
        page = await _page(runtime, cursor, stream)
