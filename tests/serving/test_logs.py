import io
import json
import logging
import re
import socket

import pytest
from fastapi.testclient import TestClient

from aloof import logs
from aloof.app import create_app
from aloof.settings import Settings
from tests.support.server import Server, post, problem, results

FORGERY = 'x\n2030-01-01T00:00:00.000Z ERROR forged\r\x1b[2K\u2028\x85"}'


@pytest.fixture
def written(caplog):
    """What the log gets, as JSON and as text."""
    caplog.set_level(logging.INFO, "aloof")
    handlers = [logging.StreamHandler(io.StringIO()) for _ in range(2)]
    for handler, as_json in zip(handlers, (True, False), strict=True):
        handler.setFormatter(logs.Lines(as_json))
        logs.log.addHandler(handler)
    yield lambda: (lines(handlers[0].stream.getvalue()), handlers[1].stream.getvalue().splitlines())
    for handler in handlers:
        logs.log.removeHandler(handler)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_harmless_id_is_kept_and_any_other_replaced(sqlite_api):
    def id_for(given):
        return sqlite_api.get("/healthz", headers={"X-Request-ID": given}).headers["x-request-id"]

    assert [id_for(it) for it in ("a-1.b_2:C", "x" * 64)] == ["a-1.b_2:C", "x" * 64]
    made = [id_for(it) for it in ("", "x" * 65, "a b", 'a"', "<b>", "é".encode())]
    assert all(re.fullmatch("[0-9a-f]{16}", it) for it in made)
    assert len(set(made)) == len(made)


def test_a_failure_has_its_id_in_the_reply_and_on_each_line_and_forges_none(sqlite_url, written):
    app = create_app(Settings(sqlite_url))

    @app.get("/broken/{name}")
    async def broken(name: str):
        await app.state.runtime.workers.run(lambda: logs.log.warning("In a thread: %s", FORGERY))
        raise ValueError(FORGERY)

    reply = TestClient(app, raise_server_exceptions=False).get("/broken/a%0Ab")
    problem(reply, 500)
    (in_thread, failure), text = written()
    assert in_thread["request_id"] == failure["request_id"] == reply.headers["x-request-id"]
    assert in_thread["message"] == f"In a thread: {FORGERY}"
    assert (failure["level"], failure["status"], failure["path"]) == ("ERROR", 500, "/broken/a\nb")
    assert f"ValueError: {FORGERY}" in failure["exception"]
    assert [reply.headers["x-request-id"] in line for line in text if not line.startswith("  | ")] == [True, True]
    assert all(line.isprintable() for line in text)


def test_good_requests_are_logged_only_if_asked(sqlite_url, start_app, written):
    start_app(sqlite_url, log_requests=True).get("/healthz?secret=1")
    [line] = [line for line in written()[0] if "status" in line]
    assert (line["method"], line["path"], line["status"]) == ("GET", "/healthz", 200)


def test_the_first_line_of_a_window_counts_those_left_out(monkeypatch):
    def passes(status):
        record = logging.makeLogRecord({"name": "aloof", "levelno": logging.INFO, "fields": {"status": status}})
        return throttle.filter(record) and record

    throttle = logs.Throttle()
    monkeypatch.setattr(logs, "monotonic", lambda: 0)
    assert sum(bool(passes(401)) for _ in range(25)) == logs.REFUSAL_LINES
    assert passes(422)
    monkeypatch.setattr(logs, "monotonic", lambda: logs.WINDOW_SECONDS)
    assert [passes(401).skipped for _ in range(2)] == [25 - logs.REFUSAL_LINES, None]


def test_a_process_writes_json_and_little_of_it_under_a_flood(sqlite_url, tmp_path):
    with Server(sqlite_url, tmp_path) as server:
        results(post(server.http, "s", {"x": 1}))
        assert not [line for line in lines(server.log) if "request_id" in line or line["level"] != "INFO"]
        for _ in range(50):
            problem(server.http.get("/v1/streams/no?p=hush", headers={"X-Forwarded-For": "hush", "A": "hush"}), 422)
            with socket.create_connection(("127.0.0.1", server.port)) as connection:
                connection.sendall(b"hush\r\n\r\n")
                assert connection.recv(12) == b"HTTP/1.1 400"
        assert server.stop() == 0
    assert sum(line.get("status") == 422 for line in lines(server.log)) == logs.REFUSAL_LINES
    assert server.log.count("Invalid HTTP") == logs.REFUSAL_LINES
    assert "hush" not in server.log
