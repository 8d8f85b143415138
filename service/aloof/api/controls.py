"""The routes that control what a stream learns and reports, and the preview of a config."""

from typing import Annotated, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, ValidationError

from aloof.api import openapi
from aloof.api.requests import STRICT, Having, Json, StreamName, labels_of, read_settings, runtime_of, time_of
from aloof.formats.cells import label_text
from aloof.formats.times import LATEST
from aloof.model import limits, replies
from aloof.model.batch import Labels
from aloof.model.config import Duration, FieldName, Section
from aloof.model.errors import InvalidInput
from aloof.model.times import duration
from aloof.streams.clock import now
from aloof.streams.controls import MuteRequest
from aloof.streams.entries import ForgetEntry, ResetEntry
from aloof.streams.feedback import Feedback
from aloof.streams.spread import controls

Time = str | float | int | None


class Selection(Section):
    labels: dict[FieldName, str | int | float] = Field(
        {}, max_length=64, description="Only entities with these labels, as with the parameter `label`."
    )


class TimeRange(Selection):
    start: Time = Field(None, alias="from", description="The earliest time, included.")
    end: Time = Field(None, alias="to", description="The latest time, included.")


class Muting(TimeRange):
    duration: Duration | None = Field(None, description="In place of `to`. Without `from`, the mute starts now.")
    comment: str | None = Field(None, max_length=limits.NAME_LENGTH)


class Judging(Selection):
    verdict: replies.Judgement
    seq: int | None = Field(None, ge=0, le=2**62, description="A point of the entity that the labels name.")
    incident: str | None = Field(None, min_length=1, max_length=64, description="An incident's id, in place of `seq`.")


Body = TypeVar("Body", bound=Selection)


router = APIRouter(prefix="/v1/streams/{name}", tags=["Control"], dependencies=STRICT)
_EFFECT, _MUTES = openapi.replying(replies.Effect), openapi.replying(replies.MuteList)


@router.post("/preview", responses=openapi.replying(replies.Preview), openapi_extra=openapi.PROPOSAL)
async def preview_config(
    request: Request,
    name: StreamName,
    having: Having = None,
    results: Annotated[bool, Query(description="Add each point's verdict under the proposed config.")] = False,
) -> Response:
    """Replay the kept points under the present config, and under it with this merge patch. Nothing changes."""
    patch = await read_settings(request)
    return Json(await controls.preview(runtime_of(request).spread, name, patch, labels_of(having), results))


@router.post(
    "/feedback",
    responses=_EFFECT,
    openapi_extra=openapi.taking(
        Judging,
        it_was_normal={"verdict": "normal", "seq": 300, "labels": {"host": "c"}},
        it_was_a_fault={"verdict": "fault", "incident": openapi.EXAMPLE_INCIDENT},
    ),
)
async def give_feedback(request: Request, name: StreamName, having: Having = None) -> Response:
    """`normal` ends the incident and lets similar points pass. `fault` takes the points out of the window."""
    body, labels = await _read(request, Judging, having)
    about = body.incident if body.seq is None else body.seq
    if about is None or (body.incident and body.seq is not None):
        raise InvalidInput("Feedback is about one point or one incident.", "Send either seq or incident.", field="seq")
    return Json(await controls.give_feedback(runtime_of(request).spread, name, Feedback(body.verdict, labels, about)))


@router.post(
    "/mute",
    responses=_MUTES,
    openapi_extra=openapi.taking(
        Muting,
        an_hour_from_now={"duration": "1h", "labels": {"host": "a"}, "comment": "Kernel upgrade"},
        a_time_range={"from": "2026-03-01T02:00:00Z", "to": "2026-03-01T04:00:00Z"},
    ),
)
async def mute(request: Request, name: StreamName, having: Having = None) -> Response:
    """For maintenance: points in this time are scored, but are neither outliers nor learnt."""
    body, labels = await _read(request, Muting, having)
    if (body.duration is None) == (body.end is None):
        raise InvalidInput("A mute needs one end.", 'Send either duration, such as "1h", or to.', field="duration")
    start = _time("from", body.start, made := now())
    end = min(start + duration(body.duration), LATEST) if body.duration else _time("to", body.end, start)
    _require_order(start, end)
    muting = MuteRequest(labels, None if body.start is None else start, end, made, body.comment)
    return Json(await controls.mute(runtime_of(request).spread, name, muting))


@router.delete("/mute", responses=_MUTES)
async def unmute(
    request: Request,
    name: StreamName,
    having: Having = None,
    mute_id: Annotated[str | None, Query(alias="id", description="Only this mute.")] = None,
) -> Response:
    """Lift the mutes that name these labels; by default, all."""
    _, labels = await _read(request, Selection, having)
    return Json(await controls.unmute(runtime_of(request).spread, name, labels, mute_id))


@router.post(
    "/forget",
    responses=_EFFECT,
    openapi_extra=openapi.taking(TimeRange, an_hour={"from": "2026-03-01T12:00:00Z", "to": "2026-03-01T13:00:00Z"}),
)
async def forget(request: Request, name: StreamName, having: Having = None) -> Response:
    """Take the points of a time range out of the windows. History keeps them."""
    body, labels = await _read(request, TimeRange, having)
    if body.start is None and body.end is None:
        raise InvalidInput("There is no time range.", "Send from, to or both. To forget all, reset.", field="from")
    entry = ForgetEntry(labels, _time("from", body.start, -(2**62)), _time("to", body.end, 2**62))
    _require_order(entry.earliest, entry.latest)
    return Json(await controls.on_entities(runtime_of(request).spread, name, entry))


@router.post(
    "/reset", responses=_EFFECT, openapi_extra=openapi.taking(Selection, one_host={"labels": {"host": "a"}}, all={})
)
async def reset(request: Request, name: StreamName, having: Having = None) -> Response:
    """Forget all that was learnt, feedback too, and warm up again. Open incidents end as stale. History stays."""
    _, labels = await _read(request, Selection, having)
    return Json(await controls.on_entities(runtime_of(request).spread, name, ResetEntry(labels)))


async def _read(request: Request, shape: type[Body], having: list[str] | None) -> tuple[Body, Labels]:
    """The body, and its labels together with those of the query."""
    try:
        body = shape.model_validate(await read_settings(request))
    except ValidationError as failure:
        error = failure.errors()[0]
        cause = "Input should be a JSON object" if error["type"] == "model_type" else error["msg"][:300]
        field = str(error["loc"][0])[:80] if error["loc"] else None
        raise InvalidInput(f"{cause.removeprefix('Value error, ')}.", "See /docs for this body.", field=field) from None
    labels = {*labels_of(having), *((name, label_text(value) or "") for name, value in body.labels.items())}
    return body, tuple(sorted(labels))


def _time(field: str, time: Time, otherwise: int) -> int:
    if time == "":
        raise InvalidInput("The time is empty.", "Send a time, or leave it out.", field=field)
    return time_of(field, None if time is None else str(time), otherwise)


def _require_order(start: int, end: int) -> None:
    if end < start:
        raise InvalidInput("The range ends before it starts.", "Send a later to, or an earlier from.", field="to")
