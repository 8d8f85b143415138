import re

import pytest
from fastapi.routing import iter_route_contexts
from google.rpc import code_pb2, status_pb2
from influxdb_client import InfluxDBClient
from influxdb_client.client.write_api import SYNCHRONOUS
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

from aloof import Client
from aloof.api_keys import read_keys
from aloof.client import ClientError
from tests.support.server import Server, bearer, free_port, in_process, post, problem, seen

KEYS = "all,reader:read,writer:write,both:read+write,boss:admin"
HOLDERS = {
    "nothing": {None, "wrong", "all", "reader", "writer", "both", "boss"},
    "any key": {"all", "reader", "writer", "both", "boss"},
    "read": {"all", "reader", "both", "boss"},
    "write": {"all", "writer", "both", "boss"},
    "admin": {"all", "boss"},
}
ROUTES = {
    "nothing": "GET /healthz, GET /readyz, GET /, GET /dashboard/x",
    "any key": "GET /docs, GET /openapi.json, HEAD /openapi.json, GET /static-offline-docs/x",
    "read": "POST ~/score, POST ~/preview, POST /v1/analyse",
    "write": "POST ~/points, POST ~/backfill, POST ~/feedback, POST ~/mute, DELETE ~/mute, POST /v1/backfill, "
    "POST /api/v1/write, POST /v1/metrics, POST /api/v2/write",
    "admin": "PUT ~, PATCH ~, DELETE ~, POST ~/reset, POST ~/forget",
}
"""Any other GET needs read. A new route with another method has to be added here."""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with in_process(f"sqlite:///{tmp_path_factory.mktemp('keys') / 'aloof.db'}", api_keys=read_keys(KEYS)) as api:
        yield api


def routes_of(app):
    for route in iter_route_contexts(app.routes):
        path = re.sub(r"{.*?}", "x", route.path)
        yield from [(method, path) for method in route.methods] if route.methods else [("GET", f"{path}/x")]


def test_every_route_lets_in_the_keys_that_it_should_and_no_others(api):
    needs = {
        tuple(route.replace("~", "/v1/streams/x").split()): scope
        for scope, routes in ROUTES.items()
        for route in routes.split(", ")
    }
    routes = set(routes_of(api.app))
    assert needs.keys() < routes
    for method, path in routes:
        needed = needs.get((method, path), "read") if method == "GET" else needs[method, path]
        for key in HOLDERS["nothing"]:
            # The bad cursor keeps the event stream from starting.
            reply = api.request(method, path, headers={**bearer(key), "Last-Event-ID": "?"})
            if key in HOLDERS[needed]:
                assert reply.status_code not in (401, 403), (method, path, key)
            elif key in HOLDERS["any key"]:
                assert (reply.status_code, f"lacks the scope {needed}" in reply.text) == (403, True), (path, key)
            else:
                assert (reply.status_code, "WWW-Authenticate" in reply.headers) == (401, True), (method, path, key)


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/healthz"),
        ("POST", "/v1/a-future-route"),
        ("PUT", "/v1/streams/points"),
        ("DELETE", "/v1/streams/mute"),
        ("POST", "/v1/streams/x%2Fpoints/reset"),
        ("POST", "/v1/streams/x/reset%0A"),
        ("POST", "/v1/streams/x/reset?/points"),
    ],
)
def test_what_is_not_listed_needs_admin(api, method, path):
    assert "admin" in problem(api.request(method, path, headers=bearer("both")), 403)["detail"]


def test_the_open_folder_leads_nowhere_else(api):
    assert api.get("/dashboard/app.js").is_success
    assert api.get("/dashboard/%2E%2E/errors.py").status_code == 404
    assert api.get("/dashboard/%2E%2E/v1/streams").status_code == 404


@pytest.mark.parametrize(
    ("header", "status"),
    [
        *((it, 200) for it in ("Bearer reader", "bearer  reader", "Token reader", "Basic bWU6cmVhZGVy")),
        *((it, 401) for it in ("reader", "Bearer", "Bearer reade", "Bearer readerr", "Bearer READER", "Other reader")),
        *((it, 401) for it in ("Bearer reader:read", "Basic cmVhZGVyOg==", "Basic Og==", "Basic a", b"Basic \xff")),
    ],
)
def test_the_forms_of_a_key(api, header, status):
    assert api.get("/v1/streams", headers={"Authorization": header}).status_code == status


def test_a_key_in_the_address_counts_for_nothing(api):
    problem(api.get("/v1/events/stream?key=all&api_key=all&access_token=all"), 401)


def test_only_the_docs_make_a_browser_ask(api):
    assert api.get("/docs").headers["WWW-Authenticate"].startswith("Basic ")
    assert api.get("/v1/streams").headers["WWW-Authenticate"].startswith("Bearer ")


@pytest.mark.parametrize(
    ("key", "status", "influx", "otlp"),
    [(None, 401, "unauthorized", code_pb2.UNAUTHENTICATED), ("reader", 403, "forbidden", code_pb2.PERMISSION_DENIED)],
)
def test_telemetry_is_refused_in_its_own_form(api, key, status, influx, otlp):
    def refused(path, media_type):
        reply = api.post(path, headers={**bearer(key), "Content-Type": media_type})
        assert reply.status_code == status
        return reply

    written = refused("/api/v1/write", "application/x-protobuf").headers
    assert written["Content-Type"].startswith("text/plain")
    assert written["X-Prometheus-Remote-Write-Samples-Written"] == "0"
    assert status_pb2.Status.FromString(refused("/v1/metrics", "application/x-protobuf").content).code == otlp
    assert refused("/v1/metrics", "application/json").json()["code"] == otlp
    assert refused("/api/v2/write", "text/plain").json()["code"] == influx


def test_a_repeat_under_the_next_key_still_counts_once(api):
    first, again = (
        api.post("/v1/streams/rotated/points", json={"x": 1}, headers={**bearer(key), "Idempotency-Key": "one"})
        for key in ("writer", "both")
    )
    assert first.content == again.content
    assert api.get("/v1/streams/rotated", headers=bearer("reader")).json()["seen"] == 1


def test_the_description_has_the_scheme_and_the_refusals(api):
    description = api.get("/openapi.json", headers=bearer("writer")).json()
    assert description["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    paths = description["paths"]
    points = paths["/v1/streams/{name}/points"]["post"]
    assert {"key": []} in points["security"]
    assert {"401", "403", "429", "503"} <= points["responses"].keys()
    assert "429" not in paths["/api/v1/write"]["post"]["responses"]
    assert "security" not in paths["/healthz"]["get"]


def test_readiness_tells_only_a_key_holder_where_the_store_is(start_app):
    address = f"127.0.0.1:{free_port()}"
    api = start_app(f"redis://{address}/0", api_keys=read_keys(KEYS))
    for key, is_told in [(None, False), ("wrong", False), ("reader", True)]:
        assert (address in problem(api.get("/readyz", headers=bearer(key)), 503)["detail"]) == is_told


def test_real_clients_present_a_key_from_a_file(sqlite_url, tmp_path):
    (file := tmp_path / "keys").write_text("# Agents, old and new\r\nwriter:write\r\n\r\nnext:write\n")
    with Server(sqlite_url, tmp_path, "--api-keys-file", file, env={"ALOOF_API_KEYS": "all"}, key="all") as server:
        with InfluxDBClient(server.url, "writer", org="any") as influx:
            influx.write_api(SYNCHRONOUS).write("any", record="cpu usage=1")
        exporter = OTLPMetricExporter(f"{server.url}/v1/metrics", headers=bearer("next"))
        provider = MeterProvider([PeriodicExportingMetricReader(exporter)])
        provider.get_meter("test").create_gauge("cpu").set(1)
        provider.shutdown()
        with Client(server.url, api_key="writer\n") as client:
            client.send("web", {"x": 1})
            with pytest.raises(ClientError, match="lacks the scope admin"):
                client.delete("web")
        assert post(server.http, "web", {"x": 2}).is_success
        assert seen(server.http, "web") == 2
        assert {it["name"] for it in server.http.get("/v1/streams").json()["streams"]} == {"influx", "otlp", "web"}
        assert "under 16 characters" in server.log
