"""A batch is scored while it is appended, and answered while it is committed. Neither changes any result."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from types import SimpleNamespace

import pytest

from aloof.engine import threads
from aloof.model.errors import Unavailable
from aloof.streams import overlap, residents
from tests.streams.traffic import LOF, record, traffic, unbroken
from tests.support.redis_server import RedisServer
from tests.support.server import events, history, post, problem, results, seen, wait_for

pytestmark = pytest.mark.usefixtures("no_sweeper")

POINTS = traffic(3000)
BATCHES = [POINTS[start : start + 100] for start in range(0, len(POINTS), 100)]
QUIET = {**LOF, "alerting": {"threshold": 1e9}}


@pytest.fixture(autouse=True)
def _however_slow_the_machine(monkeypatch):
    monkeypatch.setattr(overlap, "REPLAY_SECONDS", 600)
    monkeypatch.setattr(overlap, "are_cores_short", lambda: False)


class Watched:
    """An app whose bets and loads are counted, and whose commits can be held."""

    def __init__(self, app):
        self.app, self.bets, self.loads, self.verdicts = app, 0, 0, []
        self.may_commit = threading.Event()
        self.may_commit.set()
        # The one sweep at the start may come late, and would keep the stream while it waits for a held commit.
        app.app.state.runtime._catch_up = lambda _name: asyncio.sleep(0)
        self.store = store = app.app.state.runtime.store
        append, load, commit = store.append, store.load, store.commit

        async def counted_append(log, after, draft):
            self.bets += draft.only_next
            return await append(log, after, draft)

        async def counted_load(log):
            self.loads += 1
            return await load(log)

        async def held_commit(*arguments):
            assert await asyncio.to_thread(self.may_commit.wait, 20)
            return await commit(*arguments)

        store.append, store.load, store.commit = counted_append, counted_load, held_commit

    def send(self, batches):
        for batch in batches:
            self.verdicts += results(post(self.app, "web", batch, batch[0]["id"]))


def betting(app, config=LOF):
    """It has had six batches, and will bet on the next."""
    unbroken(app, "web", config, [])
    watched = Watched(app)
    watched.send(BATCHES[:6])
    assert watched.bets
    watched.bets = watched.loads = 0
    return watched


def assert_as_unbroken(watched, single, count=30, config=LOF):
    assert watched.verdicts == unbroken(single, "web", config, POINTS[: 100 * count])
    assert record(watched.app, "web") == record(single, "web")


def test_bets_that_are_won(api, single):
    watched = betting(api)
    watched.send(BATCHES[6:])
    assert (watched.bets, watched.loads) == (24, 0)
    assert_as_unbroken(watched, single)


def test_no_bet_takes_a_core_that_small_requests_need(api, single, monkeypatch):
    monkeypatch.setattr(residents, "LINGERING", 0)
    watched = betting(api)
    monkeypatch.setattr(threads, "config", SimpleNamespace(NUMBA_NUM_THREADS=2))
    monkeypatch.setattr(overlap, "are_cores_short", threads.are_cores_short)
    watched.send(BATCHES[6:8])
    assert watched.bets == 2
    monkeypatch.setattr(residents, "LINGERING", 600 * residents.SECOND)
    results(post(api, "other", {"x": 1}))
    watched.send(BATCHES[8:20])
    assert watched.bets == 2
    monkeypatch.setattr(residents, "LINGERING", 0)
    results(post(api, "other", {"x": 2}))
    watched.send(BATCHES[20:])
    assert watched.bets == 12
    assert_as_unbroken(watched, single)


def test_a_bet_that_is_lost_to_another_writer(redis_url, start_app, single):
    watched, other = betting(start_app(redis_url)), start_app(redis_url)
    watched.verdicts += results(post(other, "web", BATCHES[6]))
    watched.send(BATCHES[7:])
    assert (watched.bets, watched.loads) == (1, 1)
    assert_as_unbroken(watched, single)


def test_apps_that_write_in_turn_never_bet(redis_url, start_app):
    apps = [Watched(start_app(redis_url)) for _ in range(2)]
    for batch, watched in zip(BATCHES, cycle(apps)):
        watched.send([batch])
    assert [(watched.bets, watched.loads) for watched in apps] == [(0, 1)] * 2


@pytest.mark.parametrize(("remembered", "lost"), [(overlap.KEYS, 0), (1, 1)])
def test_a_repeated_key(api, single, monkeypatch, remembered, lost):
    monkeypatch.setattr(overlap, "KEYS", remembered)
    watched = betting(api)
    assert results(post(api, "web", BATCHES[4], BATCHES[4][0]["id"])) == watched.verdicts[400:500]
    assert (watched.bets, seen(api, "web"), watched.loads) == (lost, 600, lost)
    watched.send(BATCHES[6:])
    assert_as_unbroken(watched, single)


def test_a_full_redis_leaves_nothing_learnt_and_costs_one_load(tmp_path, start_app, single):
    with RedisServer(tmp_path / "redis") as redis, redis.client() as admin:
        watched = betting(start_app(redis.url))
        admin.config_set("maxmemory", 1)
        for batch in BATCHES[20:24]:
            problem(post(watched.app, "web", batch), 503)
            assert seen(watched.app, "web") == 600
        admin.config_set("maxmemory", 0)
        wait_for(lambda: watched.app.get("/readyz").is_success)
        watched.send(BATCHES[6:])
        assert (watched.bets, watched.loads) == (1, 1)
        assert_as_unbroken(watched, single)


def test_a_loss_is_reported_though_a_bet_met_the_outage(tmp_path, start_app):
    with RedisServer(tmp_path / "redis") as redis:
        watched = betting(start_app(redis.url))
        assert seen(watched.app, "web") == 600
        restore = redis.snapshot()
        watched.send(BATCHES[6:8])
        redis.pause()
        problem(post(watched.app, "web", BATCHES[8]), 503)
        redis.resume()
        wait_for(lambda: watched.app.get("/readyz").is_success)
        restore()
        assert (watched.bets, seen(watched.app, "web")) == (3, 600)
        assert "aloof.store.rewound" in [event["type"] for event in events(watched.app)]


def test_a_bet_that_was_stored_and_never_heard_of(api, single):
    watched = betting(api)
    append = watched.store.append

    async def unheard(*arguments):
        await append(*arguments)
        raise Unavailable("The store is away.", "Try again.")

    watched.store.append = unheard
    problem(post(api, "web", BATCHES[6], BATCHES[6][0]["id"]), 503)
    watched.store.append = append
    watched.send(BATCHES[6:])
    assert_as_unbroken(watched, single)


def test_a_bet_that_crashes_the_scorer_is_set_aside(api, single, scorer):
    watched = betting(api)
    poison = [*BATCHES[20][1:], {**BATCHES[20][0], "id": "raise"}]
    assert "set aside" in problem(post(api, "web", poison), 422)["detail"]
    assert watched.bets == 1
    watched.send(BATCHES[6:])
    assert watched.verdicts == unbroken(single, "web", LOF, POINTS)


@pytest.mark.parametrize("limit", ["LIGHT_BYTES", "REPLAY_SECONDS"])
def test_no_bet_risks_a_slow_load(api, monkeypatch, limit):
    watched = betting(api)
    monkeypatch.setattr(overlap, limit, 0)
    watched.send(BATCHES[6:8])
    assert watched.bets == 0


def test_a_checkpoint_holds_the_state_of_its_own_entry_however_late_it_is_written(redis_url, start_app, single):
    watched = betting(start_app(redis_url), QUIET)
    watched.may_commit.clear()
    watched.send(BATCHES[6:])
    watched.may_commit.set()
    assert watched.app.get("/v1/streams").json()["streams"][0]["seen"] == len(POINTS)
    assert watched.app.portal.call(watched.store.load, "web").cursor.position > 7
    watched.app = start_app(redis_url)
    assert_as_unbroken(watched, single, config=QUIET)


def test_another_app_has_what_was_answered_before_its_commit(redis_url, start_app, single):
    watched = betting(start_app(redis_url), QUIET)
    watched.may_commit.clear()
    watched.send(BATCHES[6:])
    watched.app = other = start_app(redis_url)
    assert results(post(other, "web", BATCHES[-1], BATCHES[-1][0]["id"])) == watched.verdicts[-100:]
    watched.may_commit.set()
    assert_as_unbroken(watched, single, config=QUIET)


@pytest.mark.parametrize(("limit", "batches"), [(None, 20), ("LOG_BYTES", 11), ("REPLAY_SECONDS", 11)])
def test_a_checkpoint_is_put_off_while_it_would_write_no_less_history(api, single, monkeypatch, limit, batches):
    monkeypatch.setattr("aloof.streams.journal._RUN_BYTES", 5000)
    monkeypatch.setattr("aloof.streams.state.REPLAY_SECONDS", 600)
    monkeypatch.setattr("aloof.streams.shelf.BATCHED", 0)
    if limit:
        monkeypatch.setattr(f"aloof.streams.state.{limit}", 0)
    config, points = {**LOF, "history": {"size": 500}}, [{**point, "id": None} for point in POINTS[:2100]]
    unbroken(api, "web", config, [])
    runtime = api.app.state.runtime
    for start in range(0, len(points), 100):
        results(post(api, "web", points[start : start + 100]))
        assert sum(len(run) for run in runtime.streams.residents.held("web").journals[()]._open) < 600
    unbroken(single, "web", config, points)
    assert record(api, "web") == record(single, "web")
    assert api.portal.call(runtime.store.load, "web").cursor.position == 1 + batches


def test_a_batch_with_events_waits_for_its_commit(api):
    watched = betting(api)
    before = len(events(api))
    watched.may_commit.clear()
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(watched.send, BATCHES[6:9])
        with pytest.raises(TimeoutError):
            sending.result(0.5)
        watched.may_commit.set()
        sending.result()
    assert watched.verdicts[801]["outlier"]
    assert len(events(api)) > before


@contextmanager
def after_a_failed_commit(api):
    """The seventh batch has been answered, and commits fail until the end."""

    async def away(*_):
        raise Unavailable("The store is away.", "Try again.")

    watched = betting(api, QUIET)
    assert seen(api, "web") == 600
    commit, watched.store.commit = watched.store.commit, away
    watched.send(BATCHES[6:7])
    yield watched
    watched.store.commit = commit


def test_after_a_commit_has_failed_batches_wait_for_theirs(api, single):
    with after_a_failed_commit(api) as watched:
        problem(post(api, "web", BATCHES[7], BATCHES[7][0]["id"]), 503)
    watched.send(BATCHES[7:])
    assert_as_unbroken(watched, single, config=QUIET)


def test_the_list_of_streams_makes_a_commit_that_has_failed(api):
    with after_a_failed_commit(api):
        assert api.get("/v1/streams").json()["streams"][0]["seen"] == 600
    assert api.get("/v1/streams").json()["streams"][0]["seen"] == 700


def test_a_read_has_the_history_of_a_checkpoint_that_redis_has_lost(tmp_path, start_app, monkeypatch):
    with RedisServer(tmp_path / "redis") as redis:
        watched = betting(start_app(redis.url), QUIET)
        assert seen(watched.app, "web") == 600
        monkeypatch.setattr("aloof.streams.state.StreamState.checkpoint_due", lambda *_: True)
        watched.may_commit.clear()
        watched.send(BATCHES[6:7])
        lose_the_commit = redis.snapshot()
        watched.may_commit.set()
        assert watched.app.get("/v1/streams").json()["streams"][0]["seen"] == 700
        lose_the_commit()
        assert [point["id"] for point in history(watched.app, "web")] == [point["id"] for point in POINTS[:700]]
