import random
import time

import pytest

from aloof.config_file import ConfigFile
from aloof.model.matchers import read_selector
from aloof.streams import joins
from aloof.streams.histograms import summarise
from tests.support.remote_write import COUNTER, STALE, scrapes, write
from tests.support.server import history, in_process, incidents, wait_for

JOIN = {"join": ["cpu", "mem"], "stream": "hosts"}
HISTOGRAM = {"histogram": "wait", "quantiles": [0.5, 0.9], "stream": "latency"}


def config(*rules, **more):
    return ConfigFile.model_validate({"rules": list(rules), **more})


@pytest.fixture
def ruled(sqlite_url, start_app):
    return lambda *rules, **more: start_app(sqlite_url, config=config(*rules, **more))


def send(api, name, values, first=0, **labels):
    assert write(api, [({"__name__": name, "host": "a", **labels}, scrapes(values, first))]).status_code == 204


def points(api, stream, **params):
    return [point["values"] for point in history(api, stream, **params)]


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ("up", True),
        ("u", False),
        ('{job=~"no"}', False),
        ('up { job =~ "no.*|x", env="", }', True),
        ('{job!~"node"}', False),
        ('{job=~"[[:alpha:]]+"}', True),
        ('{job="n.de"}', False),
        ("{'a.b'=`x\",}`, env!='test'}", True),
        (r'{"a.b"=~"\\w\",}"}', True),
    ],
)
def test_selectors_mean_what_they_do_in_prometheus(selector, selected):
    labels = {"__name__": "up", "job": "node", "a.b": 'x",}'}
    assert all(matcher.accepts(labels) for matcher in read_selector(selector)) == selected


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ([{"match": "{job=node}"}], "a selector is written"),
        ([{"match": '{a="b" c="d"}'}], "a selector is written"),
        ([{"match": '{a=~"("}'}], "regular expression is invalid"),
        ([{"match": '{a=~"a{1001}"}'}], "invalid repetition size"),
        ([{"match": '{a="\r"}'}], "a selector is written"),
        ([{"drop": True, "stream": "a"}], "has no stream"),
        ([{"join": ["a", "b"]}], "needs a stream"),
        ([{**JOIN, "join": ["a", "A_total"]}], "have to differ"),
        ([{"wait": "1m"}], "need a join"),
        ([JOIN, {**JOIN, "join": ["a", "b"]}], "different streams"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(rules, said):
    with pytest.raises(ValueError, match=said):
        config(*rules)


def test_the_first_rule_takes_a_series_and_a_repeated_request_counts_once(ruled):
    rules = {"match": "a", "stream": "s"}, {"match": "b", "stream": "s"}, {"match": '{__name__=~"a|c"}', "drop": True}
    api = ruled(*rules, streams={"s": {"window": {"size": 99}}})
    for _ in range(2):
        assert write(api, [(name, scrapes([1])) for name in [*"abcd", "aloof_entity_score"]]).status_code == 204
    assert [point["labels"]["__name__"] for point in history(api, "s")] == ["a", "b"]
    assert [point["labels"]["__name__"] for point in history(api, "prometheus")] == ["d"]
    declared, usual = (api.get(f"/v1/streams/{name}").json()["config"] for name in ("s", "prometheus"))
    assert declared == {**usual, "window": {"size": 99, "age": None}}


def test_partners_meet_across_requests_and_a_restart(store_url):
    with in_process(store_url, config=config(JOIN)) as api:
        send(api, "cpu", [1, 2, 3])
        send(api, "mem", [7], host="b")
        assert points(api, "hosts") == []
    with in_process(store_url, config=config(JOIN)) as api:
        send(api, "mem", [10])
        send(api, "mem", [30], first=2)
        assert points(api, "hosts") == [{"cpu": 1, "mem": 10}, {"cpu": 2, "mem": None}, {"cpu": 3, "mem": 30}]


def test_replicas_make_the_same_points_however_the_requests_interleave(redis_url, start_app):
    apis, chance = [start_app(redis_url, config=config(JOIN, HISTOGRAM)) for _ in range(2)], random.Random(1)
    sent = {(name, host): 0 for name in ("cpu", "mem") for host in "ab"}
    while unsent := [series for series, count in sent.items() if count < 600]:  # Past a checkpoint.
        name, host = series = chance.choice(unsent)
        values = range(sent[series], min(sent[series] + chance.randint(1, 90), 600))
        send(chance.choice(apis), name, values, sent[series], host=host)
        sent[series] = values.stop
    apis.append(start_app(redis_url))  # It has no rules, and needs only the log.
    for api in apis:
        assert points(api, "hosts") == [{"cpu": at, "mem": at} for at in range(600)] * 2


def test_what_waits_is_checkpointed_on_stopping_and_given_up_on_afterwards(sqlite_url):
    with in_process(sqlite_url, config=config({**JOIN, "wait": "300ms"})) as api:
        send(api, "cpu", [1])
    with in_process(sqlite_url) as api:
        assert wait_for(lambda: points(api, "hosts")) == [{"cpu": 1}]


def test_a_partner_that_never_comes_is_a_missing_value(ruled):
    api = ruled({**JOIN, "wait": "50ms"})
    assert write(api, [("cpu", scrapes([1, 2])), ("mem", scrapes([5]))]).status_code == 204
    wait_for(lambda: points(api, "hosts") == [{"cpu": 1, "mem": 5}, {"cpu": 2, "mem": None}])


def test_too_many_waiting_samples_go_on_without_partners(ruled, monkeypatch):
    monkeypatch.setattr(joins, "MOST_WAITING", 4)
    api = ruled(JOIN)
    for at in range(5):
        send(api, "cpu", [at], at)
        time.sleep(0.001)
    assert points(api, "hosts") == [{"cpu": 0}, {"cpu": 1}, {"cpu": 2}]


def test_waiting_entities_count_towards_the_limit(ruled):
    (api := ruled(JOIN)).put("/v1/streams/hosts", json={"max_entities": 1}).raise_for_status()
    send(api, "cpu", [1])
    assert write(api, [({"__name__": "cpu", "host": "b"}, scrapes([1]))]).status_code == 400
    send(api, "mem", [2])
    assert points(api, "hosts") == [{"cpu": 1, "mem": 2}]


def test_near_times_join_and_counters_become_rates(ruled):
    api = ruled(JOIN)
    write(api, [("cpu", scrapes([0, 30]))], version=2, kind=COUNTER)
    write(api, [("mem", [(at + 40, value) for at, value in scrapes([5, 6])])])
    last = history(api, "hosts")[-1]
    assert (last["values"], last["rates"]) == ({"cpu_total": 30, "mem": 6}, {"cpu_total": 2})


def test_staleness_markers_end_a_joined_entity_s_incident(ruled):
    api, chance = ruled(JOIN), random.Random(0)
    for name in ("cpu", "mem"):
        send(api, name, [chance.gauss(0, 1) for _ in range(400)] + [500] * 6)
    send(api, "cpu", [STALE], 406)
    assert len(points(api, "hosts")) == 406
    assert [it["status"] for it in incidents(api, "hosts")] == ["open"]
    send(api, "mem", [STALE], 406)
    assert len(points(api, "hosts")) == 406
    assert [it["ending"] for it in incidents(api, "hosts")] == ["stale"]


def test_a_histogram_gives_the_mean_and_quantiles_of_each_interval(store_url):
    # Ten observations, then none, a reset, and four more.
    parts = [
        ("wait_sum", "", [50, 65, 65, 1, 13]),
        ("wait_count", "", [20, 30, 30, 1, 5]),
        ("wait_bucket", "+Inf", [20, 30, 30, 1, 5]),
        ("wait_bucket", "2.0", [9, 19, 19, 1, 3]),
        ("wait_bucket", "1", [5, 7, 7, 1, 1]),
    ]
    for scrapes_of_a_life in (range(1), range(1, 5)):
        with in_process(store_url, config=config(HISTOGRAM)) as api:
            for at in scrapes_of_a_life:
                for name, bound, values in parts:
                    send(api, name, [values[at]], at, le=bound)
            made = history(api, "latency")
    assert [point["values"] for point in made] == [
        {"mean": 1.5, "p50": 1.375, "p90": 1.875},
        {"mean": 3, "p50": 2, "p90": 2},
    ]
    assert made[0]["labels"] == {"__name__": "wait", "host": "a"}


def test_quantiles_need_every_bucket_and_the_first_starts_at_zero():
    observed = {"sum": 2, "count": 4, "1.0": 4, "inf": 4}
    assert summarise(observed, set(observed), [0.25]) == {"mean": 0.5, "p25": 0.25}
    assert summarise(observed, {*observed, "0.5"}, [0.25]) == {"mean": 0.5}


def test_a_histogram_of_deltas_is_taken_as_it_is(ruled):
    api, start = ruled(HISTOGRAM), 1_767_225_600 * 10**9
    point = {"startTimeUnixNano": start, "timeUnixNano": start + 10**9, "count": 10, "sum": 15}
    point |= {"explicitBounds": [1, 2], "bucketCounts": [2, 8, 0]}
    metric = {"name": "wait", "histogram": {"aggregationTemporality": 1, "dataPoints": [point]}}
    assert api.post("/v1/metrics", json={"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}).json() == {}
    assert points(api, "latency") == [{"mean": 1.5, "p50": 1.375, "p90": 1.875}]
