import json

import numpy as np
import pytest

from tests.support.server import history, incidents, post, problem, results, wait_for

START = 1_700_000_000


def table(values):
    return {"columns": ["time", "cpu", "mem"], "rows": [[START + at, *row] for at, row in enumerate(values.tolist())]}


@pytest.fixture
def values():
    values = np.random.default_rng(0).normal(50, 1, (12_000, 2))
    values[5000, 0], values[9001, 1] = 90, 10
    return values


def chart(api, stream="web", **params):
    reply = api.get(f"/v1/streams/{stream}/chart", params=params)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_a_chart_keeps_the_extremes_of_every_bucket_and_blames_the_right_feature(api, values):
    for rows in np.split(np.array(table(values)["rows"]), 4):
        results(post(api, "web", {"columns": ["time", "cpu", "mem"], "rows": rows.tolist()}))
    found = chart(api, buckets=50)
    assert (found["points"], found["timed"]) == (12_000, True)
    for panel, column, spike in zip(found["panels"], values.T, (5000, 9001), strict=True):
        assert len(panel["seqs"]) <= 152
        assert panel["values"] == column[panel["seqs"]].tolist()
        assert {*column.reshape(50, -1).max(axis=1), *column.reshape(50, -1).min(axis=1)} <= set(panel["values"])
        assert [panel["seqs"][at] for at in panel["outliers"]] == [spike]
    (panel,) = chart(api, from_seq=2990, to_seq=3009, feature="mem")["panels"]
    kept = history(api, "web")[2990:3010]
    assert (panel["seqs"], panel["high"]) == (list(range(2990, 3010)), [it["expected"]["mem"]["high"] for it in kept])
    assert chart(api, limit=3)["severity"]["seqs"] == [11_997, 11_998, 11_999]
    assert chart(api, from_seq=20_000)["points"] == 0


def test_an_incident_keeps_a_trace_when_the_history_has_moved_on(sqlite_api, values):
    sqlite_api.put("/v1/streams/web", json={"history": {"size": 3500}})
    results(post(sqlite_api, "web", table(values)))
    old, recent = (chart(sqlite_api, incident=it["id"]) for it in incidents(sqlite_api, "web"))
    assert (recent["timed"], recent["panels"][0]["name"], recent["points"]) == (True, "mem", 226)
    (panel,) = old["panels"]
    assert (panel["name"], panel["seqs"][0], panel["values"]) == ("cpu", 4940, values[panel["seqs"], 0].tolist())
    assert [panel["seqs"][at] for at in panel["outliers"]] == [5000]


@pytest.mark.parametrize("kind", ["series", "records"])
def test_a_file_gets_the_pictures_of_a_stream(sqlite_api, values, kind):
    body, config = table(values[4000:6000]), {"kind": kind}
    analysis = sqlite_api.post("/v1/analyse", params={"config": json.dumps(config)}, json=body).json()
    assert sqlite_api.get("/v1/streams").json()["streams"] == []
    sqlite_api.put("/v1/streams/web", json=config)
    results(post(sqlite_api, "web", body))
    assert analysis["chart"] == chart(sqlite_api)
    assert [it["summary"] for it in analysis["incidents"]] == [it["summary"] for it in incidents(sqlite_api, "web")]
    if kind == "records":
        assert analysis["plane"] == sqlite_api.get("/v1/streams/web/plane").json()
        assert analysis["ranking"] == results(sqlite_api.get("/v1/streams/web/ranking", params={"limit": 20}))


def test_entities_are_found_by_words_and_pictures_of_nothing_are_refused(sqlite_api):
    results(post(sqlite_api, "web", [{"host": host, "cpu": 1} for host in ("db-1", "DB-2", "app-1")]))
    found = sqlite_api.get("/v1/streams/web/entities", params={"search": "host=db 2"}).json()["entities"]
    assert [entity["labels"] for entity in found] == [{"host": "DB-2"}]
    assert sqlite_api.get("/v1/streams/web/plane").json()["members"] == 0
    problem(sqlite_api.get("/v1/streams/web/chart", params={"label": "host=none"}), 404)
    problem(sqlite_api.post("/v1/analyse", params={"config": "{"}, json={"cpu": 1}), 400)
    problem(sqlite_api.post("/v1/analyse", json=[]), 422)


def test_an_incident_does_not_show_the_points_of_an_entity_that_has_come_back(sqlite_api, values):
    results(post(sqlite_api, "web", table(values[4700:5100])))
    sqlite_api.patch("/v1/streams/web", json={"expire_after": "1s"})
    wait_for(lambda: sqlite_api.get("/v1/streams/web").json()["entities"] == 0)
    sqlite_api.patch("/v1/streams/web", json={"expire_after": None})
    results(post(sqlite_api, "web", [{"cpu": 1, "mem": 1}] * 400))
    (panel,) = chart(sqlite_api, incident=incidents(sqlite_api, "web")[0]["id"])["panels"]
    assert max(panel["values"]) == 90
