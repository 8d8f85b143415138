"""The routes for monitoring systems. Their senders drop what is refused, so each keeps every valid sample."""

import hashlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from fastapi import APIRouter, Query, Request, Response
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from aloof.api import openapi
from aloof.api.guards.load import TICKET
from aloof.api.protocols import (
    JSON,
    PROTOBUF,
    influx_error,
    influx_refusal,
    media_type_of,
    otlp_refusal,
    otlp_reply,
    remote_write_refusal,
    written_headers,
)
from aloof.api.requests import Json, read_bytes, runtime_of
from aloof.formats.collecting import MOST_LABELS, Reason
from aloof.formats.compression import expand, is_quick_to_expand
from aloof.formats.influx import read_lines
from aloof.formats.otlp import read_otlp
from aloof.formats.remote_write import read_remote_write, version_of
from aloof.formats.samples import Samples
from aloof.model import limits
from aloof.model.entity_replies import SamplesLoaded
from aloof.model.errors import AloofError, UnsupportedFormat
from aloof.streams.clock import now
from aloof.streams.routing import Routed, dropped
from aloof.streams.spread.samples import load, take

T = TypeVar("T")
router = APIRouter(tags=["Monitoring systems"])

_ENCODINGS = ("gzip", "deflate", "identity")
_REASONS: dict[Reason, str] = {
    "not_finite": f"NaN, infinite or beyond {limits.MAGNITUDE:g}",
    "text": "text",
    "native_histogram": "native or exponential histograms, which cannot be scored; send classic ones, or drop them",
    "bad_labels": f"with labels that are missing, repeated, too long or more than {MOST_LABELS}",
    "bad_time": "with a time outside the years 1 to 9999; check its unit",
    "bad_line": "on lines that are not line protocol",
    "too_many_series": "of new series, past max_entities or the memory budget; raise that, or send fewer series",
    "unfit": "that the stream's detector cannot take: latitudes beyond 90, or more features than its settings allow",
}
_VALID = ("not_finite", "text")
"""Remote write and line protocol allow these, so they are no error there."""


class _Sent(NamedTuple):
    protocol: str
    samples: Samples
    routes: list[Routed]
    digest: str
    """Of the expanded body: gzip puts the time of each attempt in its header."""


@router.post("/api/v1/write", status_code=204, response_class=Response, openapi_extra=openapi.REMOTE_WRITE)
async def prometheus_remote_write(request: Request) -> Response:
    """Remote write 1.0 and 2.0. Each series is an entity of the stream `prometheus`."""
    try:
        version = version_of(request.headers.get("content-type", PROTOBUF))
        sent, exemplars = await _read(request, "prometheus", ("snappy",), partial(read_remote_write, version=version))
        skipped = await _take(request, sent)
    except AloofError as error:
        return remote_write_refusal(error)
    written = written_headers(
        len(sent.samples) + skipped["not_finite"] - skipped["too_many_series"] - skipped["unfit"], exemplars
    )
    if complaint := _complaint(skipped, _VALID):
        return Response(complaint, 400, written, "text/plain")
    return Response(status_code=204, headers=written)


@router.post("/v1/backfill", responses=openapi.replying(SamplesLoaded), openapi_extra=openapi.REMOTE_WRITE)
async def backfill_samples(request: Request) -> Response:
    """Load a remote write 1.0 body as history, by the same rules. It opens no incident and publishes no event."""
    sent, _ = await _read(request, "prometheus", ("snappy",), partial(read_remote_write, version=1))
    return Json(msgspec.json.encode(await load(runtime_of(request).spread, sent.samples, sent.routes)))


@router.post("/v1/metrics", response_class=Response, openapi_extra=openapi.OTLP)
async def otlp_metrics(request: Request) -> Response:
    """OTLP/HTTP metrics. Each series is an entity of the stream `otlp`."""
    media_type = media_type_of(request.headers.get("content-type", ""))

    def decode(body: bytes) -> tuple[Samples, bool]:
        collector = read_otlp(body, media_type == JSON, now())
        return collector.samples(), collector.all_timed

    try:
        if media_type not in (PROTOBUF, JSON):
            raise UnsupportedFormat(f"The Content-Type {media_type[:100]!r} is not OTLP.", f"Use {PROTOBUF} or {JSON}.")
        sent, all_timed = await _read(request, "otlp", _ENCODINGS, decode)
        skipped = await _take(request, sent, all_timed)
    except AloofError as error:
        return otlp_refusal(error, media_type)
    reply = ExportMetricsServiceResponse()
    if complaint := _complaint(skipped, ()):
        reply.partial_success.rejected_data_points, reply.partial_success.error_message = skipped.total(), complaint
    return otlp_reply(reply, 200, media_type)


@router.post("/api/v2/write", status_code=204, response_class=Response, openapi_extra=openapi.LINES)
async def influx_write(
    request: Request, precision: Annotated[str, Query(description="Of the times: ns, us, ms or s.")] = "ns"
) -> Response:
    """Influx line protocol. Each field of each series is an entity of the stream `influx`."""

    def decode(body: bytes) -> tuple[Samples, tuple[bool, int | None]]:
        collector, first_bad = read_lines(body, precision, now())
        return collector.samples(), (collector.all_timed, first_bad)

    try:
        sent, (all_timed, first_bad) = await _read(request, "influx", _ENCODINGS, decode, precision)
        skipped = await _take(request, sent, all_timed)
    except AloofError as error:
        return influx_refusal(error)
    if complaint := _complaint(skipped, _VALID):
        place = f" The first bad line is line {first_bad}." if first_bad else ""
        return influx_error(f"partial write: {complaint}{place}", 400)
    return Response(status_code=204)


async def _read(
    request: Request,
    protocol: str,
    encodings: tuple[str, ...],
    decode: Callable[[bytes], tuple[Samples, T]],
    options: str = "",
) -> tuple[_Sent, T]:
    encoding = request.headers.get("content-encoding", encodings[-1]).strip().lower()
    sent = await read_bytes(request, limits.EXPANDED_BYTES, "Send smaller batches.")
    runtime = runtime_of(request)

    async def expanded() -> bytes:
        work = partial(expand, sent, encoding, encodings)
        return work() if is_quick_to_expand(sent, encoding) else await runtime.workers.run(work)

    body = await request.scope[TICKET].expanded(expanded)

    def read() -> tuple[_Sent, T]:
        digest = hashlib.sha256(f"{options} ".encode())
        digest.update(body)
        samples, more = decode(body)
        return _Sent(protocol, samples, runtime.router.split(samples, protocol), digest.hexdigest()[:32]), more

    return await runtime.workers.run(read)


async def _take(request: Request, sent: _Sent, all_timed: bool = True) -> Counter[str]:
    """Returns how many samples will not be scored, by reason."""
    runtime, (protocol, samples, routes, digest) = runtime_of(request), sent
    refused: Counter[str] = Counter()
    for route in routes:
        taken = await take(runtime.spread, route.stream, route.parcel, route.digest(digest if all_timed else None))
        refused += Counter(too_many_series=taken.refused, unfit=taken.unfit)
    skipped = samples.skipped + refused
    runtime.telemetry.samples.labels(protocol).inc(
        len(samples) - refused.total() - (unwanted := dropped(samples, routes))
    )
    for reason, count in (skipped + Counter(dropped=unwanted)).items():
        runtime.telemetry.samples_skipped.labels(protocol, reason).inc(count)
    return skipped


def _complaint(skipped: Counter[str], allowed: tuple[str, ...]) -> str | None:
    parts = [
        f"{skipped[reason]} {text}" for reason, text in _REASONS.items() if skipped[reason] and reason not in allowed
    ]
    return f"Some samples were refused, and all others were kept. Refused: {'. Also '.join(parts)}." if parts else None
