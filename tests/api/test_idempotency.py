from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from aloof.store.base import Retention
from aloof.streams import runtime
from tests.streams.traffic import traffic
from tests.support.server import events, in_process, post, problem, results, seen


def test_a_repeat_gets_the_same_bytes_whatever_happened_since(store_url):
    points = traffic(401)
    with in_process(store_url) as api:
        first = post(api, "web", points, "key")
        published = events(api)
        assert post(api, "web", points, '"key"').content == first.content
        results(post(api, "web", {"cpu": 50, "disk": 1}))
        api.patch("/v1/streams/web", json={"features": {"missing": "refuse"}})
    with in_process(store_url) as api:
        problem(post(api, "web", points), 422)
        assert post(api, "web", points, "key").content == first.content
        assert seen(api, "web") == 402
        assert [event for event in events(api) if event["data"]["seq"] < 401] == published != []


def test_the_end_of_a_large_body_tells_requests_apart(sqlite_api):
    def send(last):
        body = b'{"x":' + b" " * 2**20 + last
        return sqlite_api.post("/v1/streams/web/points", content=body, headers={"Idempotency-Key": "key"})

    assert results(send(b"1}")) == results(send(b"1}"))
    assert problem(send(b"2}"), 422)["field"] == "Idempotency-Key"


def test_a_key_belongs_to_one_request_of_one_stream(api):
    results(post(api, "web", {"x": "1,234"}, "key", decimal="point"))
    for other in (post(api, "web", {"x": 2}, "key"), post(api, "web", {"x": "1,234"}, "key", decimal="comma")):
        assert problem(other, 422)["field"] == "Idempotency-Key"
    results(post(api, "other", {"x": 2}, "key"))
    assert (seen(api, "web"), seen(api, "other")) == (1, 1)


def test_concurrent_repeats_count_once(store_url, start_app):
    apps = [start_app(store_url) for _ in range(3 if store_url.startswith("redis") else 1)]
    with ThreadPoolExecutor(9) as pool:
        for key in "abcde":
            replies = list(pool.map(lambda api, key=key: post(api, "web", traffic(300), key), (apps * 9)[:9]))
            assert {(reply.status_code, reply.content) for reply in replies} == {(200, replies[0].content)}
    assert seen(apps[0], "web") == 1500


def test_a_key_outlives_its_reply(store_url, start_app, monkeypatch):
    monkeypatch.setattr(runtime, "Retention", partial(Retention, reply_bytes=0))
    api = start_app(store_url)
    for key in "ab":
        post(api, "web", {"x": 1}, key)
    assert "history" in problem(post(api, "web", {"x": 1}, "a"), 409)["remedy"]
    assert seen(api, "web") == 2


@pytest.mark.parametrize("key", ['""', pytest.param("k" * 257, id="long")])
def test_an_unfit_key_is_refused(sqlite_api, key):
    assert problem(post(sqlite_api, "web", {"x": 1}, key), 422)["field"] == "Idempotency-Key"
