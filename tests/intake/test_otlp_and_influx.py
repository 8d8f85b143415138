import gzip
import signal
import zlib

import pytest
from google.rpc.status_pb2 import Status
from influxdb_client import InfluxDBClient, Point, WritePrecision
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.resources import Resource

from aloof.formats.influx import read_lines
from aloof.formats.samples import labels_of
from aloof.model import limits
from aloof.streams import intake
from tests.support.server import Server, history, seen

SECOND, START = 10**9, 1_767_225_600 * 10**9


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intake")
    with Server(f"sqlite:///{folder / 'aloof.db'}", folder) as server:
        yield server


def values(http, stream, name, *labels):
    return [point["values"] for point in history(http, stream, label=[f"__name__={name}", *labels])]


def otlp(http, *metrics):
    resource = {"attributes": [{"key": "host", "value": {"stringValue": "a"}}]}
    body = {"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": metrics}], "unknown": 1}]}
    return http.post("/v1/metrics", json=body)


def point(second, **fields):
    return {"startTimeUnixNano": str(START), "timeUnixNano": START + second * SECOND, **fields}


def test_the_opentelemetry_exporter(server):
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader], Resource({"service.name": "shop"}), shutdown_on_exit=False)
    meter = provider.get_meter("checkout")
    meter.create_counter("orders").add(3, {"paid": True})
    meter.create_up_down_counter("queue").add(-2)
    meter.create_gauge("heat").set(0.5)
    latency = meter.create_histogram("latency", explicit_bucket_boundaries_advisory=[1, 2.5])
    for seconds in (0.5, 2, 7):
        latency.record(seconds)
    data = reader.get_metrics_data()
    for compression in (Compression.Gzip, Compression.Deflate, Compression.NoCompression):  # Two are repeats.
        exporter = OTLPMetricExporter(f"{server.url}/v1/metrics", compression=compression)
        assert exporter.export(data) == MetricExportResult.SUCCESS
    (order,) = history(server.http, "otlp", label="__name__=orders")
    assert order["values"] == {"value_total": 3}
    assert order["labels"] == {
        "__name__": "orders",
        "otel_scope_name": "checkout",
        "paid": "true",
        "service.name": "shop",
    }
    assert values(server.http, "otlp", "queue") == [{"value": -2}]
    assert values(server.http, "otlp", "latency_sum") == [{"value_total": 9.5}]
    assert values(server.http, "otlp", "latency_bucket", "le=2.5") == [{"value_total": 2}]
    assert seen(server.http, "otlp") == 8


def test_the_influxdb_client_and_a_kill(server):
    with InfluxDBClient(server.url, "token", org="any", enable_gzip=True) as client:
        api = client.write_api(SYNCHRONOUS)
        record = Point("disk io").tag("path", "a b,c=d").field("ops_total", 7).field("ok", True).field("note", 'a\n"b"')
        api.write("any", record=record.time(1_767_225_600, WritePrecision.S))
        with pytest.raises(ApiException, match="bad line is line 2") as refusal:
            api.write("any", record=["mem total=8", "mem total=", "mem total=9"])
        assert refusal.value.status == 400
    server.stop(signal.SIGKILL)
    server.start()
    (ops,) = history(server.http, "influx", label="__name__=disk io_ops_total")
    assert (ops["values"], ops["labels"]["path"], ops["time"]) == (
        {"value_total": 7},
        "a b,c=d",
        "2026-01-01T00:00:00Z",
    )
    assert values(server.http, "influx", "mem_total") == [{"value": 8}, {"value": 9}]
    assert seen(server.http, "influx") == 4


def test_otlp_json_with_deltas_markers_and_partial_success(sqlite_api):
    own_host = [{"key": "host", "value": {"intValue": "7"}}]
    delta = {"aggregationTemporality": 1, "isMonotonic": True, "dataPoints": [point(10, asInt="30")]}
    gauges = [point(1, asDouble=2, attributes=own_host), point(2, flags=1), point(3, asDouble="NaN")]
    assert otlp(sqlite_api, {"name": "jobs", "sum": delta}).json() == {}
    reply = otlp(
        sqlite_api,
        {"name": "heat", "gauge": {"dataPoints": gauges}},
        {"name": "sizes", "exponentialHistogram": {"dataPoints": [point(1)]}},
        {"name": "wait", "summary": {"dataPoints": [point(1, quantileValues=[{"quantile": 0.5, "value": 4}])]}},
    )
    assert (reply.status_code, reply.json()["partialSuccess"]["rejectedDataPoints"]) == (200, "2")
    assert values(sqlite_api, "otlp", "jobs") == [{"value": 3}]
    assert values(sqlite_api, "otlp", "heat", "host=7", "resource.host=a") == [{"value": 2}]
    assert values(sqlite_api, "otlp", "wait", "quantile=0.5") == [{"value": 4}]
    assert seen(sqlite_api, "otlp") == 5


def test_errors_come_in_each_protocols_form(sqlite_api, monkeypatch):
    def post(path, content, media_type="application/x-protobuf", encoding="identity"):
        return sqlite_api.post(
            path, content=content, headers={"Content-Type": media_type, "Content-Encoding": encoding}
        )

    assert (post("/v1/metrics", b"").status_code, post("/v1/metrics", b"", "text/plain").status_code) == (200, 415)
    assert "not an OTLP" in Status.FromString(post("/v1/metrics", b"\x0a\x7f").content).message
    for body in (b"[]", b"{", b'{"resourceMetrics": 1}', b'{"resourceMetrics": [1]}'):
        reply = post("/v1/metrics", body, "application/json")
        assert (reply.status_code, reply.json()["code"]) == (400, 3)
    assert post("/api/v2/write?precision=h", b"a b=1 1").json()["code"] == "invalid"
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 2**20)
    for path in ("/v1/metrics", "/api/v2/write"):
        assert post(path, gzip.compress(b"\n" * 2**20) + gzip.compress(b"\n"), encoding="gzip").status_code == 413
        assert post(path, gzip.compress(b"a b=1")[:-3], encoding="gzip").status_code == 400
        assert post(path, b" " * (2**20 + 1)).status_code == 413
        assert post(path, zlib.compress(b" " * (2**20 + 1)), encoding="deflate").status_code == 413
        assert post(path, zlib.compress(b"")[:-1], encoding="deflate").status_code == 400

    gauge = {"name": "heat", "gauge": {"dataPoints": [point(1, asDouble=2)]}}
    assert (otlp(sqlite_api, gauge).status_code, post("/api/v2/write", b"a b=1").status_code) == (200, 204)
    monkeypatch.setattr(intake, "BACKLOG_ENTRIES", 0)
    for reply, code in ((otlp(sqlite_api, gauge), 14), (post("/api/v2/write", b"a b=1"), "unavailable")):
        assert (reply.status_code, reply.headers["Retry-After"], reply.json()["code"]) == (503, "1", code)


def test_only_lines_with_times_can_be_a_repeat(sqlite_api):
    for stamp in (1, 2):
        for line in (b"door open=1", b"lamp on=1 5"):
            body = gzip.compress(line, mtime=stamp)
            assert sqlite_api.post("/api/v2/write", content=body, headers={"Content-Encoding": "gzip"}).is_success
    assert [len(values(sqlite_api, "influx", name)) for name in ("door_open", "lamp_on")] == [2, 1]


def test_line_protocol():
    lines = [
        b"# a comment",
        b"",
        b'a\\,b,t\\ 1=x\\=y s="one,\ntwo=2 \\" \\\\",i=-3i,u=4u,f=-.5e1,b=FALSE,t=t -2\r',
        b"no_fields",
        b"a,t= f=1",
        b"a f=1x",
        b"a,t=\xff f=1",
        b"a,t=1,t=2 f=1",
        b"a f=1e999,g=2  9999999999999999",
        b"a f=6",
    ]
    collector, first_bad = read_lines(b"\n".join(lines), "ms", 77)
    samples = collector.samples()
    assert labels_of(samples.series[0]) == (("__name__", "a,b_i"), ("t 1", "x=y"))
    assert (samples.values.tolist(), samples.times.tolist()) == ([-3, 4, -5, 0, 1, 6], [-2000] * 5 + [77])
    assert (first_bad, samples.skipped) == (5, {"text": 1, "bad_line": 4, "bad_labels": 1, "bad_time": 2})


@pytest.mark.parametrize(
    ("start", "is_kept"),
    [
        ("a" + "".join(f",t{at}=1" for at in range(127)), True),
        ("a" + "".join(f",t{at}=1" for at in range(5000)), False),
        ("a,t=" + "x" * 4096, True),
        ("a,t=" + "x" * 5000, False),
        (f"a,{'t' * 300}=x", False),
        ("a" * 5000, False),
    ],
    ids=range(6),
)
def test_labels_past_a_limit_are_refused_and_never_cut_short(start, is_kept):
    samples = read_lines(f"{start} f=1".encode(), "ns", 0)[0].samples()
    assert (len(samples), samples.skipped["bad_labels"]) == (is_kept, not is_kept)
