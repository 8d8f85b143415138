"""The limits on streams, on memory and on waiting requests."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Batch
from aloof.streams import residents
from aloof.streams.budget import entity_bytes
from tests.support.remote_write import scrapes, write
from tests.support.server import in_process, post, problem, results, seen, wait_for

ONE = entity_bytes(Config.read({}), 1)


@pytest.mark.parametrize(
    ("settings", "features"),
    [
        ({}, 1),
        ({}, 8),
        ({"kind": "records"}, 8),
        ({"detector": {"name": "knn"}}, 2),
        ({"detector": {"name": "lof"}}, 8),
        ({"detector": {"name": "lof", "k": 100}}, 32),
        ({"detector": {"name": "mahalanobis"}}, 32),
        ({"detector": {"name": "ensemble", "members": [{"name": "lof"}, {"name": "zscore"}]}}, 4),
        ({"detector": {"name": "knn"}, "features": {"shingle": 16}}, 1),
    ],
)
def test_the_estimate_is_near_what_a_full_window_takes(settings, features):
    config, names = Config.read(settings), tuple(f"f{at}" for at in range(features))
    values = np.random.default_rng(0).normal(size=(5000, features))

    def filled(rows):
        pipeline = Pipeline(config)
        for start in range(0, rows, 2500):
            part = values[start:rows][:2500]
            times = (np.arange(len(part)) + start) * 10**7
            pipeline.ingest(Batch(10**12, times, names, part, [()], np.zeros(len(part), np.int32), {}, {}))
        return pipeline

    filled(5000)  # Loads the kernels.
    tracemalloc.start()
    pipeline = filled(5000)
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert pipeline.entities[()].members > 4000
    assert 0.75 <= entity_bytes(config, features) / taken <= 4


def test_no_stream_past_the_limit_is_made(store_url, start_app):
    api = start_app(store_url, max_streams=2)
    results(post(api, "a", {"x": 1}))
    assert api.put("/v1/streams/b", json={}).status_code == 201
    for refused in (post(api, "c", {"x": 1}), api.put("/v1/streams/c", json={})):
        assert "--max-streams" in problem(refused, 413)["remedy"]
    assert "--max-streams" in write(api, [("load", scrapes([1]))]).text
    results(post(api, "a", {"x": 1}))
    api.delete("/v1/streams/b")
    results(post(api, "c", {"x": 1}))


def test_the_budget_refuses_only_what_is_new(sqlite_url, start_app):
    api = start_app(sqlite_url, memory_budget=10 * ONE)
    results(post(api, "web", [{"host": f"h{at}", "x": 1} for at in range(10)]))
    for refused in (
        post(api, "web", {"host": "new", "x": 1}),
        post(api, "web", {"host": "h0", "x": 1, "y": 2}),
        post(api, "other", {"x": 1}),
        api.patch("/v1/streams/web", json={"window": {"size": 8192}}),
        api.put("/v1/streams/vast", json={"window": {"size": 2_000_000}}),
    ):
        assert "--memory-budget" in problem(refused, 413)["remedy"]
    results(post(api, "web", {"host": "h0", "x": 1}))
    assert seen(api, "web") == 11
    assert api.patch("/v1/streams/web", json={"window": {"size": 500}}).status_code == 200
    results(post(api, "web", {"host": "new", "x": 1}))


def test_telemetry_keeps_the_series_that_fit(store_url, start_app):
    api = start_app(store_url, memory_budget=40 * ONE)
    for turn in range(3):
        reply = write(api, [(f"load{at}", scrapes([1], turn)) for at in range(200)])
        assert "memory budget" in reply.text
    assert seen(api, "prometheus") == 120


def test_idle_streams_make_way_and_come_back_whole(sqlite_url, start_app, monkeypatch):
    monkeypatch.setattr(residents, "IN_USE", 0)
    api = start_app(sqlite_url, memory_budget=2 * ONE)
    held = api.app.state.runtime.streams.residents.held
    for name in "abc":
        results(post(api, name, {"x": 1}))
    wait_for(lambda: not held("a"))
    assert held("b")
    assert results(post(api, "a", {"x": 1}))[0]["seq"] == 1


def test_a_stream_with_a_long_queue_sheds_requests(sqlite_api, scorer, monkeypatch):
    monkeypatch.setattr(residents, "WAITING_REQUESTS", 1)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(post, sqlite_api, "web", {"x": 1, "id": "hold"})
        wait_for(lambda: scorer.held)
        shed = post(sqlite_api, "web", {"x": 2})
        scorer.go.set()
    problem(shed, 503)
    assert shed.headers["retry-after"]
    results(slow.result())
    assert seen(sqlite_api, "web") == 1


def test_a_replica_takes_on_no_more_shards_than_it_has_memory_for(redis_url, start_app):
    fleet = [(f"load{at}", scrapes([1])) for at in range(60)]
    with in_process(redis_url) as roomy:
        assert write(roomy, fleet).status_code == 204
    small = start_app(redis_url, memory_budget=25 * ONE)
    later = [(name, scrapes([2], 1)) for name, _ in fleet]
    for _ in range(2):
        refused = write(small, later)
        assert (refused.status_code, "Start another replica" in refused.text) == (503, True)
    assert small.app.state.runtime.budget.total < 45 * ONE
    small.app.state.runtime.budget.most = 61 * ONE
    wait_for(lambda: write(small, later).status_code == 204)
    assert seen(small, "prometheus") == 120
