"""Durable delivery, seen through webhooks."""

import json
import logging
from functools import partial

import pytest
from click.testing import CliRunner
from pydantic import ValidationError
from standardwebhooks import Webhook, WebhookVerificationError

from aloof.cli.serve import serve
from aloof.notify import courier, sending
from aloof.notify.digests import Digests
from aloof.notify.slack import SLACK
from aloof.notify.webhook import WEBHOOK
from aloof.store.base import Retention
from aloof.streams import runtime
from tests.api.test_service import samples
from tests.notify.helpers import SECRET, alertmanager, config, notice, told, webhook
from tests.support.readings import Feed, calm
from tests.support.server import events, free_port, in_process, post, wait_for

JUMP = [*calm(30), 90]


def given_up(api):
    return [event["data"] for event in events(api) if event["type"] == "aloof.delivery.given_up"]


def test_a_webhook_is_signed_and_gets_only_the_listed_fields(sqlite_url, start_app, listen):
    plain, wider = listen(), listen()
    receivers = webhook(plain.url), webhook(wider.url, "wider", fields=["id", "label", "absent"], streams=["web"])
    api = start_app(sqlite_url, config=config(*receivers))
    Feed(api, "other").send(JUMP, host="z")
    Feed(api).send([*calm(30), {"x": 90, "id": "order-7", "label": "private", "anomaly": "unlisted"}], host="a")
    wait_for(lambda: len(told(plain.received)) == 2 and wider.received)
    (got,) = wider.received
    (incident,) = Webhook(SECRET).verify(got.body, got.headers)["data"]["incidents"]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(got.body + b" ", got.headers)
    assert (incident["labels"], incident["fields"]) == ({"host": "a"}, {"id": "order-7", "label": "private"})
    assert incident["summary"].startswith("x is 90, above")
    for kept_back in (b"order-7", b"private", b"unlisted", b"neighbours"):
        assert not any(kept_back in it.body for it in plain.received)


def test_a_restart_loses_and_doubles_nothing_and_a_new_receiver_gets_no_history(store_url, listen):
    hook, late = listen(503), listen()
    with in_process(store_url, config=config(webhook(hook.url))) as api:
        Feed(api).send(JUMP, host="a")
        wait_for(lambda: len(hook.received) >= 2)
    with in_process(store_url, event_retention=5) as api:
        Feed(api).send(JUMP, host="b")
        Feed(api, "flood", open_after=1000).send([*calm(30), *range(100, 2000, 100)])
        assert {event["type"] for event in events(api)} == {"aloof.outlier"}
    hook.status = 200
    with in_process(store_url, config=config(webhook(hook.url))):
        wait_for(lambda: len(hook.accepted) == 2)
    with in_process(store_url, config=config(webhook(hook.url), webhook(late.url, "late"))) as api:
        Feed(api).send(JUMP, host="c")
        wait_for(lambda: late.received and ("c", "open") in told(hook.accepted))
    assert told(hook.accepted) == [("a", "open"), ("b", "open"), ("c", "open")]
    assert told(late.received) == [("c", "open")]
    assert len({(it.headers["webhook-id"], it.body) for it in hook.received}) == 3


def test_one_replica_delivers_and_another_takes_over(redis_url, start_app, listen):
    hook = listen()
    with in_process(redis_url, config=config(webhook(hook.url))):
        second = start_app(redis_url, config=config(webhook(hook.url)))
        Feed(second).send(JUMP, host="a")
        wait_for(lambda: hook.received)
        assert samples(second)["aloof_deliveries_total", "hook", "delivered"] == 0
    Feed(second).send(JUMP, host="b")
    wait_for(lambda: ("b", "open") in told(hook.received))
    assert told(hook.received) == [("a", "open"), ("b", "open")]


def test_a_hung_receiver_holds_up_nothing_and_incidents_are_grouped(sqlite_url, start_app, listen, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 3600)
    monkeypatch.setattr(courier, "STOP_SECONDS", 0)
    hung, hook = listen(None), listen()
    api = start_app(sqlite_url, config=config(webhook(hung.url, "hung"), webhook(hook.url)))
    feed = Feed(api)
    feed.send(JUMP, host="a")
    wait_for(lambda: hung.received and hook.received)
    post(api, "web", [point for host in "bcd" for point in feed.points(JUMP, host=host)])
    wait_for(lambda: len(hook.received) == 2)
    assert (told(hook.received[1:]), len(hung.received)) == ([(host, "open") for host in "bcd"], 1)


def test_giving_up_is_visible_and_shows_no_secret(sqlite_url, start_app, listen, caplog):
    caplog.set_level(logging.INFO)
    elsewhere = listen()
    moved, gone = listen(307, {"location": f"{elsewhere.url}/TOKEN"}), listen(410)
    receivers = [
        webhook(f"{moved.url}/TOKEN", "moved", give_up_after="50ms"),
        webhook(f"http://me:TOKEN@127.0.0.1:{free_port()}/?key=TOKEN", "down", give_up_after="1ms"),
        webhook(gone.url, "gone"),
    ]
    api = start_app(sqlite_url, config=config(*receivers))
    Feed(api).send(JUMP, host="a")
    wait_for(lambda: len(given_up(api)) == 3)
    reasons = {it["receiver"]: it["reason"] for it in given_up(api)}
    assert reasons == {"moved": "HTTP 307", "down": "ConnectionRefusedError", "gone": "HTTP 410"}
    assert given_up(api)[0]["incidents"] == [
        {"stream": "web", "id": gone.received[0].json["data"]["incidents"][0]["id"]}
    ]
    assert (elsewhere.received, len(gone.received)) == ([], 1)
    assert samples(api)["aloof_deliveries_given_up_total", "moved"] == 1
    assert "Gave up 1 incident changes for receiver moved: HTTP 307." in caplog.messages
    shown = caplog.text + api.get("/metrics").text + api.get("/v1/events").text + repr(config(*receivers))
    assert "TOKEN" not in shown
    assert SECRET not in shown


def test_changes_that_left_retention_are_reported(sqlite_url, listen, monkeypatch):
    monkeypatch.setattr(runtime, "Retention", partial(Retention, incident_events=1))
    hook = listen()
    with in_process(sqlite_url, config=config(webhook(hook.url))):
        pass
    with in_process(sqlite_url) as api:
        for host in "abc":
            Feed(api).send(JUMP, host=host)
    with in_process(sqlite_url, config=config(webhook(hook.url))) as api:
        wait_for(lambda: hook.received)
        assert ([it["count"] for it in given_up(api)], told(hook.received)) == ([2], [("c", "open")])


def test_a_post_that_is_too_large_is_halved_and_only_a_lone_incident_is_given_up():
    (receiver,) = config(webhook("http://127.0.0.1/x", group_wait="1s")).receivers
    outbox, got, lost, ids = Digests(receiver, WEBHOOK, None), [], [], []
    outbox.take([notice(f"e-{at}", summary="x" * (5000 if at == 30 else 1)) for at in range(41)], 0)
    while sent := outbox.next_post(1_000_000):
        ids.append(sent.headers["webhook-id"])
        if len(sent.body) > 4000:
            lost += outbox.failed(1_000_000, 413)
        else:
            outbox.delivered(1_000_000)
            got += [it["id"] for it in json.loads(sent.body)["data"]["incidents"]]
        outbox = Digests(receiver, WEBHOOK, outbox.saved())
    assert (got, lost) == ([f"e-{at}" for at in range(41) if at != 30], [("web", "e-30")])
    assert len(set(ids)) == len(ids)
    outbox.take([notice()] * 5, 2_000_000)
    assert len(json.loads(outbox.next_post(3_000_000).body)["data"]["incidents"]) == 5


def test_slack_gets_one_message_after_the_wait_in_which_text_stays_text():
    (receiver,) = config({"name": "chat", "type": "slack", "url": "http://127.0.0.1/x"}).receivers
    outbox = Digests(receiver, SLACK, None)
    outbox.take([notice(labels={"host": "<!channel>\n<http://x|y> &"})], 0)
    outbox.take([*[notice()] * 999, notice(ending="new_baseline")], 29_000_000)
    assert outbox.next_post(29_000_000) is None
    body = Digests(receiver, SLACK, outbox.saved()).next_post(30_000_000).body.decode()
    assert '"aloof: 1,000 incidents opened\\n• web | host=&lt;!channel&gt; &lt;http://x|y&gt; &amp; | x is high' in body
    assert "and 990 more\\naloof: 1 incident ended\\n• web | host=a | still at a new level" in body
    assert '"mrkdwn":false' in body


@pytest.mark.parametrize(
    ("receiver", "complaint"),
    [
        (webhook("ftp://127.0.0.1/TOKEN"), "URL is written like"),
        (webhook("http://127.0.0.1:TOKEN"), "URL is written like"),
        (webhook("http://127.0.0.1/TOKEN", secret="whsec_TOKEN"), "24 to 64 random bytes"),
        (webhook("http://127.0.0.1/TOKEN", secret=None), "needs a secret"),
        (alertmanager("http://127.0.0.1/TOKEN", group_wait="1s"), "takes no group_wait"),
    ],
)
def test_a_bad_receiver_is_refused_without_quoting_it(receiver, complaint):
    with pytest.raises(ValidationError, match=complaint) as refusal:
        config(receiver)
    assert "TOKEN" not in str(refusal.value)


def test_a_bad_alertmanager_url_is_refused_without_quoting_it():
    result = CliRunner().invoke(serve, env={"ALOOF_ALERTMANAGER_URL": "me:TOKEN@127.0.0.1:9093"})
    assert (result.exit_code, "URL is written like" in result.output, "TOKEN" in result.output) == (2, True, False)
