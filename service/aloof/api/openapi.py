"""The OpenAPI description. Routes read and write their bodies themselves, so the schemas are added here."""

from typing import Any

import msgspec
from fastapi import FastAPI
from pydantic import BaseModel

from aloof.api.errors import MEDIA_TYPE
from aloof.api.guards.rules import rule_for
from aloof.api.protocols import REFUSED_AS
from aloof.engine.config import Config
from aloof.model.replies import Problem

Responses = dict[int | str, dict[str, Any]]
_REFERENCE = "#/components/schemas/{name}"
_shapes: list[type] = []


def _schema(shape: type) -> dict[str, Any]:
    _shapes.append(shape)
    return {"schema": {"$ref": _REFERENCE.format(name=shape.__name__)}}


PROBLEMS: Responses = {
    "4XX": {"description": "Refused. Nothing was stored.", "content": {MEDIA_TYPE: _schema(Problem)}},
    503: {"description": "Not available. Try again after `Retry-After`.", "content": {MEDIA_TYPE: _schema(Problem)}},
}
EVENT_STREAM: Responses = {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}, **PROBLEMS}


def replying(shape: type, *statuses: int) -> Responses:
    return {**{status: {"content": {"application/json": _schema(shape)}} for status in statuses or (200,)}, **PROBLEMS}


def _body(schema: dict[str, Any], **examples: object) -> dict[str, Any]:
    return {
        "schema": schema,
        "examples": {name.replace("_", " "): {"value": value} for name, value in examples.items()},
    }


def _request(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


_PROTOBUF = {"application/x-protobuf": _body({"type": "string", "format": "binary"})}
_GAUGE = {"name": "cpu", "gauge": {"dataPoints": [{"asDouble": 0.93}]}}
_METRICS = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [_GAUGE]}]}]}
REMOTE_WRITE = _request(_PROTOBUF)
OTLP = _request({"application/json": _body({"type": "object"}, a_gauge=_METRICS), **_PROTOBUF})
LINES = _request({"text/plain": _body({"type": "string"}, a_line="cpu,host=a usage=0.93")})

_CELL = {"type": ["number", "string", "boolean", "null"]}
_POINT = {"title": "Point", "type": "object", "additionalProperties": _CELL}
_TABLE = {
    "title": "Table",
    "type": "object",
    "required": ["columns", "rows"],
    "properties": {
        "columns": {"type": "array", "items": {"type": "string"}},
        "rows": {"type": "array", "items": {"type": "array", "items": _CELL}},
    },
}
POINTS = _request(
    {
        "application/json": _body(
            {"anyOf": [_POINT, {"type": "array", "items": _POINT}, _TABLE]},
            one_point={"time": "2026-03-01T12:00:00Z", "cpu": 0.93, "mem": 0.41},
            several_points=[{"host": "a", "cpu": 0.31, "mem": 0.41}, {"host": "b", "cpu": 0.72, "mem": 0.55}],
            columns_and_rows={"columns": ["time", "cpu", "mem"], "rows": [[1772366400, 0.93, 0.41]]},
            warm_up_and_a_spike={
                "columns": ["host", "load"],
                "rows": [*(["c", 20 + at % 5] for at in range(300)), ["c", 95]],
            },
        ),
        "application/x-ndjson": _body({"type": "string"}, two_points='{"cpu": 0.31}\n{"cpu": 0.33}\n'),
        "text/csv": _body({"type": "string"}, one_row="time,cpu,mem\n2026-03-01 12:00:00,0.93,0.41\n"),
    }
)
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key and body counts once, and gets the first reply.",
    "schema": {"type": "string"},
}
KEYED_POINTS = {**POINTS, "parameters": [_KEY]}

CONFIG = _request(
    {
        "application/json": _body(
            {"$ref": _REFERENCE.format(name="Config")},
            defaults={},
            one_day_by_host={"window": {"size": 8192, "age": "24h"}, "group_by": ["host"]},
            textbook_LOF={
                "kind": "records",
                "window": {"size": 1000},
                "features": {"scale": "none"},
                "detector": {"name": "lof", "k": 20},
            },
        )
    }
)
CONFIG_PATCH = _request(
    {
        "application/merge-patch+json": _body(
            {"type": "object"}, freeze={"learn": "none"}, another_detector={"detector": {"name": "knn", "k": 5}}
        )
    }
)
PROPOSAL = _request(
    {
        "application/merge-patch+json": _body(
            {"type": "object"},
            less_sensitive={"alerting": {"sensitivity": 0.5, "open_after": 3}},
            another_detector={"detector": {"name": "lof"}},
        )
    }
)
EXAMPLE_INCIDENT = "6cffc0db31e826fe-0"
"""The one that the points of the example "warm up and a spike" open."""


def taking(shape: type[BaseModel], **examples: object) -> dict[str, Any]:
    return _request({"application/json": _body(shape.model_json_schema(), **examples)})


_SCHEMES = {
    "key": {"type": "http", "scheme": "bearer", "description": "An API key, if the service has any."},
    "keyAsPassword": {"type": "http", "scheme": "basic", "description": "An API key as the password of any user."},
}


def _describe_guards(method: str, path: str, operation: dict[str, Any]) -> None:
    if (needs := rule_for(method.upper(), path).needs) == "nothing":
        return
    reasons = {
        "401": "No API key, or an unknown one.",
        "403": f"The key lacks the scope `{needs}`, or the request comes from another site's page.",
        "503": "Not available, or overloaded. Try again after `Retry-After`.",
    }
    content: dict[str, Any] = {media_type: {} for media_type in REFUSED_AS.get(path, ())}
    if not content:
        content = PROBLEMS[503]["content"]
        reasons["429"] = "Over the rate limit. Try again after `Retry-After`."
    operation["security"] = [{scheme: []} for scheme in _SCHEMES]
    operation["responses"].update({status: {"description": why, "content": content} for status, why in reasons.items()})


def add_schemas(app: FastAPI) -> None:
    describe = app.openapi

    def with_schemas() -> dict[str, Any]:
        description = describe()
        config = Config.model_json_schema(ref_template=_REFERENCE.replace("name", "model"))
        schemas = description.setdefault("components", {}).setdefault("schemas", {})
        schemas.update(msgspec.json.schema_components(_shapes, ref_template=_REFERENCE)[1])
        schemas.update(config.pop("$defs"), Config=config)
        description["components"]["securitySchemes"] = _SCHEMES
        for path, operations in description["paths"].items():
            for method, operation in operations.items():
                _describe_guards(method, path, operation)
        return description

    app.openapi = with_schemas  # type: ignore[method-assign]
