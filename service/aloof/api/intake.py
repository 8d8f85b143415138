"""The routes for monitoring systems. Their senders drop what is refused, so each keeps every valid sample."""

import hashlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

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
from aloof.formats.compression import expand
from aloof.formats.influx import read_lines
from aloof.formats.otlp import read_otlp
from aloof.formats.remote_write import read_remote_write, version_of
from aloof.formats.samples import Samples
from aloof.model import limits
from aloof.model.entity_replies import SamplesLoaded
from aloof.model.errors import AloofError, UnsupportedFormat
from aloof.streams.clock import now
from aloof.streams.routing import dropped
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


@router.post("/api/v1/write", status_code=204, response_class=Response, openapi_extra=openapi.REMOTE_WRITE)
async def prometheus_remote_write(request: Request) -> Response:
    """Remote write 1.0 and 2.0. Each series is an entity of the stream `prometheus`."""
    try:
        version = version_of(request.headers.get("content-type", PROTOBUF))
        (samples, exemplars), digest = await _read(request, ("snappy",), lambda body: read_remote_write(body, version))
        skipped = await _take(request, "prometheus", samples, digest)
    except AloofError as error:
        return remote_write_refusal(error)
    written = written_headers(
        len(samples) + skipped["not_finite"] - skipped["too_many_series"] - skipped["unfit"], exemplars
    )
    if complaint := _complaint(skipped, _VALID):
        return Response(complaint, 400, written, "text/plain")
    return Response(status_code=204, headers=written)


@router.post("/v1/backfill", responses=openapi.replying(SamplesLoaded), openapi_extra=openapi.REMOTE_WRITE)
async def backfill_samples(request: Request) -> Response:
    """Load a remote write 1.0 body as history, by the same rules. It opens no incident and publishes no event."""
    runtime = runtime_of(request)
    (samples, _), _ = await _read(request, ("snappy",), partial(read_remote_write, version=1))
    routes = await runtime.workers.run(partial(runtime.router.split, samples, "prometheus"))
    return Json(msgspec.json.encode(await load(runtime.spread, samples, routes)))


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
        (samples, all_timed), digest = await _read(request, _ENCODINGS, decode)
        skipped = await _take(request, "otlp", samples, digest if all_timed else None)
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

    def decode(body: bytes) -> tuple[Samples, bool, int | None]:
        collector, first_bad = read_lines(body, precision, now())
        return collector.samples(), collector.all_timed, first_bad

    try:
        (samples, all_timed, first_bad), digest = await _read(request, _ENCODINGS, decode, precision)
        skipped = await _take(request, "influx", samples, digest if all_timed else None)
    except AloofError as error:
        return influx_refusal(error)
    if complaint := _complaint(skipped, _VALID):
        place = f" The first bad line is line {first_bad}." if first_bad else ""
        return influx_error(f"partial write: {complaint}{place}", 400)
    return Response(status_code=204)


async def _read(
    request: Request, encodings: tuple[str, ...], decode: Callable[[bytes], T], options: str = ""
) -> tuple[T, str]:
    """Also returns a digest, of the expanded body: gzip puts the time of each attempt in its header."""
    encoding = request.headers.get("content-encoding", encodings[-1]).strip().lower()
    sent = await read_bytes(request, limits.EXPANDED_BYTES, "Send smaller batches.")
    workers = runtime_of(request).workers
    body = await request.scope[TICKET].expanded(lambda: workers.run(partial(expand, sent, encoding, encodings)))

    def read() -> tuple[T, str]:
        digest = hashlib.sha256(f"{options} ".encode())
        digest.update(body)
        return decode(body), digest.hexdigest()[:32]

    return await workers.run(read)


async def _take(request: Request, protocol: str, samples: Samples, digest: str | None) -> Counter[str]:
    """Returns how many samples will not be scored, by reason."""
    runtime = runtime_of(request)
    routes = await runtime.workers.run(partial(runtime.router.split, samples, protocol))
    refused: Counter[str] = Counter()
    for route in routes:
        taken = await take(runtime.spread, route.stream, route.parcel, route.digest(digest))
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
