"""Whichever process dies when, an accepted point counts once and its events are published once."""

import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from aloof.model.errors import Unavailable
from tests.streams.traffic import CONFIGS, FAULTY, LOF, cut, record, traffic, unbroken
from tests.support.server import Server, events, in_process, post, problem, results, seen, wait_for


def test_kill_9_at_random_moments(store_url, tmp_path, single):
    seed = int(store_url.startswith("redis"))
    chance, points = random.Random(seed), traffic(4500, "abc")
    batches = {"lof": cut(points, 60 + 300 * seed), "auto": cut(points, 360 - 300 * seed)}
    verdicts = {stream: [] for stream in CONFIGS}

    def send(stream, until):
        while len(verdicts[stream]) < until:
            verdicts[stream] += results(post(server.http, stream, batches[stream][0], f"{len(batches[stream])} left"))
            del batches[stream][0]

    with Server(store_url, tmp_path) as server, ThreadPoolExecutor() as pool:
        for stream, config in CONFIGS.items():
            unbroken(server.http, stream, config, [])
        for until in (900, 1900, 2900):
            list(pool.map(send, CONFIGS, [until] * 2))
            killer = threading.Timer(chance.uniform(0.002, 0.025), server.kill)
            killer.start()
            for sending in [pool.submit(send, stream, len(points)) for stream in CONFIGS]:
                assert isinstance(sending.exception(), httpx.TransportError | None)
            killer.join()
            server.start()
        for stream, config in CONFIGS.items():
            send(stream, len(points))
            assert verdicts[stream] == unbroken(single, stream, config, points)
            assert record(server.http, stream) == record(single, stream)
            assert events(single, stream)


def test_a_death_between_append_and_commit_is_swept_up_with_no_request(store_url, tmp_path, single):
    points = traffic(1700, "ab")
    points[-1]["id"] = "die"
    with Server(store_url, tmp_path, program=FAULTY) as server:
        verdicts = unbroken(server.http, "web", LOF, points[:500])
        with pytest.raises(httpx.TransportError):
            post(server.http, "web", points[500:], "key")
    expected = unbroken(single, "web", LOF, points)
    with in_process(store_url) as app:
        wait_for(lambda: events(app) == events(single))
        assert verdicts + results(post(app, "web", points[500:], "key")) == expected
        assert record(app, "web") == record(single, "web")


@pytest.mark.usefixtures("no_sweeper")
@pytest.mark.parametrize("operation", ["append", "commit"])
@pytest.mark.parametrize("took_effect", [False, True])
def test_a_store_call_that_fails_or_loses_its_reply(api, single, operation, took_effect):
    store = api.app.state.runtime.store
    works = getattr(store, operation)

    async def fail_once(*arguments):
        setattr(store, operation, works)
        if took_effect:
            await works(*arguments)
        raise Unavailable("The store is away.", "Try again.")

    points = traffic(2000, "ab")
    verdicts = unbroken(api, "web", LOF, [])
    for at, batch in enumerate(cut(points, 700)):
        setattr(store, operation, fail_once)
        problem(post(api, "web", batch, f"key {at}"), 503)
        verdicts += results(post(api, "web", batch, f"key {at}"))
    assert verdicts == unbroken(single, "web", LOF, points)
    assert record(api, "web") == record(single, "web")


def send_raw(server, stream, body, length=None):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    head = f"POST /v1/streams/{stream}/points HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: key\r\n"
    connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return connection


def test_clients_that_hang_up_or_announce_too_much(sqlite_url, tmp_path):
    with Server(sqlite_url, tmp_path, env={"GATE": str(tmp_path)}, program=FAULTY) as server:
        with send_raw(server, "huge", b"", length=2**40) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"
        send_raw(server, "half", b"x\n1\n", length=100).close()
        with send_raw(server, "web", b"id,x\nhold,1\n"):
            wait_for((tmp_path / "reached").exists)
        server.http.get("/healthz")
        (tmp_path / "open").touch()
        assert seen(server.http, "web") == 1
        repeat = server.http.post(
            "/v1/streams/web/points", content="id,x\nhold,1\n", headers={"Idempotency-Key": "key"}
        )
        assert results(repeat)[0]["seq"] == 0
        assert [stream["name"] for stream in server.http.get("/v1/streams").json()["streams"]] == ["web"]
        assert "Traceback" not in server.log


def test_sigterm_finishes_what_was_accepted(store_url, tmp_path, single):
    points = traffic(401)
    points[-1]["id"] = "hold"

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    with Server(store_url, tmp_path, env={"GATE": str(tmp_path)}, program=FAULTY) as server:
        unbroken(server.http, "web", LOF, [])
        with server.http.stream("GET", "/v1/events/stream") as following, ThreadPoolExecutor() as pool:
            reply = pool.submit(post, server.http, "web", points)
            wait_for((tmp_path / "reached").exists)
            server.process.terminate()
            wait_for(refuses_connections)
            following.read()  # Raises if the stream is cut and not ended.
            (tmp_path / "open").touch()
        assert results(reply.result()) == unbroken(single, "web", LOF, points)
        assert server.process.wait(20) == 0
        assert "ERROR" not in server.log
    with in_process(store_url) as app:
        assert record(app, "web") == record(single, "web")
        assert 'operation="ingest"' not in app.get("/metrics").text  # Nothing had to be replayed.
