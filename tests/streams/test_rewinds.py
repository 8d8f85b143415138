"""A replica says so when the store has lost entries, and only then."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import pytest

from aloof.store.base import Trail
from aloof.store.redis.store import RedisStore
from aloof.streams.service import Streams
from aloof.streams.witness import count_lost
from tests.streams.traffic import LOF, traffic, unbroken
from tests.support.remote_write import scrapes, write
from tests.support.server import events, history, post, problem, results, seen, wait_for


@pytest.fixture
def no_sweeps(no_sweeper, monkeypatch):
    monkeypatch.setattr(RedisStore, "sweep", AsyncMock(return_value=[]))  # Even the first would show an app entries.


@pytest.fixture
def apps(no_sweeps, redis_url, start_app):
    apps = [start_app(redis_url) for _ in range(2)]
    unbroken(apps[0], "web", LOF, traffic(5))
    return apps


def reports(app):
    return [event["data"] for event in events(app) if event["type"] == "aloof.store.rewound"]


def counted(app):
    return app.app.state.runtime.telemetry.registry.get_sample_value("aloof_store_rewinds_total")


def send(app, requests, points=1):
    """More than a thousand points bring a checkpoint."""
    for _ in range(requests):
        results(post(app, "web", traffic(points)))


@pytest.mark.parametrize("meanwhile", [(0, 1), (1, 1), (5, 1), (7, 1100)], ids=["none", "few", "past", "trimmed"])
def test_a_loss_is_reported_whatever_others_have_appended(apps, redis_server, caplog, meanwhile):
    first, second = apps
    go_back = redis_server.snapshot()
    send(first, 3)
    go_back()
    send(second, *meanwhile)
    send(first, 2)
    assert reports(first) == [{"stream": "web", "log": "web", "position": 3, "entries": 3}]
    assert (counted(first), counted(second)) == (1, 0)
    [error] = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert "lost 3 acknowledged entries of stream 'web'" in error
    assert history(first, "web") == history(second, "web")


def test_replicas_that_saw_the_same_loss_each_count_it_and_publish_it_once(apps, redis_server):
    go_back = redis_server.snapshot()
    send(apps[0], 4, 1100)
    assert seen(apps[1], "web") == 4405
    go_back()
    assert [seen(app, "web") for app in apps] == [5, 5]
    assert [counted(app) for app in apps] == [1, 1]
    assert [report["entries"] for report in reports(apps[0])] == [4]


def test_a_stream_that_is_lost_whole_is_reported_though_one_of_its_name_was_deleted(apps, redis_server):
    first, _ = apps
    first.delete("/v1/streams/web")
    go_back = redis_server.snapshot()
    send(first, 2)
    go_back()
    problem(first.get("/v1/streams/web"), 404)
    assert [(report["position"], report["entries"]) for report in reports(first)] == [(1, 2)]


def test_samples_that_were_acknowledged_and_never_scored_are_reported(no_sweeps, redis_url, redis_server, start_app):
    app = start_app(redis_url)

    def scrape(first):
        assert write(app, [({"__name__": "load"}, scrapes([1.0], first))]).status_code == 204
        app.portal.call(app.app.state.runtime.intake.drain)

    scrape(0)
    go_back = redis_server.snapshot()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Streams, "catch_up", AsyncMock())
        scrape(1)
        scrape(2)
    go_back()
    scrape(3)
    assert [(report["stream"], report["entries"]) for report in reports(app)] == [("prometheus", 2)]


def test_an_idle_replica_reports_a_loss_once_the_store_is_back(apps, redis_server):
    go_back = redis_server.snapshot()
    send(apps[0], 1)
    go_back()
    with redis_server.client() as admin:
        admin.config_set("min-replicas-to-write", 1)
        try:
            problem(apps[0].get("/readyz"), 503)
        finally:
            admin.config_set("min-replicas-to-write", 0)
    wait_for(lambda: counted(apps[0]))
    assert [report["entries"] for report in reports(apps[0])] == [1]


@pytest.mark.parametrize("change", ["trimmed", "deleted", "made again", "made again and trimmed", "set aside"])
def test_other_changes_are_no_loss(apps, scorer, change):
    first, second = apps
    send(first, 2)
    if change == "set aside":
        problem(post(second, "web", {"id": "raise", "cpu": 1, "mem": 1}), 422)
    elif change != "trimmed":
        second.delete("/v1/streams/web").raise_for_status()
    if "again" in change:
        unbroken(second, "web", LOF, traffic(1))
    if "trimmed" in change:
        send(second, 5, 1100)
    send(first, 1)
    assert (reports(first), counted(first), counted(second)) == ([], 0, 0)
    assert seen(first, "web") == seen(second, "web")


@pytest.mark.parametrize("fate", ["lost", "deleted"])
def test_a_slow_request_is_not_acknowledged_when_others_checkpoint_past_its_place(apps, redis_server, scorer, fate):
    slow, quick = apps
    go_back = redis_server.snapshot()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(post, slow, "web", {"id": "hold", "cpu": 1, "mem": 1})
        wait_for(lambda: scorer.held)
        if fate == "lost":
            go_back()
        else:
            quick.delete("/v1/streams/web")
            unbroken(quick, "web", LOF, traffic(1))
        send(quick, 4, 1100)
        scorer.go.set()
    problem(reply.result(), 503)


@pytest.mark.parametrize(
    ("ours", "theirs", "lost"),
    [
        ("abc", "abcd", 0),
        ("abc", "a", 2),
        ("abc", "axyz", 2),
        ("abc", "", 3),
        ("abc", "....e", 0),
        ("abcd", "..xyz", 2),
        ("...d", "a", 3),
        ("...d", "wxyz", 1),
    ],
)
def test_only_what_is_surely_lost_is_counted(ours, theirs, lost):
    """A letter is an entry, and a dot one that has left the trail."""
    trails = (Trail(len(it), bytearray(b"".join(8 * c.encode() for c in it.lstrip("."))), 0) for it in (ours, theirs))
    assert count_lost(*trails) == lost
