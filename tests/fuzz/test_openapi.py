"""Requests that schemathesis makes from a real server's own description, valid and invalid, get no 5xx."""

from contextlib import suppress

import hypothesis
import pytest
from hypothesis import strategies

from tests.support.remote_write import message, scrapes, send
from tests.support.server import Server, incidents, post, results

pytestmark = pytest.mark.stack

EXAMPLES = 8
ENDLESS = "/v1/events/stream"
# No schema says what these take, so chance does not get past their refusals. The tests of the parsers go further.
OPAQUE = {"POST /api/v1/write", "POST /v1/backfill", "POST /v1/metrics", "POST /api/v2/write"}
STREAMS = {"web": {}, "orders": {"kind": "records", "detector": {"name": "lof", "k": 5}, "window": {"size": 64}}}
POINTS = [{"time": 1_772_366_400 + 60 * at, "host": "a", "cpu": 20 + at % 5, "mem": at % 7} for at in range(300)]
SPIKE = {"time": 1_772_366_400 + 60 * 300, "host": "a", "cpu": 950, "mem": 3}


def fill(http):
    """Returns ids that exist in the stream `web`, by the part of the path that takes them."""
    for name, config in STREAMS.items():
        http.delete(f"/v1/streams/{name}")
        http.put(f"/v1/streams/{name}", json=config).raise_for_status()
        assert results(post(http, name, [*POINTS, SPIKE]))[-1]["outlier"]
    entity = http.get("/v1/streams/web/entities").json()["entities"][0]
    return {"entities": entity["id"], "incidents": incidents(http, "web")[0]["id"]}


def statuses_of(operation, mode, server, ids, seed, examples):
    statuses = set()
    usual_bodies = [
        (body.media_type, example["value"])
        for body in operation.body
        for example in body.definition.get("examples", {}).values()
    ]

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy(generation_mode=mode), strategies.sampled_from([*STREAMS, *STREAMS, None]))
    def ask(case, stream):
        if stream and "name" in (case.path_parameters or {}):
            case.path_parameters["name"] = stream
            if stream == "web" and "id" in case.path_parameters:
                case.path_parameters["id"] = ids[operation.path.split("/")[-2]]
        call(case)

    def call(case):
        reply = case.call(base_url=server.url, timeout=120, proxies={"http": None}, allow_redirects=False)
        assert reply.status_code < 500, f"{case.as_curl_command()}\n{reply.text}\n{server.log[-3000:]}"
        statuses.add(reply.status_code)

    for media_type, body in usual_bodies if mode.is_positive else ():
        body = {**body, "incident": ids["incidents"]} if isinstance(body, dict) and "incident" in body else body
        call(operation.Case(path_parameters={"name": "web"}, body=body, media_type=media_type))
    with suppress(hypothesis.errors.Unsatisfiable):  # Where any input is valid, none can be made that is not.
        ask()
    return statuses


def test_no_request_gets_a_5xx(sqlite_url, tmp_path, seed, times):
    import schemathesis  # Here, because it takes seconds to load.

    schemathesis.serializer.alias("application/x-protobuf", "application/octet-stream")
    schemathesis.serializer.alias("application/x-ndjson", "text/plain")
    schemathesis.serializer.alias("text/csv", "text/plain")
    with Server(sqlite_url, tmp_path) as server:
        send(server.http, message([("up", scrapes([1, 1, 0]))])).raise_for_status()
        description = server.http.get("/openapi.json").json()
        operations = [found.ok() for found in schemathesis.openapi.from_dict(description).get_all_operations()]
        assert len(operations) == sum(map(len, description["paths"].values()))
        never_served, ids = set(), fill(server.http)
        for operation in (it for it in operations if it.path != ENDLESS):
            takes_input = list(operation.iter_parameters()) or list(operation.body)
            statuses = set()
            for mode in schemathesis.GenerationMode if takes_input else [schemathesis.GenerationMode.POSITIVE]:
                statuses |= statuses_of(operation, mode, server, ids, seed, EXAMPLES * times)
                if operation.method != "get":
                    ids = fill(server.http)
            print(operation.label, sorted(statuses))
            assert statuses, operation.label
            if min(statuses) >= 300:
                never_served.add(operation.label)
        assert never_served <= OPAQUE
        assert "Traceback" not in server.log
