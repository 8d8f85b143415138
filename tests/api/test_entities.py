import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from aloof.config_file import ConfigFile, Gauges
from tests.support.readings import Feed, calm
from tests.support.redis_server import RedisServer
from tests.support.server import in_process, post, problem, results

JUMPS = {"a": 0, "b/ü": 60, "c": 30}


def feed(api):
    """Each host's verdict on its last point. The host `new` has too few points for a severity."""
    noise = np.random.default_rng(0).normal(size=400).tolist()
    results(post(api, "web", [{"host": host, "cpu": cpu} for host in JUMPS for cpu in noise]))
    last = results(post(api, "web", [{"host": host, "cpu": cpu} for host, cpu in {"new": 1, **JUMPS}.items()]))
    return {verdict["labels"]["host"]: verdict for verdict in last}


def entities(api, **params):
    return api.get("/v1/streams/web/entities", params=params).json()


def test_entities_come_worst_first_also_after_a_restart(store_url):
    with in_process(store_url) as api:
        verdicts, page = feed(api), entities(api)
    assert [entity["labels"]["host"] for entity in page["entities"]] == ["b/ü", "c", "a", "new"]
    worst, *_, quiet, new = page["entities"]
    assert (worst["seen"], worst["status"], worst["incident"]["status"]) == (401, "scored", "open")
    assert worst["latest"]["severity"] == verdicts["b/ü"]["severity"]
    assert worst["latest"]["expected"]["cpu"]["high"] < worst["latest"]["values"]["cpu"] == 60
    assert (quiet["incident"], new["status"], new["warmup"]["seen"]) == (None, "warming_up", 1)
    with in_process(store_url) as api:
        assert entities(api) == page
        assert api.get(f"/v1/streams/web/entities/{worst['id']}").json() == worst


def test_pages_cover_ties_once_and_labels_filter(sqlite_api):
    feed(sqlite_api)
    results(post(sqlite_api, "web", [{"host": f"h{at}", "cpu": 1, "mem": 2} for at in range(5)]))
    pages = [entities(sqlite_api, limit=2)]
    while pages[-1]["next"]:
        pages.append(entities(sqlite_api, limit=2, after=pages[-1]["next"]))
    assert [len(page["entities"]) for page in pages] == [2, 2, 2, 2, 1]
    assert [entity for page in pages for entity in page["entities"]] == entities(sqlite_api)["entities"]
    chosen = entities(sqlite_api, label="host=c")
    assert (chosen["total"], chosen["entities"][0]["labels"]) == (1, {"host": "c"})
    problem(sqlite_api.get("/v1/streams/web/entities?after=nan_1"), 422)
    problem(sqlite_api.get("/v1/streams/web/entities/0123"), 404)
    problem(sqlite_api.get("/v1/streams/other/entities"), 404)


def gauges(api, name):
    reply = api.get("/metrics")
    assert reply.status_code == 200
    return [it for family in text_string_to_metric_families(reply.text) for it in family.samples if it.name == name]


@pytest.fixture
def gauged(sqlite_url, start_app):
    return lambda url=sqlite_url, **more: start_app(url, config=ConfigFile(gauges=Gauges(streams=["web"], **more)))


def test_gauges_show_the_newest_verdicts_of_the_streams_that_ask(gauged):
    api = gauged()
    assert [it.value for it in gauges(api, "aloof_gauges_up")] == [1]
    verdicts = feed(api)
    results(post(api, "other", {"host": "z", "cpu": 1}))
    for name in ("score", "severity"):
        shown = {it.labels["host"]: it.value for it in gauges(api, f"aloof_entity_{name}")}
        assert shown == {host: verdicts[host][name] for host in JUMPS}
    worst = entities(api)["entities"][0]
    labels = {"stream": "web", "entity": worst["id"], "entity_name": "host=b/ü", "host": "b/ü", "feature": "cpu"}
    for name, key in {"expected": "value", "expected_low": "low", "expected_high": "high"}.items():
        values = [it.value for it in gauges(api, f"aloof_entity_{name}") if it.labels == labels]
        assert values == [worst["latest"]["expected"]["cpu"][key]]
    assert {it.labels["stream"] for it in gauges(api, "aloof_entity_value")} == {"web"}


def test_a_counter_s_gauge_is_its_rate_and_label_names_become_legal(gauged):
    api, labels = gauged(), {"__name__": "n", "stream": "s", "a.b": 'x"\n\\', "a-b": "y", "1": "z"}
    results(post(api, "web", [{**labels, "time": 1.7e9 + 10 * at, "hits_total": 50 * at} for at in range(3)]))
    (gauge,) = gauges(api, "aloof_entity_value")
    assert gauge.value == 5
    renamed = {"metric": "n", "exported_stream": "s", "exported_a_b": 'x"\n\\', "a_b": "y", "exported_1": "z"}
    assert gauge.labels.items() > renamed.items()


def test_the_limit_keeps_the_oldest_entities_and_counts_the_rest(gauged):
    feed(api := gauged(limit=17))
    assert [it.labels["host"] for it in gauges(api, "aloof_entity_value")] == ["a", "b/ü"]
    assert [it.value for it in gauges(api, "aloof_gauges_omitted_entities")] == [2]


def test_a_silent_entity_has_no_gauges(gauged):
    feed(api := gauged(max_age="0.001ms"))
    assert not gauges(api, "aloof_entity_value")


def test_an_open_incident_has_its_gauges_however_old_the_newest_point(gauged):
    api = gauged(max_age="0.001ms")
    Feed(api).send([*calm(30), 90], host="a")
    Feed(api).send(calm(30), host="b")
    for name in ("aloof_entity_incident_open", "aloof_entity_incidents_total"):
        assert [(it.labels["entity_name"], it.value) for it in gauges(api, name)] == [("host=a", 1)]


def test_an_incident_that_is_over_between_scrapes_is_counted(gauged):
    Feed(api := gauged()).send([*calm(30), 90, *calm(20)])
    assert [it.value for it in gauges(api, "aloof_entity_incident_open")] == [0]
    assert [(it.labels["entity_name"], it.value) for it in gauges(api, "aloof_entity_incidents_total")] == [("web", 1)]


def test_metrics_answer_while_the_store_is_away(gauged, tmp_path):
    assert [it.value for it in gauges(gauged(RedisServer(tmp_path).url), "aloof_gauges_up")] == [0]
