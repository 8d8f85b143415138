"""The client against a real server. A transport between them stands in for a faulty network."""

import json
import subprocess
import sys
import threading
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime
from http import HTTPStatus
from itertools import islice
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest

from aloof import Client, ClientError
from aloof.client import transport
from aloof.client.bodies import bodies
from tests.support.server import Server, free_port

NEAREST = {"kind": "records", "detector": {"name": "knn", "k": 1}, "features": {"scale": "none"}}
JUMPY = {**NEAREST, "alerting": {"threshold": 5}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    with Server(f"sqlite:///{folder / 'aloof.db'}", folder) as server:
        yield server


class Network(httpx.HTTPTransport):
    """Each request meets the next fault: None, "lose" the reply, "refuse" the connection, or a proxy's response."""

    def __init__(self):
        super().__init__()
        self.faults, self.requests = [], []

    def handle_request(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            return fault
        if fault == "refuse":
            raise httpx.ConnectError("refused")
        response = super().handle_request(request)
        if fault == "lose":
            response.close()
            raise httpx.ReadError("reset")
        return response


@pytest.fixture
def network():
    return Network()


@pytest.fixture
def client(server, network):
    with Client(server.url, batch_size=10, transport=network, trust_env=False) as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=pauses.append, time=transport.time.time))
    return pauses


@pytest.fixture
def name():
    return str(uuid.uuid4())


def points(count, start=0):
    return [{"x": float(at)} for at in range(start, start + count)]


def test_imports_load_only_what_they_need():
    code = (
        "import sys, aloof; print('numpy' in sys.modules); aloof.Client; print({'numba', 'sklearn'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "set()"]


def test_a_stream_from_creation_to_deletion(client, network, name):
    assert (client.alive(), client.ready()) == (True, True)
    assert client.create(name, JUMPY).config["kind"] == "records"
    results = client.send(name, ({"time": 1000 + at, **point} for at, point in enumerate(points(25))))
    assert [result.seq for result in results] == list(range(25))
    assert len({request.headers["Idempotency-Key"] for request in network.requests[3:]}) == 3
    (strange,) = client.score(name, {"x": 100})
    assert (strange.score, strange.outlier, strange.explanation.features[0].expected) == (76, True, 24)
    assert client.send(name, []) == []
    assert client.configure(name, {"window": {"size": 20}}).members == 20
    assert len(client.ranking(name, limit=15)) == 15
    assert client.diagnostics(name).dimension.linear == 1
    since = datetime.fromtimestamp(1002, UTC)
    assert [point.seq for point in client.history(name, start=since, end=1023)] == list(range(2, 24))
    assert [stream.seen for stream in client.streams() if stream.name == name] == [25]
    assert "aloof_" in client.metrics()
    client.delete(name)
    with pytest.raises(ClientError) as refusal:
        client.stream(name)
    assert refusal.value.status == 404


def test_incidents_are_listed_by_label_and_shown(client, name):
    client.create(name, {**JUMPY, "group_by": ["host"]})
    client.send(name, [{"host": host, "x": x} for host in ("a&b=c", "d") for x in (1, 2, 50)])
    (incident,) = client.incidents(name, labels={"host": "a&b=c"})
    assert client.incident(name, incident.id) == incident
    assert incident in client.incidents()


def test_entities_are_listed_by_label_and_shown(client, name):
    client.send(name, [{"host": host, "cpu": 1} for host in "aab"])
    (entity,) = client.entities(name, labels={"host": "a"})
    assert (entity.seen, entity.latest.values) == (2, {"cpu": 1})
    assert client.entity(name, entity.id) == entity


def test_backfill_preview_and_the_controls(client, network, pauses, name):
    client.create(name, {**NEAREST, "group_by": ["host"], "alerting": {"threshold": 5, "resolve_after": 9}})
    network.faults, a = [None, "lose"], {"host": "a"}
    past = [{"time": at, "host": host, "x": at + 50 * (at == 3)} for host in "ab" for at in range(12)]
    loaded = client.backfill(name, past)
    assert (loaded.accepted, loaded.outliers, loaded.status, client.stream(name).seen) == (24, 2, "ready", 24)
    preview = client.preview(name, {"alerting": {"threshold": 99}}, labels=a, results=True)
    assert (preview.points, len(preview.proposed.results), preview.proposed.outliers) == (12, 12, 0)
    assert client.forget(name, start=2, end=datetime.fromtimestamp(4, UTC), labels=a).removed == 3
    assert client.feedback(name, "fault", seq=3, labels={"host": "b"}).removed == 1
    (mute,) = client.mute(name, "1h", labels=a, comment="upgrade")
    assert client.send(name, {**a, "x": 500})[0].rule == "muted"
    client.mute(name, start=0, end=1, labels={"host": "b"})
    assert client.unmute(name, labels={"host": "b"}) == [mute]
    assert client.unmute(name, mute.id) == []
    assert client.send(name, {**a, "x": 500})[0].alert
    (incident,) = client.incidents(name, status="open")
    assert client.feedback(name, "normal", incident=incident.id).resolved == [incident.id]
    assert client.reset(name, labels=a).entities == 1


def test_frames_and_numpy_values_mean_what_plain_ones_do(client, name):
    times = pd.date_range("2026-03-01 13:00", periods=2, freq="min", tz="CET")
    frame = pd.DataFrame({"a": [1.5, np.nan], "b": pd.array([2, None], "Int64"), "c": [True, False]}, times)
    client.send(name, frame)
    client.send(name, frame.reset_index(names="time").set_index("time"))
    first = {"time": np.datetime64("2026-03-01T12:00", "ns"), "a": np.float32(1.5), "b": np.uint8(2), "c": np.True_}
    client.send(name, [first, {"time": datetime(2026, 3, 1, 12, 1), "a": Decimal("NaN"), "b": pd.NA, "c": 0}])
    stored = [(pd.Timestamp(point.time), point.values) for point in client.history(name)]
    assert stored == [(times[0], {"a": 1.5, "b": 2, "c": 1}), (times[1], {"a": None, "b": None, "c": 0})] * 3


def test_arrays_are_sent_as_columns(client, name):
    client.send(name, np.array([[1.5, 2], [np.nan, 3]], np.float32))
    client.send(name, np.array([(0.1, 7, "a")], [("x0", float), ("x1", np.uint8), ("id", "U1")]))
    stored = [(point.id, *point.values.values()) for point in client.history(name)]
    assert stored == [(None, 1.5, 2), (None, None, 3), ("a", 0.1, 7)]
    for shapeless in (np.zeros(3), np.zeros((2, 2, 2))):
        with pytest.raises(ClientError, match="two dimensions"):
            client.send(name, shapeless)
    with pytest.raises(ClientError, match="surrogate"):
        client.send(name, {"x0": 1, "id": "\ud800"})


@pytest.mark.parametrize("zone", [None, "UTC", "CET"])
def test_whole_columns_are_written_as_their_cells_are(zone):
    times = pd.to_datetime([0, 1_500_000_000, None, 10**18, 10**18 + 1_000, 7]).tz_localize(zone)
    frame = pd.DataFrame({"at": times, "x": [0.1, np.inf, np.nan, -0.0, 1e300, 1], "n": np.arange(6, dtype=np.uint64)})
    frame["text"] = pd.Series(["a", np.str_("b"), None, np.float64(2), HTTPStatus.OK, 2**70], dtype=object)
    by_column = [json.loads(body)["rows"] for _, body in bodies(frame, 5)]
    by_cell = [[list(point.values()) for point in json.loads(body)] for _, body in bodies(frame.to_dict("records"), 5)]
    assert by_column == by_cell
    assert [row[1::2] for row in by_column[0][1:3]] == [[np.inf, "b"], [None, None]]


@pytest.mark.parametrize("kind", ["f2", "f4", "f8", ">f8"])
def test_floats_that_are_written_at_once_keep_their_values(kind):
    values = np.frombuffer(np.random.default_rng(0).bytes(3000 * np.dtype(kind).itemsize), kind).reshape(-1, 3).copy()
    values[np.isnan(values)] = np.nan
    sent = [row for _, body in bodies(values, 7) for row in json.loads(body)["rows"]]
    assert sent == [[value if value == value else None for value in row] for row in values.tolist()]


@pytest.mark.parametrize("value", ["high", np.inf, np.timedelta64(1, "ns"), [1]], ids=repr)
@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_a_refusal_counts_rows_in_the_whole_input(client, name, value, form):
    with pytest.raises(ClientError, match=r"^Row 23, field 'x': [^:]*\. Points accepted before this: 20\.$") as refusal:
        client.send(name, form([*points(23), {"x": value}, *points(9)]))
    error = refusal.value
    assert (error.row, error.field, error.accepted, len(error.results), error.in_doubt) == (23, "x", 20, 20, False)
    assert str(error).count(error.remedy) == 1
    assert client.stream(name).seen == 20


def test_the_caller_s_own_failure_says_how_far_it_got(client, name):
    with pytest.raises(ZeroDivisionError, match="accepted before this: 10"):
        client.send(name, ({"x": 1 / (15 - at)} for at in range(20)))


@pytest.mark.parametrize("name", ["a b?c=d#e", "100%2F", "..", ".", "größe+\\"])
def test_a_name_stays_text(client, name):
    client.send(name, {"x": 1})
    assert client.stream(name).name == name


@pytest.mark.parametrize("name", ["", "web/ranking"])
def test_a_name_cannot_reach_another_route(client, network, name):
    with pytest.raises(ClientError, match="slash"):
        client.stream(name)
    assert not network.requests


def test_a_lost_reply_is_asked_for_again_and_counts_once(client, network, pauses, name):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=100))
    busy = [httpx.Response(429, headers={"Retry-After": "7"}), httpx.Response(503, headers={"Retry-After": later})]
    network.faults = [None, "lose", "refuse", httpx.Response(502, text="<html>"), *busy]
    assert [result.seq for result in client.send(name, points(25))] == list(range(25))
    assert len({request.headers["Idempotency-Key"] for request in network.requests[1:7]}) == 1
    assert 0 < pauses[0] <= pauses[1] <= pauses[2] <= 1
    assert pauses[3:] == [7, pytest.approx(100, abs=30)]
    assert client.stream(name).seen == 25


def test_a_call_that_gave_up_resumes_with_its_key(client, network, pauses, name):
    network.faults = [None, "lose", *["refuse"] * 8]
    with pytest.raises(ClientError, match="may have taken effect") as failure:
        client.send(name, points(25))
    error = failure.value
    assert (error.accepted, error.in_doubt, len(pauses)) == (10, True, 8)
    assert [result.seq for result in client.send(name, points(25)[10:], key=error.key)] == list(range(10, 25))
    assert client.stream(name).seen == 25


def test_a_write_with_no_key_is_repeated_only_if_it_never_arrived(client, network, pauses, name):
    client.create(name)
    network.faults = ["refuse", httpx.Response(429), "lose"]
    with pytest.raises(ClientError) as failure:
        client.delete(name)
    assert (failure.value.in_doubt, failure.value.status, len(pauses)) == (True, None, 2)


@pytest.mark.parametrize("status", [200, 302, 500])
def test_a_stranger_s_reply_is_an_error_and_is_not_repeated(client, network, name, status):
    network.faults = [httpx.Response(status, text="<html>")]
    with pytest.raises(ClientError, match="not one of aloof's") as failure:
        client.send(name, {"x": 1})
    assert (failure.value.status, len(network.requests)) == (status, 1)


def test_a_service_that_is_not_there(pauses):
    with Client(f"http://127.0.0.1:{free_port()}", retries=2, trust_env=False) as client:
        assert not client.ready()
        with pytest.raises(ClientError, match="did not answer") as failure:
            client.send("web", {"x": 1})
    assert (failure.value.in_doubt, len(pauses)) == (False, 2)


def test_sending_and_following_go_on_across_a_restart(server, client, name):
    def outliers(deliveries, count):
        found = (delivery.event.data for delivery in deliveries if delivery.event.type == "aloof.outlier")
        return [data["seq"] for data in islice(found, count)]

    client.create(name, JUMPY)
    deliveries = client.follow(name)
    client.send(name, [{"id": "line\N{LINE SEPARATOR}end", "x": x} for x in (0, 100)])
    assert outliers(deliveries, 1) == [1]
    server.kill()
    restart = threading.Thread(target=server.start)
    restart.start()
    results = client.send(name, [{"x": 200}, {"x": 300}])
    restart.join()
    assert [result.score for result in results] == [100, 100]
    assert outliers(deliveries, 2) == [2, 3]
    assert outliers(client.follow(name, after=None), 3) == [1, 2, 3]


def test_missed_events_are_reported_with_the_next(client, network):
    event = b'{"specversion":"1.0","id":"1","source":"s","type":"t","time":"t","datacontenttype":"j","data":{}}'
    network.faults = [httpx.Response(200, content=b'event: missed\ndata: {"missed":4}\n\nid: 9\ndata: %b\n\n' % event)]
    assert next(client.follow(after="1"))[1:] == ("9", 4)
