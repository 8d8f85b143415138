"""Outages, long jobs, starting up, and what stays in memory."""

import asyncio
import gc
import logging
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from fastapi.testclient import TestClient

from aloof.app import create_app
from aloof.engine import warm_up
from aloof.engine.pipeline import Pipeline
from aloof.formats.read import load_format_kernels
from aloof.settings import Settings
from aloof.streams import replica, runtime
from aloof.streams.state import StreamState
from tests.streams.traffic import LOF, record, traffic, unbroken
from tests.support.redis_server import RedisServer
from tests.support.server import in_process, post, problem, results, seen, wait_for


@pytest.mark.parametrize(("fail", "mend"), [("kill", "start"), ("pause", "resume")])
def test_an_outage_is_a_503_and_heals_unaided(tmp_path, single, fail, mend):
    points = traffic(900)
    with RedisServer(tmp_path / "redis") as redis, in_process(redis.url) as app:
        verdicts = unbroken(app, "web", LOF, points[:500])
        getattr(redis, fail)()
        for reply in (post(app, "web", points[500:], "key"), *map(app.get, ["/readyz", "/v1/streams", "/v1/events"])):
            problem(reply, 503)
            assert reply.headers["retry-after"] == "1"
        assert app.get("/healthz").is_success
        assert "aloof_store_up 0.0" in app.get("/metrics").text
        getattr(redis, mend)()
        wait_for(lambda: "aloof_store_up 1.0" in app.get("/metrics").text)
        assert verdicts + results(post(app, "web", points[500:], "key")) == unbroken(single, "web", LOF, points)
        assert record(app, "web") == record(single, "web")


def test_starting_while_the_store_is_down(tmp_path):
    redis = RedisServer(tmp_path / "redis")
    with in_process(redis.url) as app:
        problem(post(app, "web", {"x": 1}), 503)
        with redis:
            wait_for(lambda: post(app, "web", {"x": 1}).is_success)
            assert seen(app, "web") == 1


def test_background_work_outlives_a_bug(sqlite_api):
    store, calls = sqlite_api.app.state.runtime.store, []

    def failing(operation):
        return lambda: calls.append(operation) or 1 / 0

    store.sweep, store.check = failing("sweep"), failing("check")
    wait_for(lambda: min(calls.count("sweep"), calls.count("check")) >= 2)


def test_a_long_job_holds_up_only_its_own_stream(api, scorer):
    with ThreadPoolExecutor() as pool:
        long = pool.submit(post, api, "slow", {"id": "hold", "x": 1})
        wait_for(lambda: scorer.held)
        behind = pool.submit(post, api, "slow", {"x": 2})
        assert all(api.get(path).is_success for path in ("/healthz", "/readyz", "/metrics", "/v1/streams"))
        results(post(api, "other", {"x": 1}))
        assert not long.done()
        assert not behind.done()
        scorer.go.set()
    assert [results(reply.result())[0]["seq"] for reply in (long, behind)] == [0, 1]


def test_only_a_start_that_compiles_says_so(sqlite_url, monkeypatch, caplog):
    warm_up.load_kernels()
    load_format_kernels()
    caplog.set_level(logging.INFO, "aloof")
    with in_process(sqlite_url):
        assert "compiling" not in caplog.text
    go, ingest, kernel = threading.Event(), Pipeline.ingest, numba.njit(lambda: 1)
    monkeypatch.setattr(Pipeline, "ingest", lambda *arguments: kernel() and go.wait(20) and ingest(*arguments))
    with TestClient(create_app(Settings(sqlite_url))) as app:
        wait_for(lambda: "compiling" in caplog.text)
        assert app.get("/healthz").is_success
        assert "compiling" in problem(app.get("/readyz"), 503)["detail"]
        go.set()
        wait_for(lambda: app.get("/readyz").is_success)
    assert caplog.text.count("First start") == 1


def held(*names):
    gc.collect()
    return sorted(thing.name for thing in gc.get_objects() if type(thing) is StreamState and thing.name in names)


def test_missing_refused_and_deleted_streams_leave_memory(sqlite_api):
    sqlite_api.get("/v1/streams/missing")
    post(sqlite_api, "refused", {"x": "text"})
    for name in ("deleted", "kept"):
        post(sqlite_api, name, {"x": 1})
    sqlite_api.delete("/v1/streams/deleted")
    assert held("missing", "refused", "deleted", "kept") == ["kept"]


def test_idle_streams_leave_memory_and_come_back_the_same(redis_url, start_app, single, monkeypatch):
    monkeypatch.setattr(replica, "IDLE_SECONDS", 0.3)
    monkeypatch.setattr(runtime, "RELEASE_SECONDS", 0.03)
    app, other, points = start_app(redis_url), start_app(redis_url), traffic(900)
    verdicts = unbroken(app, "idle", LOF, points[:500])
    post(app, "deleted elsewhere", {"x": 1})
    other.delete("/v1/streams/deleted elsewhere")
    wait_for(lambda: not held("idle", "deleted elsewhere"))
    assert [stream["name"] for stream in app.get("/v1/streams").json()["streams"]] == ["idle"]
    assert verdicts + results(post(app, "idle", points[500:])) == unbroken(single, "idle", LOF, points)


def test_memory_and_redis_are_flat_once_the_window_is_full(no_sweeper, redis_url, redis_server, start_app):
    app, points = start_app(redis_url), traffic(400, "ab")
    unbroken(app, "web", {**LOF, "history": {"size": 500}, "alerting": {"threshold": 1e9}}, [])

    def sizes_after(batches):
        for _ in range(batches):
            results(post(app, "web", points))
        gc.collect()
        with redis_server.client() as client:
            stored = sum(client.memory_usage(key, samples=0) for key in client.scan_iter())
        return tracemalloc.get_traced_memory()[0], stored

    tracemalloc.start()
    try:
        sizes_after(12)
        before = np.max([sizes_after(1) for _ in range(10)], axis=0)  # Over a few checkpoints.
        sizes_after(20)
        after = np.max([sizes_after(1) for _ in range(10)], axis=0)
    finally:
        tracemalloc.stop()
    # Ten bytes for each of the 12,000 points between the two readings.
    assert after[0] - before[0] < 120_000
    assert after[1] - before[1] < 120_000


def test_a_stream_that_is_busy_elsewhere_is_not_loaded_by_the_sweeper(redis_url, start_app, monkeypatch):
    """It is unfinished at every sweep, but at a later place each time."""
    busy, idle = start_app(redis_url), start_app(redis_url)
    results(post(busy, "web", {"x": 0}))
    runtime, sweeps = idle.app.state.runtime, []

    async def sweep():
        sweeps.append(len(sweeps) < 5 and await asyncio.to_thread(post, busy, "web", {"x": 1}))
        return ["web"] if len(sweeps) > 1 else []  # A start finishes whatever it finds.

    loaded_after = []
    monkeypatch.setattr(runtime.streams, "catch_up", lambda _: asyncio.sleep(0, loaded_after.append(len(sweeps))))
    monkeypatch.setattr(runtime.store, "sweep", sweep)
    assert wait_for(lambda: loaded_after)[0] > 5
