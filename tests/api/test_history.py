import pytest

from aloof.streams import journal
from tests.streams.traffic import LOF, START, cut, traffic, unbroken
from tests.support.server import history, in_process, post, problem, results

VERDICT = ("seq", "status", "score", "severity", "outlier", "alert", "id", "labels")


def test_history_has_every_verdict_across_checkpoints_and_a_restart(store_url):
    points = [{**point, "label": at % 2} for at, point in enumerate(traffic(2600, "ab"))]
    with in_process(store_url) as api:
        verdicts = [verdict for batch in cut(points, 300) for verdict in results(post(api, "web", batch))]
        past = history(api, "web")
    assert [[point[key] for key in VERDICT] for point in past] == [
        [verdict[key] for key in VERDICT] for verdict in verdicts[::2] + verdicts[1::2]
    ]
    last = past[-1]
    assert (last["time"], last["fields"]) == ("2023-11-14T22:56:39Z", {"label": 1})
    assert last["values"] == {"cpu": points[-1]["cpu"], "mem": points[-1]["mem"]}
    assert last["expected"]["mem"]["low"] <= last["expected"]["mem"]["value"] <= last["expected"]["mem"]["high"]
    with in_process(store_url) as api:
        assert history(api, "web") == past


def test_history_is_the_same_however_short_its_runs_are(sqlite_api, monkeypatch):
    def kept(stream):
        sqlite_api.put(f"/v1/streams/{stream}", json={"history": {"size": 70}}).raise_for_status()
        for batch in cut(traffic(420, "ab"), 190):
            results(post(sqlite_api, stream, batch))
        return history(sqlite_api, stream)

    whole = kept("whole")
    monkeypatch.setattr(journal, "_RUN_BYTES", 250)
    assert len(whole) == 140
    assert kept("cut") == whole


@pytest.mark.parametrize("limit", [7, 50, 100])
def test_pages_join_up(api, limit):
    for batch in cut(traffic(100, "ab"), 40):
        post(api, "web", batch)
    paged, query = [], {"limit": limit}
    while query.get("after", True):
        page = api.get("/v1/streams/web/history", params=query).json()
        query["after"] = page["next"]
        assert len(page["results"]) <= limit
        paged += page["results"]
    assert len(paged) == 100
    assert paged == history(api, "web")


def test_times_and_labels_select_points_late_ones_too(sqlite_api):
    post(sqlite_api, "web", traffic(20, "ab"))
    post(sqlite_api, "web", {"time": START + 4, "id": "late", "host": "a", "cpu": 1})
    chosen = history(sqlite_api, "web", **{"from": START + 4, "to": "2023-11-14T23:13:26+01:00", "label": "Host=a"})
    assert [point["id"] for point in chosen] == ["p4", "p6", "late"]
    assert chosen[-1]["values"] == {"cpu": 1, "mem": None}


def test_a_zone_need_not_be_escaped(sqlite_api):
    post(sqlite_api, "web", traffic(20))
    assert len(results(sqlite_api.get("/v1/streams/web/history?to=2023-11-14T23:13:26+01:00"))) == 7


@pytest.mark.parametrize(("size", "largest"), [(0, 300), (50, 30), (50, 900), (1500, 300)])
def test_only_the_newest_are_kept(api, size, largest):
    unbroken(api, "web", {**LOF, "history": {"size": size}}, [])
    for batch in cut(traffic(2500), largest):
        post(api, "web", batch)
    assert [point["id"] for point in history(api, "web")] == [f"p{at}" for at in range(2500 - size, 2500)]


def test_a_feature_that_comes_later_is_kept_from_its_first_value(sqlite_api):
    post(sqlite_api, "web", [{"a": at} if at < 5 else {"a": at, "b": -at} for at in range(200)])
    kept = [(point["values"] | point.get("fields", {})).get("b") for point in history(sqlite_api, "web")]
    assert kept == [None] * 5 + [-at for at in range(5, 200)]


@pytest.mark.parametrize("query", ["from=soon", "to=1e400", "after=x", "limit=0", "limit=many", "label=host"])
def test_a_bad_parameter_is_named(sqlite_api, query):
    post(sqlite_api, "web", {"x": 1})
    assert problem(sqlite_api.get(f"/v1/streams/web/history?{query}"), 422)["field"] == query.partition("=")[0]
