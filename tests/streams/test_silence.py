"""`stale_after`, and that incidents are a function of the log."""

import time

import pytest

from aloof.streams import runtime, service
from tests.api.test_service import samples
from tests.streams.traffic import cut, record
from tests.support.readings import START, Feed, calm
from tests.support.server import events, in_process, incidents, post, results, wait_for


@pytest.fixture
def wait_minutes(monkeypatch):
    """Moves the service's clock on."""
    ahead = [0]

    def now():
        return time.time_ns() // 1000 + ahead[0] * 60_000_000

    monkeypatch.setattr(runtime, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(service, "GRACE", 0)
    for module in (runtime, service):
        monkeypatch.setattr(module, "now", now)
    return lambda minutes: ahead.append(ahead.pop() + minutes)


def wait_for_looks(api):
    def looks():
        return samples(api).get(("aloof_store_duration_seconds_count", "due"), 0)

    enough = looks() + 3
    wait_for(lambda: looks() >= enough)


def test_a_tick_and_a_gap_in_a_file_give_the_same_incidents(wait_minutes, store_url, start_app, single):
    with in_process(store_url) as api:
        feed = Feed(api, stale_after="10m")
        before = feed.points([*calm(30), 90])
        verdicts = results(post(api, "web", before))
        wait_for_looks(api)
        assert [it["cause"] for it in incidents(api, "web")] == ["outliers"]  # Old times alone are no silence.
    # No process holds the stream now.
    apps = [start_app(store_url) for _ in range(2 if store_url.startswith("redis") else 1)]
    wait_minutes(11)
    wait_for(lambda: len(events(apps[0])) > 2)
    wait_for_looks(apps[-1])
    assert [(it["cause"], it["ending"]) for it in incidents(apps[0], "web")] == [
        ("outliers", "stale"),
        ("silence", None),
    ]
    assert incidents(apps[0], "web")[1]["summary"] == "No point since 2023-11-14T22:43:20Z"

    feed.time += 30 * 60
    verdicts += results(post(apps[-1], "web", after := feed.points([50, 150])))
    assert [it["ending"] for it in incidents(apps[0], "web")] == ["stale", "recovered", None]
    Feed(single, stale_after="10m")
    assert results(post(single, "web", before + after)) == verdicts
    assert (events(single), incidents(single, "web")) == (events(apps[0]), incidents(apps[0], "web"))


def test_only_entities_that_are_expected_to_speak_fall_silent(wait_minutes, sqlite_api):
    feed = Feed(sqlite_api, stale_after="10m")
    post(sqlite_api, "web", [{"host": host, "x": 1} for host in ("dead", "alive", "muted", "retired")])
    feed.control("backfill", {"host": "past", "x": 1})
    feed.control("mute", {"duration": "1h"}, label="host=muted")
    feed.control("reset", label="host=retired")
    wait_minutes(6)
    post(sqlite_api, "web", {"host": "alive", "x": 1})
    sqlite_api.portal.call(sqlite_api.app.state.runtime.streams.residents.release, 0)

    def silent():
        wait_for_looks(sqlite_api)
        return [it["labels"]["host"] for it in incidents(sqlite_api, "web", status="open")]

    for minutes, expected in [(6, ["dead"]), (55, ["dead", "alive"]), (5, ["dead", "alive", "muted"])]:
        wait_minutes(minutes)
        wait_for(lambda: len(silent()) >= len(expected))  # noqa: B023
        assert silent() == expected


def test_a_late_point_ends_a_silence_and_its_gap_is_not_reported_again(wait_minutes, sqlite_api):
    feed = Feed(sqlite_api, stale_after="10m")
    feed.send(calm(3))
    wait_minutes(11)
    wait_for(lambda: incidents(sqlite_api, "web"))
    post(sqlite_api, "web", [{"time": START, "x": 50}, {"time": START + 3600, "x": 50}])
    assert [it["ending"] for it in incidents(sqlite_api, "web")] == ["recovered"]


def test_a_silence_after_the_last_possible_time_is_reported(wait_minutes, sqlite_api):
    Feed(sqlite_api, stale_after="10m")
    results(post(sqlite_api, "web", {"time": "9999-12-31T23:59:00Z", "x": 1}))
    wait_minutes(11)
    assert wait_for(lambda: incidents(sqlite_api, "web"))[0]["began"].startswith("9999-12-31T23:59:59")


def test_senders_get_time_to_come_back_after_a_start(wait_minutes, monkeypatch, sqlite_api):
    monkeypatch.setattr(service, "GRACE", 60_000_000)
    Feed(sqlite_api, stale_after="10m").send([50])
    wait_minutes(11)
    wait_for_looks(sqlite_api)
    assert incidents(sqlite_api, "web") == []
    monkeypatch.setattr(service, "GRACE", 0)
    assert wait_for(lambda: incidents(sqlite_api, "web"))


def test_batching_restarts_and_replicas_change_no_incident(store_url, start_app, single):
    apps = [start_app(store_url) for _ in range(2 if store_url.startswith("redis") else 1)]
    values = [*calm(60), 70, 75, *calm(40), *calm(220, 90), *calm(60), 140, 150, 50, 155, *calm(30), 5, 9, *calm(25)]
    for api in (single, apps[0]):
        feed = Feed(api, config={"window": {"size": 150}}, open_after=2, stale_after="10m")
    points = feed.points([{"x": x, "n_total": at * 60 % 9000} for at, x in enumerate(values)])
    del points[385:400]
    points = [{**point, "host": host} for point in points for host in "ab"]
    feedback = {"verdict": "normal", "seq": 61, "labels": {"host": "b"}}
    for part, control in [(points[:130], ("feedback", feedback)), (points[130:], ("forget", {"to": START + 20_000}))]:
        expected, verdicts = results(post(single, "web", part)), []
        for at, batch in enumerate(cut(part, 60)):
            api = apps[at % len(apps)]
            foretold = results(api.post(f"{feed.url}/score", json=batch[0]))
            verdicts += results(post(api, "web", batch))
            assert foretold == [verdicts[-len(batch)]]
            if at % 3 == 0:
                api.portal.call(api.app.state.runtime.streams.residents.release, 0)
        assert verdicts == expected
        for api in (single, apps[-1]):
            api.post(f"{feed.url}/{control[0]}", json=control[1]).raise_for_status()
    assert (record(apps[0], "web"), incidents(apps[0], "web")) == (record(single, "web"), incidents(single, "web"))
    assert {it["ending"] for it in incidents(single, "web")} >= {"recovered", "new_baseline", "stale"}
