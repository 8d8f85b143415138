"""Backfill, mutes, feedback, forgetting and resets."""

import time

import pytest

from aloof.engine.runs import QUIET_POINTS
from tests.support.readings import START, Feed, calm, where
from tests.support.server import events, history, incidents, post, problem, results

REST = QUIET_POINTS + 4


def members(feed, **params):
    return sorted(it["seq"] for it in results(feed.http.get(f"{feed.url}/ranking", params={"limit": 9999, **params})))


def test_backfill_warms_a_stream_and_notifies_nobody(api):
    feed = Feed(api, stale_after="10m")
    points = feed.points([*calm(30), 90, *calm(30), 130])

    def send(route):
        return api.post(f"{feed.url}/{route}", json=points, headers={"Idempotency-Key": "k"})

    first = send("backfill")
    assert first.json() == {"accepted": 62, "outliers": 2, "status": "ready", "warmup": feed.show()["warmup"]}
    assert (send("backfill").content, feed.show()["seen"]) == (first.content, 62)
    assert problem(send("points"), 422)["field"] == "Idempotency-Key"
    assert (events(api), incidents(api, "web"), where(history(api, "web"), "outlier")) == ([], [], [30, 61])
    feed.time += 86_400
    assert where(feed.send([180]), "alert") == [0]
    assert [it["cause"] for it in incidents(api, "web")] == ["outliers"]


def test_a_mute_holds_back_and_keeps_out_the_points_of_its_time_and_labels(sqlite_api):
    feed = Feed(sqlite_api)
    (shown,) = feed.control("mute", {"from": START + 30 * 60, "duration": "9m"}, label="host=a")["mutes"]
    assert feed.show()["mutes"] == [shown]
    assert (shown["labels"], shown["to"]) == ({"host": "a"}, "2023-11-14T22:52:20Z")
    verdicts = feed.send([*calm(30), 50, *[90] * 10], host="a")
    assert [verdict.get("rule") for verdict in verdicts[30:]] == [None, *["muted"] * 9, None]
    assert (where(verdicts, "outlier"), where(verdicts, "alert")) == ([40], [40])
    assert members(feed) == [*range(30), 40]
    feed.time = START
    assert where(feed.send([*calm(31), 90], host="b"), "alert") == [31]


def test_a_mute_from_now_can_be_lifted_and_keeps_a_fault_open(sqlite_api):
    feed = Feed(sqlite_api)
    feed.send([*calm(30), 90])
    (mute,) = feed.control("mute", {"duration": "1h", "comment": "upgrade"})["mutes"]
    assert results(post(sqlite_api, "web", {"x": 90}))[0]["rule"] == "muted"
    assert results(sqlite_api.post(f"{feed.url}/score", json={"x": 90}))[0]["rule"] == "muted"
    assert not where(feed.send([90] * REST), "outlier")
    assert results(post(sqlite_api, "web", {"x": 90, "time": time.time() + 7200}))[0]["rule"] == "muted"
    assert feed.show()["open_incidents"] == 1
    problem(sqlite_api.delete(f"{feed.url}/mute?label=host=a"), 404)
    assert sqlite_api.delete(f"{feed.url}/mute", params={"id": mute["id"]}).json() == {"mutes": []}
    assert where(feed.send([90]), "outlier") == [0]


@pytest.mark.parametrize(
    ("learn", "history_size", "by"),
    [("all", 1000, "seq"), ("inliers", 1000, "incident"), ("none", 1000, "seq"), ("all", 0, "incident")],
)
def test_normal_ends_the_incident_and_lets_only_similar_points_pass(sqlite_api, learn, history_size, by):
    def send(*values):
        return feed.send([{"x": x, "y": y} for x, y in values], host="a")

    feed = Feed(sqlite_api, config={"learn": learn, "window": {"size": 40}, "history": {"size": history_size}})
    usual = list(zip(calm(60), calm(60, seed=1), strict=True))
    send(*usual, (90, 50))
    feed.send([{"x": 1, "y": 1}], host="b")
    (incident,) = incidents(sqlite_api, "web")
    about = {"seq": 60, "labels": {"host": "a"}} if by == "seq" else {"incident": incident["id"]}
    assert feed.control("feedback", {"verdict": "normal", **about})["resolved"] == [incident["id"]]
    (ended,) = incidents(sqlite_api, "web")
    assert (ended["status"], ended["feedback"]) == ("resolved", "normal")
    assert events(sqlite_api)[-1]["data"]["incident"] == ended

    send(*usual)
    probes = [{"host": "a", "x": x, "y": y} for x, y in [(93, 50), (200, 50), (10, 50), (50, 90), (90, 62)]]
    verdicts = results(sqlite_api.post(f"{feed.url}/score", json=probes))
    assert (verdicts[0]["rule"], where(verdicts, "alert")) == ("feedback", [1, 2, 3, 4])
    assert feed.control("feedback", {"verdict": "fault", **about})["resolved"] == []
    assert where(send((93, 50)), "alert") == [0]


@pytest.mark.parametrize("length", [8, 300])
def test_a_fault_leaves_the_window_so_that_it_alerts_again(sqlite_api, length):
    feed = Feed(sqlite_api)
    feed.send([*calm(60), *calm(length, 90), *calm(60)])
    assert not results(sqlite_api.post(f"{feed.url}/score", json={"x": 90}))[0]["outlier"]
    (incident,) = incidents(sqlite_api, "web")
    assert feed.control("feedback", {"verdict": "fault", "incident": incident["id"]})["removed"] >= length
    assert where(feed.send([90]), "alert") == [0]
    assert [it["feedback"] for it in incidents(sqlite_api, "web")] == ["fault", None]


def test_forget_takes_a_time_range_out_of_the_chosen_windows(sqlite_api):
    feed = Feed(sqlite_api)
    for host in "ab":
        feed.time = START
        feed.send([*calm(30), *[90] * 10, *calm(REST)], host=host)
    span = {"from": START + 30 * 60, "to": "2023-11-14T22:52:20Z"}
    assert feed.control("forget", span, label="host=a") == {"entities": 1, "removed": 10, "resolved": []}
    assert members(feed, label="host=a") == [*range(30), *range(40, 40 + REST)]
    assert [feed.send([90], host=host)[0]["outlier"] for host in "ab"] == [True, False]
    feed.control("forget", {"from": START + 60})
    assert feed.send([50], host="a")[0]["status"] == "warming_up"


def test_reset_starts_the_chosen_entities_again(sqlite_api):
    feed = Feed(sqlite_api)
    for host in "ab":
        feed.send([*calm(30), 90], host=host)
    of_a = incidents(sqlite_api, "web", label="host=a")[0]["id"]
    assert feed.control("reset", {"labels": {"host": "a"}}) == {"entities": 1, "removed": 31, "resolved": [of_a]}
    assert [it["ending"] for it in incidents(sqlite_api, "web")] == ["stale", None]
    verdicts = feed.send([*calm(30, 500), 50], host="a")
    assert (verdicts[0]["seq"], verdicts[0]["status"], where(verdicts, "outlier")) == (31, "warming_up", [30])
    assert len(incidents(sqlite_api, "web", label="host=a")) == 2
    assert len(history(sqlite_api, "web")) == 93


def test_an_entity_that_a_new_grouping_leaves_behind_keeps_no_incident_open(sqlite_api):
    feed = Feed(sqlite_api, config={"group_by": []})
    feed.send([*calm(30), 90], host="a")
    assert sqlite_api.patch(feed.url, json={"window": {"size": 99}}).json()["open_incidents"] == 1
    assert sqlite_api.patch(feed.url, json={"group_by": ["host"]}).json()["open_incidents"] == 0


def test_bad_controls_are_refused_and_change_nothing(sqlite_api):
    feed = Feed(sqlite_api, config={"history": {"size": 10}})
    for host in "ab":
        feed.send(calm(30), host=host)
    before = feed.show()
    for route, body, status, field in [
        ("reset?labels=host=a", None, 422, "labels"),
        ("reset", {"label": "host=a"}, 422, "label"),
        ("reset", [], 422, None),
        ("reset?label=host=z", None, 404, "label"),
        ("forget", {}, 422, "from"),
        ("forget", {"from": ""}, 422, "from"),
        ("forget", {"from": "soon"}, 422, "from"),
        ("forget", {"from": 9, "to": 8}, 422, "to"),
        ("mute", {}, 422, "duration"),
        ("mute", {"duration": "1 hour"}, 422, "duration"),
        ("mute", {"to": "2001-01-01"}, 422, "to"),
        ("feedback", {"verdict": "fine", "seq": 1}, 422, "verdict"),
        ("feedback", {"verdict": "normal"}, 422, "seq"),
        ("feedback", {"verdict": "normal", "seq": 29}, 422, "labels"),
        ("feedback?label=host=a", {"verdict": "normal", "seq": 30}, 404, "seq"),
        ("feedback?label=host=a", {"verdict": "normal", "seq": 19}, 404, "seq"),
        ("feedback", {"verdict": "fault", "incident": "0-0"}, 404, None),
        ("preview", {"alerting": {"sensitivity": 0}}, 422, "alerting.sensitivity"),
    ]:
        assert problem(sqlite_api.post(f"{feed.url}/{route}", json=body), status).get("field") == field, (route, body)
    assert feed.show() == before
    problem(sqlite_api.post("/v1/streams/other/mute", json={"duration": "1h"}), 404)
    assert len(sqlite_api.get("/v1/streams").json()["streams"]) == 1
