import base64
import json
import traceback

import pytest

from aloof.model.errors import UnfitStore
from aloof.store.open import open_store
from tests.notify.helpers import SECRET, alertmanager, webhook
from tests.support.receiver import Recorder
from tests.support.redis_server import RedisServer
from tests.support.server import Server, bearer, events, free_port, post, results, wait_for

MARK = "hunter2"
"""Every planted secret but the signing one has this in it."""
KEY = f"{MARK}-key-of-some-length"
SPIKE = [{"x": 20 + at % 5} for at in range(300)] + [{"x": 95}]
READS = ("/readyz", "/metrics", "/openapi.json", "/v1/streams", "/v1/streams/web", "/v1/events", "/v1/incidents", "/x")


def everything_in(replies):
    return "".join(f"{reply.headers.raw} {reply.text}" for reply in replies)


def test_no_failure_shows_a_secret(tmp_path):
    with (
        RedisServer(tmp_path / "redis", "--requirepass", f"{MARK}-store") as redis,
        Recorder(500) as failing,
        Recorder(302, {"Location": f"/{MARK}-moved"}) as moving,
    ):
        closed = f"127.0.0.1:{free_port()}"
        receivers = [
            webhook(f"{failing.url}/{MARK}-hook?token={MARK}", give_up_after="1s"),
            {"name": "slack", "type": "slack", "url": f"{moving.url}/services/{MARK}-slack", "group_wait": "1ms"},
            alertmanager(f"https://me:{MARK}@{failing.url.removeprefix('http://')}"),
        ]
        (file := tmp_path / "aloof.yaml").write_text(json.dumps({"receivers": receivers}))
        env = {"ALOOF_API_KEYS": f"{KEY},{MARK}-reader:read", "ALOOF_ALERTMANAGER_URL": f"http://me:{MARK}@{closed}"}
        store = redis.url.replace("//", f"//:{MARK}-store@")
        with Server(store, tmp_path, "--config", file, "--log-requests", env=env, key=KEY) as server:
            http = server.http

            def ask_everything():
                return [
                    *(http.get(path) for path in READS),
                    *(http.get(path, params={"key": KEY}) for path in READS),
                    http.get("/v1/streams", headers=bearer(f"{MARK}-wrong")),
                    http.get("/v1/streams", headers={"Authorization": KEY}),
                    http.delete("/v1/streams/web", auth=("me", f"{MARK}-reader")),
                    http.post("/api/v2/write", content="cpu usage=1"),
                    post(http, "web", {"x": "text"}),
                ]

            assert results(post(http, "web", SPIKE))[-1]["alert"]
            for name in ("hook", "slack", "am", "alertmanager"):
                wait_for(lambda name=name: f"Receiver {name} failed" in server.log)
            wait_for(lambda: "aloof.delivery.given_up" in str(events(http)))
            replies = ask_everything()
            redis.kill()
            wait_for(lambda: http.get("/readyz").is_error)
            replies += ask_everything()
            redis.options = ("--requirepass", "another")
            redis.start()
            wait_for(lambda: "password" in http.get("/readyz").text.lower())
            replies += ask_everything()
    assert {200, 401, 403, 404, 422, 503} <= {reply.status_code for reply in replies}
    sent = b"".join(it.body for it in failing.received + moving.received).decode()
    found = everything_in(replies) + server.log + sent
    for secret in (MARK, SECRET.removeprefix("whsec_"), base64.b64encode(f"me:{MARK}".encode()).decode()[:12]):
        assert secret not in found


@pytest.mark.parametrize(
    "url",
    [
        f"redis://:{MARK}/x@localhost",
        f"redis://:{MARK}#x@localhost",
        f"redis://me:{MARK}",
        f"redis://localhost?pasword={MARK}",
        f"redis+cluster://:{MARK}?x@localhost",
        f"redis+sentinel://:{MARK}/x@localhost:x",
        f"postgres://me:{MARK}@localhost",
        f"sqlite://me:{MARK}@localhost/x",
        f":{MARK}@localhost",
    ],
)
def test_a_mistyped_store_is_not_quoted(url):
    with pytest.raises(UnfitStore) as refused:
        open_store(url)
    assert MARK not in "".join(traceback.format_exception(refused.value))
