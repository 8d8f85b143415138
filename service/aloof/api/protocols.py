"""Replies and refusals in the forms that monitoring systems expect."""

import msgspec
from fastapi import Response
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2

from aloof.api.errors import headers_for, problem_of, status_of
from aloof.model.errors import AloofError

PROTOBUF, JSON = "application/x-protobuf", "application/json"
REFUSED_AS = {"/api/v1/write": ("text/plain",), "/v1/metrics": (PROTOBUF, JSON), "/api/v2/write": (JSON,)}
_STATUSES = {408: 503, 422: 400, 429: 503}
"""Senders drop a batch on 408, and Prometheus on 429 too. On 503 they all send it again."""
_OTLP_CODES = {401: code_pb2.UNAUTHENTICATED, 403: code_pb2.PERMISSION_DENIED, 503: code_pb2.UNAVAILABLE}
_INFLUX_CODES = {
    401: "unauthorized",
    403: "forbidden",
    413: "request too large",
    415: "unsupported media type",
    503: "unavailable",
}


def refusal(error: AloofError, path: str, content_type: str) -> Response:
    """In the form of the route at this path."""
    match path:
        case "/api/v1/write":
            return remote_write_refusal(error)
        case "/v1/metrics":
            return otlp_refusal(error, media_type_of(content_type))
        case "/api/v2/write":
            return influx_refusal(error)
    return problem_of(error)


def media_type_of(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def written_headers(samples: int, exemplars: int) -> dict[str, str]:
    counts = {"Samples": samples, "Histograms": 0, "Exemplars": exemplars}
    return {f"X-Prometheus-Remote-Write-{kind}-Written": str(count) for kind, count in counts.items()}


def remote_write_refusal(error: AloofError) -> Response:
    return Response(str(error), _status(error), written_headers(0, 0) | headers_for(_status(error)), "text/plain")


def otlp_reply(message: Message, status: int, media_type: str) -> Response:
    if media_type == JSON:
        return Response(json_format.MessageToJson(message, indent=None), status, headers_for(status), JSON)
    return Response(message.SerializeToString(), status, headers_for(status), PROTOBUF)


def otlp_refusal(error: AloofError, media_type: str) -> Response:
    code = _OTLP_CODES.get(_status(error), code_pb2.INVALID_ARGUMENT)
    return otlp_reply(status_pb2.Status(code=code, message=str(error)), _status(error), media_type)


def influx_error(message: str, status: int) -> Response:
    body = {"code": _INFLUX_CODES.get(status, "invalid"), "message": message}
    return Response(msgspec.json.encode(body), status, headers_for(status), JSON)


def influx_refusal(error: AloofError) -> Response:
    return influx_error(str(error), _status(error))


def _status(error: AloofError) -> int:
    return _STATUSES.get(status_of(error), status_of(error))
