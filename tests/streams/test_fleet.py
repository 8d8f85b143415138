"""Neither scoring many entities in one kernel nor letting idle ones leave memory changes any outcome."""

import numpy as np
import pytest

from aloof.engine import pipeline
from aloof.engine.entity import Entity
from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Batch, KnownField
from aloof.model.controls import Mute
from aloof.streams import entries, replica, runtime, shelf
from tests.streams.outcomes import outcomes
from tests.streams.traffic import CONFIGS, record, traffic, unbroken
from tests.support.redis_server import RedisServer
from tests.support.server import history, in_process, post, problem, results, seen, wait_for

HOSTS = [(("host", str(at)),) for at in range(12)]
START, STEP = 1_800_000_000 * 10**6, 15 * 10**6


def fleet_log(names, config, scrapes=700):
    """Spikes, steps, resets, missing values, gaps, repeats and hosts that skip a scrape, among the controls."""
    random, fields = np.random.default_rng(5), {name: KnownField(name, "feature") for name in names}
    values = random.normal(50, 1, (2 * scrapes, len(HOSTS), len(names)))
    values[random.random(values.shape) < 0.002] += 60
    values[500:800, 3] += 30
    for at in (at for at, name in enumerate(names) if name.endswith("_total")):
        values[:, :, at] = values[:, :, at].cumsum(axis=0) % 20_000
    controls = {
        200: entries.MutesEntry([Mute("m", HOSTS[2], START + 200 * STEP, START + 260 * STEP, START, False, None)]),
        300: entries.MutesEntry([]),
        350: entries.ResetEntry(HOSTS[1]),
        400: entries.ForgetEntry(HOSTS[4], START, START + 390 * STEP),
        450: entries.EndEntry(HOSTS[3:6]),
        500: entries.ConfigEntry({**config, "window": {"size": 120}}),
        550: entries.TickEntry(START + 550 * STEP),
    }
    yield entries.ConfigEntry(config)
    sent = np.zeros(len(HOSTS), int)
    for scrape in range(scrapes):
        chances = np.full(len(HOSTS), 0.9) * (np.arange(len(HOSTS)) < (9 if scrape % 100 < 60 else 12))
        hosts = np.flatnonzero(random.random(len(HOSTS)) < chances)
        owners = np.concatenate([np.arange(len(hosts)), np.flatnonzero(random.random(len(hosts)) < 0.2)])
        table = np.empty((len(owners), len(names)))
        for row, host in enumerate(hosts[owners]):
            table[row], sent[host] = values[sent[host], host], sent[host] + 1
        table[0, 0] = np.nan if scrape % 37 == 0 else table[0, 0]
        times = START + scrape * STEP + np.arange(len(owners))
        labels = [HOSTS[host] for host in hosts]
        batch = Batch(START + scrape * STEP + 5, times, names, table, labels, owners.astype(np.int32), {}, fields)
        yield entries.PointsEntry(batch, None, scrape % 20 == 19, False)
        yield from [controls[scrape]] if scrape in controls else ()


@pytest.mark.parametrize(
    ("names", "config"),
    [
        (("value",), {"window": {"size": 150}, "alerting": {"open_after": 3, "stale_after": "40s"}}),
        (("value_total",), {"window": {"size": 150, "age": "30m"}, "history": {"size": 0}}),
        (("value",), {"window": {"size": 150}, "history": {"size": 2}}),
        (("a", "b_total", "c_total"), {"window": {"size": 150}, "learn": "inliers"}),
    ],
)
def test_replies_events_and_stored_bytes_are_those_of_one_entity_at_a_time(names, config, monkeypatch):
    log, swept, sweep = list(fleet_log(names, config)), [], Pipeline.sweep

    def counted(self, batch):
        crowd, parts = sweep(self, batch)
        swept.append(len(crowd.entities) if crowd else 0)
        return crowd, parts

    monkeypatch.setattr(Pipeline, "sweep", counted)
    found, recalled = outcomes(log, resting=True)
    assert sum(swept) > 3000
    assert len(recalled) > 200
    monkeypatch.setattr(pipeline, "CROWD", 10**9)
    expected, _ = outcomes(log, resting=False)
    assert sum(len(events) for _, events, *_ in expected) > 20
    for position, step in enumerate(expected):
        assert found[position] == step, position


@pytest.fixture
def _soon_idle(monkeypatch):
    monkeypatch.setattr(replica, "IDLE_SECONDS", 0.5)
    monkeypatch.setattr(runtime, "RELEASE_SECONDS", 0.03)


def in_memory(app):
    assert seen(app, "web")  # Which also keeps the stream as a whole in use.
    entities = app.app.state.runtime.streams.residents.held("web").pipeline.entities
    return [labels[0][1] for labels, entity in entities.items() if isinstance(entity, Entity)]


@pytest.mark.usefixtures("_soon_idle")
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_idle_entities_leave_memory_and_come_back_the_same(api, single, config):
    points = traffic(1300, "abc")
    verdicts = unbroken(api, "web", config, points[:900])
    wait_for(lambda: not in_memory(api))
    assert len(history(api, "web", label="host=b")) == 300
    assert len(api.get("/v1/streams/web/entities").json()["entities"]) == 3
    assert in_memory(api) == []
    verdicts += results(post(api, "web", points[900:901]))
    assert in_memory(api) == ["a"]
    verdicts += results(post(api, "web", points[901:]))
    assert verdicts == unbroken(single, "web", config, points)
    wait_for(lambda: not in_memory(api))
    assert record(api, "web") == record(single, "web")


@pytest.mark.usefixtures("_soon_idle")
def test_an_entity_that_another_replica_has_written_anew_is_still_found(redis_url, start_app, single, monkeypatch):
    app, points = start_app(redis_url), traffic(4000, "ab")
    verdicts = unbroken(app, "web", {}, points[:500])
    wait_for(lambda: not in_memory(app))
    monkeypatch.setattr(replica, "IDLE_SECONDS", 600)
    verdicts += results(post(start_app(redis_url), "web", points[500:3000]))
    assert verdicts + results(post(app, "web", points[3000:])) == unbroken(single, "web", {}, points)


@pytest.mark.usefixtures("_soon_idle")
def test_a_point_for_a_resting_entity_is_refused_while_the_store_is_away(tmp_path, start_app, monkeypatch):
    (tmp_path / "redis").mkdir()
    with RedisServer(tmp_path / "redis") as redis, in_process(redis.url) as app:
        unbroken(app, "web", {}, traffic(20, "ab"))
        wait_for(lambda: not in_memory(app))
        monkeypatch.setattr(replica, "IDLE_SECONDS", 600)
        redis.stop()
        problem(post(app, "web", traffic(1, "a")), 503)
        redis.start()
        assert results(wait_for(lambda: (it := post(app, "web", traffic(1, "a"))).is_success and it))[0]["seq"] == 10


def test_a_restart_leaves_the_idle_entities_of_a_large_stream_in_the_store(store_url, monkeypatch):
    with in_process(store_url) as app:
        unbroken(app, "web", {}, traffic(30, "abc"))
    monkeypatch.setattr(shelf, "FETCHED", 2)
    monkeypatch.setattr(replica, "IDLE_SECONDS", 0)
    with in_process(store_url) as app:
        assert in_memory(app) == []
        assert [result["seq"] for result in results(post(app, "web", traffic(3, "abc")))] == [10, 10, 10]


def test_a_crowd_of_new_entities_may_send_no_values(sqlite_api):
    assert len(results(post(sqlite_api, "web", [{"host": host, "cpu": None} for host in "abcde"]))) == 5
