import json
from datetime import UTC, datetime

import pytest

from aloof.model import limits
from aloof.model.times import DAY, HOUR, MINUTE, SECOND, rfc3339
from aloof.notify.alertmanager import Alerts
from aloof.notify.labels import labels_of
from tests.notify.helpers import alertmanager, config, notice
from tests.support.readings import Feed, calm
from tests.support.server import incidents, wait_for

(DEFAULT,) = config({"name": "am", "type": "alertmanager", "url": "http://127.0.0.1/base/"}).receivers


def posted(recorder):
    return [alert for post in recorder.accepted for alert in post.json]


def is_firing(alert):
    return datetime.fromisoformat(alert["endsAt"]) > datetime.now(UTC)


def deliver(outbox, now):
    """Whether each alert that is due is firing."""
    if not (post := outbox.next_post(now)):
        return []
    outbox.delivered(now)
    return [alert["endsAt"] != rfc3339(now) for alert in json.loads(post.body)]


def test_an_alert_fires_on_the_wall_clock_is_repeated_and_resolves(store_url, start_app, listen):
    am, started = listen(), datetime.now(UTC)
    feed = Feed(start_app(store_url, config=config(alertmanager(am.url, repeat_every="20ms"))))
    feed.send([*calm(30), 90], host="a")
    wait_for(lambda: len(posted(am)) >= 2)
    assert all(map(is_firing, posted(am)))
    feed.send([200, *calm(20)], host="a")
    wait_for(lambda: not is_firing(posted(am)[-1]))
    first, last = posted(am)[0], posted(am)[-1]
    assert first["labels"] == last["labels"] == {"alertname": "AloofAnomaly", "aloof_stream": "web", "host": "a"}
    assert first["annotations"]["summary"].startswith("x is 90, above")
    assert started < datetime.fromisoformat(first["startsAt"]) == datetime.fromisoformat(last["startsAt"])
    assert {post.path for post in am.received} == {"/api/v2/alerts"}


@pytest.mark.parametrize("end", ["return", "accept incident", "accept point", "delete"])
def test_a_new_baseline_fires_until_it_is_dealt_with(end, sqlite_url, start_app, listen):
    am = listen()
    api = start_app(sqlite_url, config=config(alertmanager(am.url, repeat_every="20ms")))
    feed = Feed(api)
    feed.send([*calm(200), *calm(200, level=90)])
    (incident,) = incidents(api, "web")
    assert incident["ending"] == "new_baseline"
    wait_for(lambda: sum("ending" in alert["annotations"] for alert in posted(am)) >= 3)
    assert all(map(is_firing, posted(am)))
    if end == "return":
        feed.send(calm(100))
    elif end == "delete":
        api.delete(feed.url)
    else:
        about = {"incident": incident["id"]} if end == "accept incident" else {"seq": incident["first_seq"]}
        feed.control("feedback", {"verdict": "normal", **about})
    wait_for(lambda: not is_firing(posted(am)[-1]))


def test_a_new_baseline_fires_for_a_day_through_restarts_and_later_incidents():
    outbox = Alerts(DEFAULT, None)
    outbox.take([notice(), notice(ending="new_baseline")], SECOND)
    assert deliver(outbox, SECOND) == [True]
    outbox.take([notice("e-1"), notice("e-1", "recovered")], HOUR)
    outbox = Alerts(DEFAULT, outbox.saved())
    assert [deliver(outbox, now) for now in (HOUR, DAY, DAY + SECOND, 2 * DAY)] == [[True], [True], [False], []]


def test_a_short_incident_fires_for_a_while_from_when_it_gets_through():
    outbox = Alerts(DEFAULT, None)
    outbox.take([notice(), notice(ending="recovered")], SECOND)
    assert outbox.next_post(SECOND).url == "http://127.0.0.1/base/api/v2/alerts"
    assert outbox.failed(SECOND, None) == []
    assert [deliver(outbox, HOUR + later) for later in (0, 31 * SECOND, MINUTE)] == [[True], [], [False]]


def test_only_what_has_ended_is_given_up():
    outbox = Alerts(DEFAULT, None)
    outbox.take([notice(), notice(ending="recovered"), notice("f-0", labels={"host": "b"})], SECOND)
    assert outbox.failed(2 * DAY, None) == [("web", "e-0")]
    assert deliver(outbox, 2 * DAY) == [True]


def test_labels_get_valid_names_and_none_is_lost():
    labels = {"__name__": "up", "metric": "m", "alertname": "x", "a.b": "1", "a_b": "2", "9é": "3", "empty": ""}
    assert labels_of(notice(labels=labels)) == {
        "alertname": "AloofAnomaly",
        "aloof_stream": "web",
        "metric": "up",
        "exported_metric": "m",
        "exported_alertname": "x",
        "a_b": "2",
        "exported_a_b": "1",
        "_9_": "3",
    }


def test_a_whole_fleets_new_baselines_are_followed(sqlite_url, start_app, listen, monkeypatch):
    monkeypatch.setattr(limits, "RESOLVED_INCIDENTS", 1)
    am = listen()
    feed = Feed(start_app(sqlite_url, config=config(alertmanager(am.url))))
    for host in "abc":
        feed.send([*calm(200), *calm(200, level=90)], host=host)
    feed.send(calm(100), host="a")

    def firing():
        return {alert["labels"]["host"]: is_firing(alert) for alert in posted(am)}

    wait_for(lambda: firing() == {"a": False, "b": True, "c": True})
