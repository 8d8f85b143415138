"""A stream whose shards are scored by several replicas answers as one log in one process does."""

import asyncio
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from aloof.config_file import ConfigFile, Gauges
from aloof.model.times import DAY
from aloof.store.open import open_store
from aloof.streams.budget import entity_bytes
from aloof.streams.clock import now
from aloof.streams.intake_defaults import TELEMETRY_CONFIG
from aloof.streams.spread import peers
from aloof.streams.spread.placement import scorer_of
from tests.support.remote_write import scrapes, write
from tests.support.server import events, in_process, post, problem, results, seen, wait_for

STREAM = "/v1/streams/prometheus"
HOSTS = 36
GAUGES = ConfigFile(gauges=Gauges(streams=["prometheus"]))


def scrape(first, count, hosts=HOSTS):
    """Every third host jumps at sample 150."""
    values = np.random.default_rng(0).normal(50, 1, (hosts, 200))
    values[::3, 150:] += 80
    labels = [{"__name__": "load", "host": f"h{at}", "cpu": str(at % 2)} for at in range(hosts)]
    return [(its, scrapes(row[first : first + count].tolist(), first)) for its, row in zip(labels, values, strict=True)]


def metric(http, name):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def scorers(http):
    return len(http.app.state.runtime.spread.peers.scorers())


@pytest.fixture
def replicas(redis_url, start_app):
    apps = [start_app(redis_url, config=GAUGES) for _ in range(3)]
    wait_for(lambda: all(scorers(app) == 3 for app in apps))
    return apps


@pytest.fixture
def fed(replicas, sqlite_url, start_app):
    single = start_app(sqlite_url, config=GAUGES)
    for turn, first in enumerate(range(0, 160, 20)):
        for http in (single, replicas[turn % 3], replicas[(turn + 1) % 3]):  # The repeat counts once.
            assert write(http, scrape(first, 20)).status_code == 204
    for http in (single, replicas[0]):
        assert seen(http, "prometheus") == 160 * HOSTS  # Which waits for the scoring.
    return single, replicas


def pages(http, path, key, **params):
    found, after = [], None
    while True:
        page = http.get(f"{STREAM}/{path}", params=params | ({"after": after} if after else {})).json()
        found += page[key]
        if not (after := page["next"]):
            return found


def unordered(items):
    return sorted(map(repr, items))


def test_each_replica_scores_its_share_and_all_read_as_one(fed):
    single, replicas = fed
    summary = single.get(STREAM).json()
    assert (summary["seen"], summary["open_incidents"]) == (160 * HOSTS, HOSTS // 3)
    summary["config"]["shards"] = 4
    entity = single.get(f"{STREAM}/entities").json()["entities"][5]["id"]
    incident = single.get("/v1/incidents").json()["incidents"][0]["id"]
    for http in replicas:
        assert http.get(STREAM).json() == summary
        assert http.get("/v1/streams").json() == {"streams": [summary]}
        assert pages(http, "entities", "entities", limit=7) == pages(single, "entities", "entities", limit=50)
        assert unordered(pages(http, "history", "results", limit=700)) == unordered(pages(single, "history", "results"))
        assert unordered(events(http)) == unordered(events(single))
        for path in (
            *("ranking?limit=20", "ranking?label=host=h4", "diagnostics?label=host=h7", "plane?label=host=h3"),
            *("chart?label=host=h9", f"chart?incident={incident}", "chart?label=host=nobody", "diagnostics?label=a=b"),
            *(f"entities/{entity}", "entities/nobody", "incidents?limit=5", f"incidents/{incident}", "incidents/none"),
        ):
            ours, theirs = http.get(f"{STREAM}/{path}"), single.get(f"{STREAM}/{path}")
            assert (ours.status_code, ours.json()) == (theirs.status_code, theirs.json()), path
        assert http.get("/v1/incidents").json() == single.get("/v1/incidents").json()
        assert metric(http, "aloof_entity_incident_open") == HOSTS // 3
    scored = [metric(http, "aloof_points_total") for http in replicas]
    assert sum(scored) == 160 * HOSTS
    assert min(scored) > 160 * HOSTS / 8
    assert sorted(len(http.app.state.runtime.streams.residents.shards()) for http in replicas) == [1, 1, 2]


def test_controls_reach_the_shards_that_they_are_about(fed):
    single, replicas = fed
    incident = single.get(f"{STREAM}/incidents", params={"label": "host=h6"}).json()["incidents"][0]["id"]
    point = {"__name__": "load", "cpu": 1, "value": 70, "time": 1_767_228_100}
    steps = [
        ("POST", "/score", [{**point, "host": f"h{at}"} for at in (1, 3, 5, 1, 99)]),
        ("POST", "/points", {**point, "host": "h1"}),
        ("POST", "/feedback", {"verdict": "normal", "incident": incident}),
        ("POST", "/feedback", {"verdict": "fault", "seq": 155, "labels": {"host": "h9"}}),
        ("POST", "/feedback", {"verdict": "fault", "seq": 155, "labels": {"cpu": "0"}}),
        ("POST", "/mute", {"from": 1_767_225_600, "to": 1_767_325_600, "labels": {"host": "h12"}}),
        ("POST", "/mute", {"duration": "1h", "labels": {"hots": "h12"}}),
        ("POST", "/forget", {"to": 1_767_225_900, "labels": {"cpu": "1"}}),
        ("POST", "/reset", {"labels": {"host": "h15"}}),
        ("POST", "/reset", {"labels": {"host": "nobody"}}),
        ("PATCH", "", {"group_by": ["hots"]}),
        ("PATCH", "", {"alerting": {"sensitivity": 2}}),
        ("PUT", "", {"kind": "records"}),
        ("POST", "/preview", {"alerting": {"sensitivity": 0.01}}),
    ]
    for turn, (method, path, body) in enumerate(steps):
        ours, theirs = (http.request(method, STREAM + path, json=body) for http in (replicas[turn % 3], single))
        assert ours.status_code == theirs.status_code, ours.text
        ours, theirs = ours.json(), theirs.json()
        for reply in (ours, theirs):
            reply.get("config", {}).pop("shards", None)
            reply.get("present", {}).get("incidents", []).sort(key=repr)
        assert ours == theirs, path
    for http in (single, replicas[0]):
        write(http, scrape(160, 40))
    assert unordered(pages(replicas[1], "history", "results")) == unordered(pages(single, "history", "results"))
    assert unordered(events(replicas[2])) == unordered(events(single))


def test_what_shards_rule_out_is_refused(replicas):
    write(http := replicas[0], scrape(0, 2))
    assert problem(http.patch(STREAM, json={"shards": 2}), 422)["field"] == "shards"
    two = [{"__name__": "load", "host": host, "value": 1} for host in ("h0", "h1")]
    assert "one entity at a time" in problem(post(http, "prometheus", two), 422)["detail"]
    assert seen(http, "prometheus") == 2 * HOSTS


def test_max_entities_holds_for_the_whole_stream(replicas):
    assert replicas[0].put(STREAM, json={"shards": 4, "max_entities": 10}).status_code == 201
    for turn, http in enumerate(replicas):
        reply = write(http, scrape(turn, 1))
        assert reply.status_code == 400
        assert f"Refused: {HOSTS - 10} of new series" in reply.text
    assert replicas[1].get(STREAM).json()["entities"] == 10
    assert seen(replicas[2], "prometheus") == 30


def test_a_deleted_stream_leaves_no_shard_and_can_begin_again_without_any(replicas, redis_server):
    write(replicas[0], scrape(0, 5))
    assert replicas[1].delete(STREAM).status_code == 204
    assert redis_server.client().keys("*prometheus*") == []
    problem(replicas[2].get(STREAM), 404)
    replicas[2].put(STREAM, json={})
    assert len(results(post(replicas[0], "prometheus", [{"host": "a", "x": 1}, {"host": "b", "x": 1}]))) == 2
    assert write(replicas[0], scrape(5, 1)).status_code == 204
    assert seen(replicas[1], "prometheus") == HOSTS + 2


def test_shards_move_as_replicas_come_and_go(redis_url, start_app):
    first = start_app(redis_url)
    write(first, scrape(0, 10))
    held = first.app.state.runtime.streams.residents.shards
    assert len(held()) == 4
    with in_process(redis_url) as second:
        wait_for(lambda: scorers(first) == scorers(second) == 2)
        write(first, scrape(10, 10))
        wait_for(lambda: len(held()) == 2)
        assert seen(second, "prometheus") == 20 * HOSTS
        assert metric(second, "aloof_points_total") > 0
    assert write(first, scrape(20, 10)).status_code == 204
    assert seen(first, "prometheus") == 30 * HOSTS


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 7, 20])
def test_shares_are_even_and_a_newcomer_moves_few_shards(count):
    names, shards = tuple(f"r{at}" for at in range(count + 1)), [f"s/{at}/64" for at in range(64)]
    before, after = ([scorer_of(shard, replicas) for shard in shards] for replicas in (names[:-1], names))
    assert set(Counter(before).values()) <= {64 // count, 64 // count + 1}
    assert sum(one != other for one, other in zip(before, after, strict=True)) <= 64 / (count + 1) + 16


@pytest.mark.anyio
async def test_calls_carry_more_than_redis_lets_a_listener_lag_and_end_when_the_peer_dies(redis_url, monkeypatch):
    monkeypatch.setattr(peers, "BEAT_SECONDS", 0.15)
    stuck = asyncio.Event()

    async def serve(request):
        if request == b"stick":
            stuck.set()
            await asyncio.sleep(60)
        return request[::-1]

    stores = [open_store(redis_url) for _ in range(2)]
    caller, callee = both = [peers.Peers(store.bus, serve) for store in stores]
    for store, peer in zip(stores, both, strict=True):
        await store.check()
        peer.start()
        await peer.met.wait()
    large = np.random.default_rng(0).bytes(40 * 2**20 + 5)
    assert await caller.call(callee.name, large) == large[::-1]
    assert await caller.call("nobody", b"") is None
    call = asyncio.ensure_future(caller.call(callee.name, b"stick"))
    await stuck.wait()
    await stores[1].close()
    with pytest.raises(peers.Unavailable, match="went away"):
        await call
    for task in callee._tasks:
        task.cancel()
    for peer in both:
        await peer.stop()
    await stores[0].close()


def test_a_page_of_history_may_end_where_a_shard_does(replicas):
    write(http := replicas[0], scrape(0, 2))
    whole = pages(http, "history", "results")
    assert len(whole) == 2 * HOSTS
    assert pages(http, "history", "results", limit=2) == whole


def test_a_full_budget_refuses_only_a_config_that_takes_more(redis_url, start_app):
    http = start_app(redis_url, memory_budget=HOSTS * entity_bytes(TELEMETRY_CONFIG, 1))
    assert write(http, scrape(0, 2)).status_code == 204
    config = http.get(STREAM).json()["config"]
    http.portal.call(http.app.state.runtime.intake.drain)  # Until then, memory is also held for the new series.
    assert http.put(STREAM, json=config).status_code == 200
    assert http.patch(STREAM, json={"alerting": {"sensitivity": 2}}).status_code == 200
    assert http.patch(STREAM, json={"window": {"size": 500}}).status_code == 200
    problem(http.patch(STREAM, json={"window": {"size": 2 * config["window"]["size"]}}), 413)
    assert http.patch(STREAM, json={"window": config["window"]}).status_code == 200


def test_mutes_that_ended_long_ago_make_way(redis_url, start_app, monkeypatch):
    write(http := start_app(redis_url), scrape(0, 2))
    with monkeypatch.context() as past:
        past.setattr("aloof.api.controls.now", lambda: now() - 2 * DAY)
        assert http.post(f"{STREAM}/mute", json={"from": 1_700_000_000, "to": 1_700_000_100}).status_code == 200
    assert len(http.post(f"{STREAM}/mute", json={"duration": "1h"}).json()["mutes"]) == 1


def test_samples_that_meet_a_delete_are_asked_for_again(redis_url, start_app, monkeypatch):
    http = start_app(redis_url)
    streams = http.app.state.runtime.streams
    ensure = streams.ensure

    async def ensure_and_delete(name, config):
        state = await ensure(name, config)
        await streams.delete(name)
        return state

    with monkeypatch.context() as racing:
        racing.setattr(streams, "ensure", ensure_and_delete)
        assert write(http, scrape(0, 2)).status_code == 503
    assert write(http, scrape(0, 2)).status_code == 204
    assert seen(http, "prometheus") == 2 * HOSTS


@pytest.mark.anyio
async def test_a_call_ends_if_its_reply_came_while_the_caller_was_reconnecting(redis_url, redis_server):
    async def serve(request):
        return request

    stores = [open_store(redis_url) for _ in range(2)]
    caller, callee = both = [peers.Peers(store.bus, serve) for store in stores]
    redis, listeners = redis_server.client(), []
    for store, peer in zip(stores, both, strict=True):
        await store.check()
        peer.start()
        await peer.met.wait()
        listeners = listeners or redis.client_list(_type="pubsub")
    redis.client_kill_filter(_id=listeners[0]["id"])
    async with asyncio.timeout(30):
        while caller._life < 2:
            with suppress(peers.Unavailable):
                await caller.call(callee.name, b"lost")
        assert await caller.call(callee.name, b"heard") == b"heard"
    for store, peer in zip(stores, both, strict=True):
        await peer.stop()
        await store.close()
