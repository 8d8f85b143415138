"""Several apps on one Redis act as one."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from tests.streams.traffic import CONFIGS, LOF, cut, record, traffic, unbroken
from tests.support.server import events, history, post, problem, results, seen, wait_for


@pytest.fixture
def apps(no_sweeper, redis_url, start_app):
    return [start_app(redis_url) for _ in range(3)]


@pytest.mark.parametrize("detector", CONFIGS)
def test_in_turn_across_a_patch_and_a_new_stream_of_the_same_name(apps, single, detector):
    def send(count, seed):
        return [("POST", "/points", batch) for batch in cut(traffic(count, "abc", seed), 400, seed)]

    create, patch = ("PUT", "", CONFIGS[detector]), ("PATCH", "", {"window": {"size": 200}, "group_by": []})
    steps = [create, *send(2500, 1), patch, *send(900, 2), ("DELETE", "", None), create, *send(1500, 3)]
    for (method, path, body), app in zip(steps, cycle(apps)):
        ours, theirs = (http.request(method, f"/v1/streams/web{path}", json=body) for http in (app, single))
        assert ours.is_success
        assert ours.content == theirs.content
    assert [record(app, "web") for app in apps] == [record(single, "web")] * 3


@pytest.mark.parametrize("largest", [40, 1500])
def test_at_once(apps, single, largest):
    unbroken(apps[0], "web", LOF, [])
    points = traffic(4 * largest + 1000)
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda batch, app: results(post(app, "web", batch)), cut(points, largest), cycle(apps))
        verdicts = sorted((verdict for reply in replies for verdict in reply), key=lambda verdict: verdict["seq"])
    assert len(verdicts) == len(points)
    assert verdicts == unbroken(single, "web", LOF, [points[int(verdict["id"][1:])] for verdict in verdicts])
    assert record(apps[1], "web") == record(single, "web")


def test_a_stale_app_reads_points_under_the_present_config(apps):
    first, second, _ = apps
    post(first, "web", {"x": 1})
    second.patch("/v1/streams/web", json={"group_by": ["x"]})
    assert results(post(first, "web", {"x": "text", "y": 1}))[0]["labels"] == {"x": "text"}
    second.delete("/v1/streams/web")
    problem(first.patch("/v1/streams/web", json={"learn": "none"}), 404)


def test_a_slow_app_still_answers_when_others_have_trimmed_its_entry(apps, single, scorer):
    slow, quick, _ = apps
    points = traffic(3700)
    points[400]["id"] = "hold"
    unbroken(slow, "web", LOF, points[:400])
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(post, slow, "web", points[400])
        wait_for(lambda: scorer.held)
        for start in (401, 1500, 2600):
            results(post(quick, "web", points[start : start + 1100 - (start == 401)]))
        scorer.go.set()
    assert results(reply.result()) == unbroken(single, "web", LOF, points)[400:401]
    assert record(slow, "web") == record(single, "web")


def test_a_request_whose_stream_is_deleted_under_it_is_not_acknowledged(apps, scorer):
    slow, quick, _ = apps
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(post, slow, "web", {"id": "hold", "x": 1})
        wait_for(lambda: scorer.held)
        quick.delete("/v1/streams/web")
        post(quick, "web", {"id": "new", "x": 2})
        scorer.go.set()
    problem(reply.result(), 503)
    assert [point["id"] for point in history(slow, "web")] == ["new"]


@pytest.mark.parametrize("lost", [10, 1500])
def test_a_lost_tail_leaves_no_trace_but_its_report(apps, single, redis_server, lost):
    first, second, _ = apps
    points = traffic(900)
    verdicts = unbroken(first, "web", LOF, points[:450])
    go_back = redis_server.snapshot()
    post(first, "web", traffic(lost, seed=9))
    go_back()
    verdicts += results(post(second, "web", points[450:700]))  # Takes the position of the lost entry.
    verdicts += results(post(first, "web", points[700:]))
    assert verdicts == unbroken(single, "web", LOF, points)
    *readings, published = record(first, "web")
    assert (*readings, [it for it in published if it["type"] != "aloof.store.rewound"]) == record(single, "web")


def test_a_lost_commit_is_made_again_by_the_app_that_made_it(redis_url, redis_server, start_app, scorer):
    app = start_app(redis_url)
    *usual, spike = traffic(401)
    unbroken(app, "web", LOF, usual)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(post, app, "web", spike | {"id": "hold"}, "key")
        wait_for(lambda: scorer.held)
        go_back = redis_server.snapshot()
        scorer.go.set()
    published = events(app)
    assert published[-1]["data"]["id"] == "hold"
    go_back()
    wait_for(lambda: events(app) == published, seconds=5)
    assert post(app, "web", spike | {"id": "hold"}, "key").content == reply.result().content
    assert seen(app, "web") == 401
