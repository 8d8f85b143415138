import re

import pytest

from aloof.engine.runs import QUIET_POINTS
from aloof.model import limits
from tests.api.test_service import samples
from tests.support.readings import START, Feed, calm, where
from tests.support.server import events, history, incidents, problem


def test_outliers_make_one_incident_that_opens_and_resolves(api):
    feed = Feed(api)
    verdicts = feed.send([*calm(50), 80, 50, 95, 50], host="a/b c")
    assert (where(verdicts, "outlier"), where(verdicts, "alert")) == ([50, 52], [50])
    (incident,) = incidents(api, "web", status="open")
    assert re.fullmatch(r"[0-9a-f]+-0", incident["id"])
    assert (incident["first_seq"], incident["last_seq"], incident["peak_seq"], incident["outliers"]) == (50, 52, 52, 2)
    assert (incident["began"], incident["latest"]) == ("2023-11-14T23:03:20Z", "2023-11-14T23:05:20Z")
    assert incident["explanation"] == verdicts[52]["explanation"]
    assert incident["summary"].startswith("x is 95, above the expected ")
    assert api.get(f"/v1/streams/web/incidents/{incident['id']}").json() == incident
    assert (feed.show()["open_incidents"], feed.show()["last_incident"]) == (1, incident["began"])

    verdicts += feed.send(calm(QUIET_POINTS + 5), host="a/b c")
    (resolved,) = incidents(api, "web")
    assert (resolved["status"], resolved["ending"], feed.show()["open_incidents"]) == ("resolved", "recovered", 0)
    published = events(api)
    assert [event["type"][6:] for event in published] == ["outlier", "incident.opened", "outlier", "incident.resolved"]
    assert published[1]["data"].pop("incident")["id"] == incident["id"]
    assert published[1]["data"] == {"stream": "web", **verdicts[50]}
    assert published[3]["data"] == {"stream": "web", **verdicts[52 + QUIET_POINTS], "incident": resolved}
    counted = samples(api)
    assert counted["aloof_incidents_opened_total", "outliers"] == 1
    assert counted["aloof_incidents_resolved_total", "recovered"] == 1


def test_a_listing_filters_pages_and_loads_no_stream(store_url, start_app):
    api = start_app(store_url)
    for name, delay in [("one", 0), ("two", 7), ("quiet", None)]:
        feed = Feed(api, name)
        for host in "ab":
            spikes = [] if delay is None else [*calm(delay), 80, *calm(QUIET_POINTS + 9), 120, *calm(QUIET_POINTS), 170]
            feed.send([*calm(30), *spikes], host=host)
    runtime = api.app.state.runtime
    api.portal.call(runtime.streams.residents.release, 0)
    restored = samples(api)["aloof_engine_duration_seconds_count", "restore"]

    def listed(**params):
        found, after = [], ""
        while after is not None:
            page = api.get("/v1/incidents", params={**params, "after": after, "limit": 5}).json()
            found, after = found + page["incidents"], page["next"]
        return found

    everything = listed()
    assert len({(it["stream"], it["id"]) for it in everything}) == len(everything) == 12
    assert everything == sorted(everything, key=lambda it: it["began"], reverse=True)
    assert listed(status="open") == [it for it in everything if it["status"] == "open"] != []
    assert listed(stream="two") == incidents(api, "two")[::-1] == [it for it in everything if it["stream"] == "two"]
    assert listed(label="Host=b") == [it for it in everything if it["labels"] == {"host": "b"}]
    assert samples(api)["aloof_engine_duration_seconds_count", "restore"] == restored
    api.delete("/v1/streams/one")
    Feed(api, "one")
    assert listed() == listed(stream="two")


def test_each_odd_record_is_an_incident_and_only_the_newest_are_kept(api, monkeypatch):
    monkeypatch.setattr(limits, "RESOLVED_INCIDENTS", 3)
    feed = Feed(api, config={"kind": "records"})
    assert where(feed.send([*calm(20), 100, 200]), "alert") == [20, 21]
    assert where(feed.send([300, 400, 500, 600]), "alert") == [0, 1, 2, 3]
    assert [(it["first_seq"], it["ending"]) for it in incidents(api, "web")] == [
        (seq, "recovered") for seq in (23, 24, 25)
    ]
    assert [event["type"][6:] for event in events(api)] == ["outlier", "incident.opened", "incident.resolved"] * 6


@pytest.mark.parametrize(
    ("alerting", "alerts", "ends"),
    [
        ({"open_after": 3, "resolve_after": 4}, [13], [18]),
        ({"open_after": "4m", "resolve_after": "3m"}, [14], [17]),
        ({"resolve_after": 1}, [0, 10, 13], [1, 12, 15]),
        ({"resolve_after": 0}, [0, 10, 11, 13, 14], [0, 10, 11, 13, 14]),
    ],
)
def test_counts_and_durations_say_when_an_incident_opens_and_resolves(sqlite_api, alerting, alerts, ends):
    feed = Feed(sqlite_api, config={"learn": "inliers"}, **alerting)
    feed.send(calm(100))
    assert where(feed.send([90, *calm(9), 90, 90, 50, 90, 90, *calm(9)]), "alert") == alerts
    resolved = [event["data"]["seq"] - 100 for event in events(sqlite_api) if event["type"].endswith("resolved")]
    assert resolved == ends


def test_late_repeated_and_future_times_do_not_count_as_time_passing(sqlite_api):
    feed = Feed(sqlite_api, resolve_after="5m", stale_after="1h")
    feed.send([*calm(30), 90])
    feed.time -= 60
    for time in (START, START + 600, feed.time, feed.time, "2099-01-01", feed.time + 240):
        sqlite_api.post(f"{feed.url}/points", json={"time": time, "x": 50})
    assert [it["status"] for it in incidents(sqlite_api, "web")] == ["open"]
    feed.time += 300
    feed.send([50])
    assert [it["ended"] for it in incidents(sqlite_api, "web")] == ["2023-11-14T22:48:20Z"]


def test_durations_pass_for_a_sender_whose_clock_is_far_ahead(sqlite_api):
    feed = Feed(sqlite_api, resolve_after="5m")
    feed.time = 4_000_000_000
    feed.send([*calm(30), 90, *calm(4)])
    assert feed.show()["open_incidents"] == 1
    feed.send([50])
    assert feed.show()["open_incidents"] == 0


def test_a_rule_holds_an_outlier_back_and_is_named(sqlite_api):
    feed = Feed(sqlite_api, config={"learn": "inliers"}, direction="rises", min_deviation={"X": 20})
    feed.send([{"x": x, "y": y} for x, y in zip(calm(50), calm(50, seed=1), strict=True)])
    cases = [(2, 50), (60, 50), (50, 2), (2, 60), (50, 60), (200, 50)]
    verdicts = feed.send([{"x": x, "y": y} for x, y in cases])
    rules = ["direction", "min_deviation", "direction", None, None, None]
    assert [verdict.get("rule") for verdict in verdicts] == rules
    assert [point.get("rule") for point in history(sqlite_api, "web")[50:]] == rules
    assert (where(verdicts, "outlier"), where(verdicts, "alert")) == ([3, 4, 5], [3])
    assert all(verdict["severity"] > 1 for verdict in verdicts)


@pytest.mark.parametrize(
    "alerting",
    [
        {"open_after": 0},
        {"open_after": "soon"},
        {"resolve_after": 1.5},
        {"min_deviation": {"x": -1}},
        {"stale_after": 5},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(sqlite_api, alerting):
    refusal = problem(sqlite_api.put("/v1/streams/web", json={"alerting": alerting}), 422)
    assert refusal["field"] == f"alerting.{next(iter(alerting))}"


def test_what_is_not_there_is_refused(api):
    problem(api.get("/v1/streams/web/incidents"), 404)
    problem(api.get("/v1/streams/web/incidents/a-0"), 404)
    Feed(api)
    assert "no incident" in problem(api.get("/v1/streams/web/incidents/a-0"), 404)["detail"]
    assert problem(api.get("/v1/incidents?after=é"), 422)["field"] == "after"
