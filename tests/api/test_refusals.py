"""Bad input gets a problem that says where and what to do, and changes nothing."""

import json
import uuid
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aloof.engine.config import Config
from aloof.model import limits
from tests.streams.traffic import START, record, traffic
from tests.support.server import events, history, post, problem, results, seen

JSON = "application/json"
BAD_BODIES = [
    (JSON, '[{"cpu": 1}, {"cpu": "high"}]', 422, {"row": 1, "field": "cpu"}),
    (JSON, '[{"new": 1, "cpu": 1}, {"cpu": 1e308}]', 422, {"row": 1, "field": "cpu"}),
    (JSON, '[{"cpu": 1}, {"cpu": Infinity}]', 422, {"row": 1, "field": "cpu"}),
    (JSON, '{"cpu": {"user": 1}}', 422, {"row": 0, "field": "cpu"}),
    (JSON, '[{"cpu": 1}, {"cpu": 1, "time": "soon"}]', 422, {"row": 1, "field": "time"}),
    (JSON, '{"host": "a"}', 422, {}),
    (JSON, '{"cpu": 1', 400, {}),
    (JSON, "", 400, {}),
    (JSON, b"\xff\xfe{", 400, {}),
    ("application/x-ndjson", '{"cpu": 1}\n{"cpu": "x"}', 422, {"row": 1, "line": 2, "field": "cpu"}),
    ("text/csv", "cpu,mem\n1,2\n3,lots\n", 422, {"row": 1, "line": 3, "field": "mem"}),
    ("application/xml", "<cpu/>", 415, {}),
    (JSON, json.dumps({f"f{at}": 1 for at in range(limits.FIELDS + 1)}), 413, {}),
]


def test_a_bad_body_changes_nothing(api):
    post(api, "web", traffic(20))
    before = record(api, "web")
    for kind, body, status, place in BAD_BODIES:
        for path in ("web/points", "web/score", "new/points"):
            reply = api.post(
                f"/v1/streams/{path}", content=body, headers={"Content-Type": kind, "Idempotency-Key": "k"}
            )
            assert place.items() <= problem(reply, status).items(), body
    assert record(api, "web") == before
    problem(api.get("/v1/streams/new"), 404)
    assert results(post(api, "web", {"cpu": 1}, "k"))[0]["seq"] == 20


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ('{"windw": {}}', 422, "windw"),
        ('{"detector": {"name": "lof", "k": 0}}', 422, "detector.k"),
        ('{"detector": {"name": ["lof"]}}', 422, "detector"),
        ('{"alerting": {"threshold": NaN}}', 422, "alerting.threshold"),
        ("[]", 422, None),
        ('{"kind": "\\ud800"}', 400, None),
        pytest.param("[" * 100_000, 413, None, id="deep"),
        pytest.param(" " * (limits.CONFIG_BYTES + 1), 413, None, id="long"),
    ],
)
def test_a_bad_config_changes_nothing(sqlite_api, body, status, field):
    stream = sqlite_api.put("/v1/streams/old").json()
    assert problem(sqlite_api.put("/v1/streams/new", content=body), status).get("field") == field
    assert problem(sqlite_api.patch("/v1/streams/old", content=body), status).get("field") == field
    assert sqlite_api.get("/v1/streams").json() == {"streams": [stream]}


def test_other_mistakes_are_problems_too(sqlite_api):
    problem(sqlite_api.get("/v2/streams"), 404)
    wrong_method = sqlite_api.get("/v1/streams/web/points")
    problem(wrong_method, 405)
    assert wrong_method.headers["allow"] == "POST"
    problem(sqlite_api.post("/v1/streams/web/points", content="x", headers={"Content-Encoding": "br"}), 415)
    assert problem(post(sqlite_api, "web", {"x": 1}, decimal="dot"), 422)["field"] == "decimal"


def test_a_body_of_undeclared_length_is_limited_too(sqlite_api):
    problem(sqlite_api.put("/v1/streams/web", content=iter([b" " * limits.CONFIG_BYTES, b"{}"])), 413)


def test_fields_are_limited_over_all_requests(sqlite_api):
    results(post(sqlite_api, "web", {f"f{at}": 1 for at in range(limits.FIELDS)}))
    problem(post(sqlite_api, "web", {"one_more": 1}), 413)


def test_odd_names_and_labels_stay_text(api):
    names = ["a b", "Ünï 😀", "{07}:log:*", "a'; DROP TABLE logs;--", '<b>"\\', "100%", "a?b#c", "A B", "é" * 256]
    for at, name in enumerate(names):
        labels = {name: f"{name}\n\x00data: x"}
        verdicts = results(post(api, quote(name, safe=""), [point | labels for point in traffic(401 + at)]))
        assert verdicts[-1]["labels"] == history(api, quote(name, safe=""))[-1]["labels"] == labels
        assert events(api, name)[-1]["data"]["labels"] == labels
    listed = {stream["name"]: stream["seen"] for stream in api.get("/v1/streams").json()["streams"]}
    assert listed == {name: 401 + at for at, name in enumerate(names)}


@pytest.mark.parametrize("name", ["a%0A", "a%00b", "%FF", pytest.param("x" * 257, id="long")])
def test_an_unfit_name_is_refused(sqlite_api, name):
    refusal = problem(post(sqlite_api, name, {"x": 1}), 422)
    assert (refusal["field"], "256" in refusal["remedy"]) == ("name", True)


def requests(count, first=0):
    return [{"host": "a", "trace": uuid.UUID(int=at).hex + "z", "ms": at % 7} for at in range(first, first + count)]


def test_an_ever_new_label_is_refused_and_the_remedy_works(sqlite_api):
    refusal = problem(post(sqlite_api, "web", requests(500)), 422)
    assert (refusal["field"], "group_by" in refusal["remedy"]) == ("trace", True)
    problem(sqlite_api.get("/v1/streams/web"), 404)
    assert [post(sqlite_api, "web", point).status_code for point in requests(101)] == [200] * 99 + [422] * 2
    sqlite_api.patch("/v1/streams/web", json={"group_by": ["host"]})
    assert results(post(sqlite_api, "web", requests(500, 101)))[-1]["seq"] == 499
    assert sqlite_api.get("/v1/streams/web").json()["status"] == "ready"


@pytest.mark.parametrize(
    "labels",
    [
        lambda at: {"host": f"h{at}"},
        lambda at: {"instance": f"h{at}:9100", "job": "node", "ip": f"ip-{at}", "time": START + at},
        lambda at: {"room": f"r{at}", "time": START},
        lambda at: {"rack": f"r{at // 20}", "slot": f"s{at % 20}"},
    ],
    ids=["hosts", "with addresses", "one scrape", "a grid"],
)
def test_a_fleets_first_reports_are_accepted(sqlite_api, labels):
    assert len(results(post(sqlite_api, "fleet", [{**labels(at), "cpu": 1} for at in range(300)]))) == 300


def test_rare_values_of_a_label_that_mostly_repeats_are_accepted(sqlite_api):
    post(sqlite_api, "shop", [{"customer": "big" if at % 5 else f"c{at}", "sum": 1} for at in range(1000)])
    assert results(post(sqlite_api, "shop", {"customer": "new", "sum": 1}))[0]["seq"] == 0


def test_a_full_stream_serves_its_entities_and_can_be_regrouped(sqlite_api):
    sqlite_api.put("/v1/streams/web", json={"max_entities": 3})
    points = [{"host": host, "zone": "z", "cpu": 1} for host in "abcd"]
    assert problem(post(sqlite_api, "web", points), 413)["row"] == 3
    results(post(sqlite_api, "web", points[:3]))
    problem(post(sqlite_api, "web", points[3]), 413)
    problem(sqlite_api.post("/v1/streams/web/score", json=points), 413)
    results(post(sqlite_api, "web", points[0]))
    sqlite_api.patch("/v1/streams/web", json={"group_by": ["zone"]})
    assert results(post(sqlite_api, "web", points))[-1]["seq"] == 3
    assert seen(sqlite_api, "web") == 8


CELLS = st.sampled_from([None, True, 0, 1, 3, -1e100, 1e100, 5e-324, 2**70, START, "", "a", "NA", "1,5", "1h", [], {}])
POINTS = st.lists(
    st.dictionaries(st.sampled_from(["x", "X", "y", "host", "time", "id", "label", ""]), CELLS, max_size=3)
)
SETTINGS = st.sampled_from(
    [
        *({section: None} for section in Config.model_fields),
        *({"kind": kind} for kind in ("records", "series")),
        *({"learn": learn} for learn in ("none", "inliers")),
        *({"window": window} for window in ({"size": 2}, {"size": 30}, {"age": "1s"})),
        *({"detector": {"name": name, "k": 2}} for name in ("lof", "knn")),
        *({"group_by": names} for names in ([], ["x"], ["host"], ["id"])),
        *({"features": {part: [name]}} for part in ("include", "exclude") for name in ("x", "host", "time")),
        {"features": {"time": "x"}},
        {"history": {"size": 1}},
    ]
)
STEPS = st.tuples(st.sampled_from(["points", "score"]), POINTS) | st.tuples(st.just("patch"), SETTINGS)


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=5, max_size=12))
def test_no_mix_of_odd_points_and_configs_breaks_a_stream(sqlite_api, steps):
    sqlite_api.delete("/v1/streams/web")
    accepted = len(results(post(sqlite_api, "web", [{"x": at % 3} for at in range(8)])))
    for step, body in steps:
        method, path = ("PATCH", "") if step == "patch" else ("POST", f"/{step}")
        reply = sqlite_api.request(method, f"/v1/streams/web{path}", json=body)
        assert reply.status_code in (200, 422)
        assert "set aside" not in reply.text
        accepted += len(body) if step == "points" and reply.is_success else 0
    assert record(sqlite_api, "web")[0]["seen"] == accepted


@pytest.mark.parametrize(
    ("method", "path", "body", "field"),
    [
        ("PATCH", "", '{"group_by": ["hots"]}', "group_by"),
        ("PATCH", "", '{"features": {"include": ["hots"]}}', "features.include"),
        ("POST", "/mute", '{"duration": "1h", "labels": {"hots": "b"}}', "labels"),
    ],
)
def test_a_misspelt_name_is_refused_where_it_would_do_harm(sqlite_api, method, path, body, field):
    post(sqlite_api, "web", {"host": "a", "cpu": 1})
    before = sqlite_api.get("/v1/streams/web").json()
    refusal = problem(sqlite_api.request(method, f"/v1/streams/web{path}", content=body), 422)
    assert (refusal["field"], "'hots'" in refusal["detail"]) == (field, True)
    assert sqlite_api.get("/v1/streams/web").json() == before
    assert sqlite_api.request(method, f"/v1/streams/web{path}", content=body.replace("hots", "Host")).status_code == 200
