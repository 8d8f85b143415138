"""Requests are kept in flight by a body that is not finished, so that the real routes do the waiting."""

import asyncio
import gzip
import socket
from contextlib import ExitStack

import httpx
import pytest

from aloof.api.guards import callers, deadlines, load
from aloof.api_keys import read_keys
from aloof.app import create_app
from aloof.settings import Settings
from tests.support.server import Server, bearer, post, problem, wait_for

POINTS, TELEMETRY = "/v1/streams/web/points", ("/api/v1/write", "/v1/metrics", "/api/v2/write")
MIB = 2**20


def is_shed(reply):
    return (reply.status_code, reply.headers.get("Retry-After")) == (503, "1") and "overloaded" in reply.text


class Upload:
    """Sends these parts, and then stalls until `finish`."""

    def __init__(self, http, path, *parts, length=None):
        self.stalled, self._go_on = asyncio.Event(), asyncio.Event()
        headers = {"Content-Length": str(length)} if length else {}
        self.reply = asyncio.create_task(http.post(path, content=self._body(parts), headers=headers))

    async def _body(self, parts):
        for part in parts:
            yield part
        self.stalled.set()
        await self._go_on.wait()

    async def held(self):
        await asyncio.wait_for(self.stalled.wait(), 20)
        return self

    async def finish(self):
        self._go_on.set()
        return await self.reply


@pytest.fixture
async def http(sqlite_url):
    app = create_app(Settings(sqlite_url))
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://aloof") as http,
    ):
        assert await asyncio.to_thread(app.state.runtime.kernels_ready.wait, 300)
        yield http


def test_each_key_has_its_own_rate(sqlite_url, start_app, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(callers, "monotonic", lambda: clock[0])
    api = start_app(sqlite_url, api_keys=read_keys("a,b"), max_rate=4)

    def statuses(key, count, path="/v1/streams"):
        return [api.get(path, headers=bearer(key)).status_code for _ in range(count)]

    assert statuses("a", 5) == statuses("b", 5) == [200] * 4 + [429]
    refused = api.post(POINTS, json={"x": 1}, headers=bearer("a"))
    assert "--max-rate" in problem(refused, 429)["remedy"]
    assert refused.headers["Retry-After"] == "1"
    for path in TELEMETRY:
        refused = api.post(path, headers=bearer("a"))
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert statuses("a", 1, "/readyz") == statuses("a", 1, "/metrics") == [200]
    clock[0] += 0.5
    assert statuses("a", 3) == [200, 200, 429]
    clock[0] += 3600
    assert statuses("a", 5) == [200] * 4 + [429]


def test_with_no_keys_the_rate_is_for_all(sqlite_url, start_app, monkeypatch):
    monkeypatch.setattr(callers, "monotonic", lambda: 0.0)
    api = start_app(sqlite_url, max_rate=2)
    assert [api.get("/v1/streams", headers=bearer(key)).status_code for key in "abc"] == [200, 200, 429]


@pytest.mark.anyio
async def test_one_request_too_many_is_shed_unread_and_health_is_not(http):
    uploads = [Upload(http, POINTS, b"{") for _ in range(load.IN_FLIGHT["requests"])]
    for upload in uploads:
        await upload.held()
    for path in (POINTS, *TELEMETRY):
        extra = Upload(http, path)
        assert is_shed(await extra.reply)
        assert not extra.stalled.is_set()
    for path in ("/healthz", "/readyz", "/metrics", "/"):
        assert (await http.get(path)).is_success
    await uploads.pop().finish()
    assert (await post(http, "web", {"x": 1})).is_success
    await asyncio.gather(*(upload.finish() for upload in uploads))


@pytest.mark.anyio
async def test_heavy_jobs_leave_room_for_points(http):
    uploads = [await Upload(http, "/v1/analyse").held() for _ in range(load.IN_FLIGHT["heavy jobs"])]
    assert (await post(http, "web", {"x": 1})).is_success
    assert is_shed(await http.post("/v1/streams/web/preview"))
    for route in ("ranking", "diagnostics", "plane"):
        assert is_shed(await http.get(f"/v1/streams/web/{route}"))
    await asyncio.gather(*(upload.finish() for upload in uploads))
    assert (await http.get("/v1/streams/web/ranking")).is_success


@pytest.mark.anyio
async def test_bodies_count_as_declared_as_received_and_as_expanded(http):
    uploads = [await Upload(http, POINTS, length=size * MIB).held() for size in (64, 31)]
    fits, too_much = (b'{"x": 1}'.ljust(size) for size in (MIB, MIB + 1))
    assert (await http.post(POINTS, content=fits)).is_success
    declared = Upload(http, POINTS, length=len(too_much))
    assert is_shed(await declared.reply)
    assert not declared.stalled.is_set()
    assert is_shed(await Upload(http, POINTS, fits, b" ").reply)
    assert is_shed(await http.post(TELEMETRY[2], content=gzip.compress(too_much), headers={"Content-Encoding": "gzip"}))
    problem(await Upload(http, POINTS, length=2**40).reply, 413)
    uploads.append(await Upload(http, POINTS, fits).held())
    assert (await post(http, "web", {"x": 1})).is_success
    await asyncio.gather(*(upload.finish() for upload in uploads))
    assert (await http.post(POINTS, content=too_much)).is_success


@pytest.mark.anyio
async def test_a_body_that_stalls_or_trickles_is_given_up(http, monkeypatch):
    async def trickle():
        for _ in range(1000):
            yield b" "
            await asyncio.sleep(0.01)

    monkeypatch.setattr(load, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(deadlines, "CHECK_SECONDS", 0.01)
    problem(await http.post(POINTS, content=trickle()), 408)
    problem(await Upload(http, POINTS, b" " * 32 * MIB).reply, 408)
    assert (await Upload(http, TELEMETRY[2]).reply).status_code == 503


def test_over_sockets_a_refusal_arrives_and_a_hang_up_frees_its_place(sqlite_url, tmp_path):
    def begin(connections, head):
        connection = connections.enter_context(socket.create_connection(("127.0.0.1", server.port), 20))
        connection.sendall(f"{head}\r\nHost: localhost\r\n\r\n".encode())
        return connection

    def follows():
        with server.http.stream("GET", "/v1/events/stream") as reply:
            return reply.is_success

    large = b'{"x": 1}'.ljust(8 * MIB)
    with Server(sqlite_url, tmp_path) as server:
        with ExitStack() as connections:
            for _ in range(load.IN_FLIGHT["event streams"]):
                assert begin(connections, "GET /v1/events/stream HTTP/1.1").recv(12) == b"HTTP/1.1 200"
            assert not follows()
            for _ in range(2):
                head = f"POST {POINTS} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {48 * MIB}"
                assert begin(connections, head).recv(12) == b"HTTP/1.1 100"
            assert is_shed(server.http.post(POINTS, content=large))
        wait_for(follows)
        wait_for(lambda: server.http.post(POINTS, content=large).is_success)
