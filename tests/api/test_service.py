"""Health, metrics and the OpenAPI description."""

import json
import re

from fastapi.openapi.models import OpenAPI
from prometheus_client.parser import text_string_to_metric_families

from tests.streams.traffic import traffic
from tests.support.server import post, problem, results


def samples(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_health(api):
    assert (api.get("/healthz").json(), api.get("/readyz").json()) == ({"status": "alive"}, {"status": "ready"})


def test_metrics_count_what_happened_once(api):
    for _ in range(2):
        verdicts = results(post(api, "web", traffic(900), "key"))
    api.post("/v1/streams/web/score", json={"cpu": 1e9})
    post(api, "web", {"cpu": "high"})
    now = samples(api)
    assert all(name.startswith("aloof_") and not name.endswith("_created") for name, *_ in now)
    assert now["aloof_points_total",] == 900
    assert now["aloof_outliers_total",] == sum(verdict["outlier"] for verdict in verdicts) > 0
    assert (now["aloof_refusals_total", "422"], now["aloof_store_up",]) == (1, 1)
    assert now["aloof_request_duration_seconds_count", "POST", "/v1/streams/{name}/points"] == 3
    assert now["aloof_store_duration_seconds_count", "commit"] == 1
    assert now["aloof_engine_duration_seconds_count", "score"] == 1


def test_users_text_makes_no_series(sqlite_api):
    def series_after(word):
        post(sqlite_api, word, {word: 1, "host": word})
        for method, path in [
            ("GET", f"/{word}"),
            (word.upper(), f"/v1/streams/{word}"),
            ("GET", f"/v1/streams/{word}"),
        ]:
            sqlite_api.request(method, path)
        return {key for key in samples(sqlite_api) if not key[0].startswith("aloof_store_duration")}

    series_after("zero")
    assert series_after("one") == series_after("two")


def test_the_description_is_valid_and_whole(sqlite_api):
    reply = sqlite_api.get("/openapi.json")
    description = reply.json()
    OpenAPI.model_validate(description)
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', reply.text)) == set(description["components"]["schemas"])
    assert "openapi.json" in sqlite_api.get("/docs").text


def test_the_docs_page_needs_no_other_host(sqlite_api):
    links = re.findall(r'(?:href|src)="([^"]+)"', sqlite_api.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and sqlite_api.get(link).is_success for link in links)


def test_every_example_works(sqlite_api):
    tried = {}
    for path, operations in sqlite_api.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            for kind, content in operation.get("requestBody", {}).get("content", {}).items():
                for name, example in content["examples"].items():
                    body = example["value"] if isinstance(example["value"], str) else json.dumps(example["value"])
                    stream = "new" if method == "put" else "web"
                    reply = sqlite_api.request(
                        method, path.format(name=stream), content=body, headers={"Content-Type": kind}
                    )
                    assert reply.is_success, (path, name, reply.text)
                    tried[method, path, name] = reply.content and reply.json()
    assert {method for method, _, _ in tried} == {"post", "put", "patch"}
    assert tried["post", "/v1/streams/{name}/points", "warm up and a spike"]["results"][-1]["outlier"]


def test_a_bug_is_a_problem_that_tells_no_secrets(sqlite_api):
    def fail():
        raise RuntimeError("secret")

    sqlite_api.app.state.runtime.store.summaries = fail
    reply = type(sqlite_api)(sqlite_api.app, raise_server_exceptions=False).get("/v1/streams")
    assert "secret" not in str(problem(reply, 500))
    assert samples(sqlite_api)["aloof_refusals_total", "500"] == 1
