"""The routes under /v1/streams, but for history."""

import json

import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor

from tests.streams.traffic import LOF, record, traffic, unbroken
from tests.support.server import events, post, problem, results, seen

TEXTBOOK = {"kind": "records", "window": {"size": 200}, "features": {"scale": "none"}, "detector": {"name": "lof"}}


def test_a_new_stream_warms_up_and_then_explains_a_spike(api):
    verdicts = results(post(api, "web", traffic(401)))
    assert [verdict["seq"] for verdict in verdicts] == list(range(401))
    assert (verdicts[0]["status"], verdicts[0]["score"], verdicts[0]["outlier"]) == ("warming_up", None, False)
    spike = verdicts[-1]
    assert (spike["status"], spike["outlier"], spike["id"]) == ("scored", True, "p400")
    assert spike["severity"] >= 1
    assert spike["explanation"]["features"][0]["name"] == "cpu"
    stream = api.get("/v1/streams/web").json()
    assert (stream["seen"], stream["status"], stream["warmup"]["progress"]) == (401, "ready", 1)
    assert stream["fields"] == {"time": "time", "id": "id", "cpu": "feature", "mem": "feature"}
    assert (stream["features"], stream["config"]["detector"]["name"]) == (["cpu", "mem"], "auto")
    assert api.get("/v1/streams").json() == {"streams": [stream]}


def test_all_body_forms_mean_the_same(sqlite_api):
    points = traffic(420, "ab")
    names, rows = list(points[0]), [list(point.values()) for point in points]
    bodies = [
        ("application/json", json.dumps({"columns": names, "rows": rows})),
        ("application/x-ndjson", "\n".join(map(json.dumps, points))),
        ("text/csv", "\n".join(",".join(map(str, row)) for row in [names, *rows])),
        ("application/x-www-form-urlencoded", json.dumps(points)),
    ]
    expected = results(post(sqlite_api, "array", points))
    for at, (kind, body) in enumerate(bodies):
        reply = sqlite_api.post(f"/v1/streams/{at}/points", content=body, headers={"Content-Type": kind})
        assert results(reply) == expected, kind
    assert [results(post(sqlite_api, "singly", point))[0] for point in points[:20]] == expected[:20]


def test_no_points_make_no_stream(api):
    assert results(post(api, "web", [])) == []
    assert api.get("/v1/streams").json() == {"streams": []}


def test_each_set_of_labels_has_its_own_window(sqlite_api):
    noise = np.random.default_rng(0).normal(0, 1, 800).tolist()
    post(sqlite_api, "web", [{"host": "ab"[at % 2], "x": (10, 90)[at % 2] + x} for at, x in enumerate(noise)])
    a, b = results(post(sqlite_api, "web", [{"host": "a", "x": 90}, {"host": "b", "x": 90}]))
    assert (a["labels"], a["seq"], a["outlier"]) == ({"host": "a"}, 400, True)
    assert (b["labels"], b["seq"], b["outlier"]) == ({"host": "b"}, 400, False)
    assert sqlite_api.get("/v1/streams/web").json()["entities"] == 2


def test_score_gives_the_next_verdict_and_changes_nothing(api):
    *usual, spike = traffic(401)
    unbroken(api, "web", LOF, usual)
    before = record(api, "web")
    first, second = results(api.post("/v1/streams/web/score", json=[spike, spike]))
    assert first["outlier"]
    assert results(api.post("/v1/streams/web/score", json={"host": "new", "disk": 1}))[0]["status"] == "warming_up"
    assert record(api, "web") == before
    assert [first] == [second] == results(post(api, "web", spike))


def test_explain_covers_ordinary_points(sqlite_api):
    unbroken(sqlite_api, "web", LOF, traffic(300))
    point = {"cpu": 50, "mem": 50}
    assert "explanation" not in results(post(sqlite_api, "web", point))[0]
    assert results(post(sqlite_api, "web", point, explain=True))[0]["explanation"]["neighbours"]


def test_put_never_drops_a_window(api):
    assert api.put("/v1/streams/web").status_code == 201
    assert api.put("/v1/streams/web", json=LOF).status_code == 200
    post(api, "web", traffic(10))
    stream = api.get("/v1/streams/web").json()
    assert stream["config"]["detector"]["name"] == "lof"
    for same in (LOF, stream["config"]):
        assert api.put("/v1/streams/web", json=same).json() == stream
    assert "PATCH" in problem(api.put("/v1/streams/web", json={}), 409)["remedy"]
    assert api.get("/v1/streams/web").json() == stream


def test_patch_merges_and_keeps_what_was_learnt(api):
    *points, last = traffic(251)
    knn = {**TEXTBOOK, "detector": {"name": "knn", "k": 3}}
    unbroken(api, "web", {**TEXTBOOK, "history": {"size": 5}}, points)
    stream = api.patch("/v1/streams/web", json={"detector": knn["detector"], "history": None}).json()
    assert (stream["seen"], stream["members"], stream["config"]["window"]["size"]) == (250, 200, 200)
    assert stream["config"]["history"]["size"] == 20_000
    assert problem(api.patch("/v1/streams/web", json={"window": {"size": 0}}), 422)["field"] == "window.size"
    assert api.patch("/v1/streams/web", json={}).json() == stream
    assert results(post(api, "web", last))[0]["score"] == unbroken(api, "knn", knn, [*points, last])[-1]["score"]


def test_delete_leaves_only_events(api):
    verdicts = results(post(api, "web", traffic(401), "key"))
    published = events(api)
    assert published
    assert api.delete("/v1/streams/web").status_code == 204
    for method, path in [("GET", ""), ("DELETE", ""), ("PATCH", ""), ("GET", "/ranking"), ("GET", "/history")]:
        problem(api.request(method, f"/v1/streams/web{path}"), 404)
    problem(api.post("/v1/streams/web/score", json={"cpu": 1}), 404)
    assert (api.get("/v1/streams").json()["streams"], events(api)) == ([], published)
    assert results(post(api, "web", traffic(401), "key")) == verdicts
    assert seen(api, "web") == 401


def test_ranking_is_textbook_lof_of_the_window(api):
    points = traffic(450)
    unbroken(api, "web", TEXTBOOK, points)
    ranked = results(api.get("/v1/streams/web/ranking?limit=99999999999999999999"))
    window = [[point["cpu"], point["mem"]] for point in points[250:]]
    expected = -LocalOutlierFactor(20, algorithm="kd_tree").fit(window).negative_outlier_factor_
    assert [member["seq"] - 250 for member in ranked] == np.argsort(-expected).tolist()
    assert [member["score"] for member in ranked] == pytest.approx(sorted(expected, reverse=True), rel=1e-7)
    assert all(member["id"] == f"p{member['seq']}" for member in ranked)
    assert results(api.get("/v1/streams/web/ranking?limit=3")) == ranked[:3]


def test_ranking_spans_entities_or_picks_by_label(sqlite_api):
    unbroken(sqlite_api, "web", LOF, traffic(402, "ab"))
    ranked = results(sqlite_api.get("/v1/streams/web/ranking?limit=1000"))
    assert (len(ranked), ranked[0]["id"]) == (402, "p400")
    only_b = results(sqlite_api.get("/v1/streams/web/ranking?limit=1000&label=host=b"))
    assert only_b == [member for member in ranked if member["labels"] == {"host": "b"}]
    assert results(sqlite_api.get("/v1/streams/web/ranking?label=host=c")) == []


@pytest.mark.parametrize("config", [{}, LOF, {"learn": "none"}, {"kind": "records"}])
@pytest.mark.parametrize("points", [[], [{"x": None}], [{"x": 1}], [{"x": None}, {"x": 1}, {"y": 2}]])
def test_a_stream_that_has_next_to_nothing_can_be_read(sqlite_api, config, points):
    unbroken(sqlite_api, "web", config, points)
    stream, past, ranked, _ = record(sqlite_api, "web")
    assert (len(past), len(ranked)) == (len(points), stream["members"])
    assert len(results(sqlite_api.post("/v1/streams/web/score", json={"x": 5}))) == 1
