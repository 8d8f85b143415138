import json

from tests.streams.traffic import LOF, START, traffic, unbroken
from tests.support.server import Server, events, post, problem, results, wait_for


def spike(size, time=START):
    return {"time": time, "id": f"spike {size}", "cpu": -(10.0**size), "mem": 50}


def test_each_outlier_is_one_cloud_event(api):
    outliers = [verdict for verdict in unbroken(api, "a b", LOF, traffic(1300, "ab")) if verdict["outlier"]]
    assert len({event["id"] for event in events(api)}) == len(events(api))
    published = [event for event in events(api) if event["type"] == "aloof.outlier"]
    assert len(published) == len(outliers) >= 3
    assert [event["data"] for event in published] == [{"stream": "a b", **verdict} for verdict in outliers]
    assert {(event["specversion"], event["type"], event["source"]) for event in published} == {
        ("1.0", "aloof.outlier", "/v1/streams/a%20b")
    }


def test_a_cursor_pages_filters_and_catches_a_late_point(api):
    for stream in "ab":
        unbroken(api, stream, LOF, traffic(1300))
    paged, cursor = [], ""
    while (page := api.get("/v1/events", params={"stream": "b", "limit": 2, "after": cursor}).json())["events"]:
        paged, cursor = paged + page["events"], page["next"]
    assert paged == [event for event in events(api) if event["data"]["stream"] == "b"] != []
    post(api, "b", spike(9, START - 3600))
    page = api.get("/v1/events", params={"after": page["next"]}).json()
    assert [event["time"] for event in page["events"]] == ["2023-11-14T21:13:20Z"] * 2  # It opens an incident too.
    assert api.get("/v1/events", params={"after": page["next"]}).json()["events"] == []


def test_a_reader_that_falls_behind_is_told(store_url, start_app):
    api = start_app(store_url, event_retention=2)
    unbroken(api, "web", LOF, traffic(300))
    cursor = api.get("/v1/events?after=now").json()["next"]
    assert all(verdict["outlier"] for verdict in results(post(api, "web", [spike(size) for size in (3, 6, 9, 12, 15)])))
    page = api.get("/v1/events", params={"after": cursor}).json()
    assert (page["missed"], [event["data"]["seq"] for event in page["events"]]) == (4, [303, 304])


def test_a_bad_cursor_is_refused(sqlite_api):
    assert problem(sqlite_api.get("/v1/events?after=soon"), 422)["field"] == "after"
    problem(sqlite_api.get("/v1/events/stream", headers={"Last-Event-ID": "soon"}), 422)


def messages(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        else:
            yield fields
            fields = {}


def test_server_sent_events_are_live_and_resume_without_a_gap(store_url, tmp_path):
    def follow(**options):
        return server.http.stream("GET", "/v1/events/stream", timeout=20, **options)

    def polls():
        lines = server.http.get("/metrics").text.splitlines()
        return next(line for line in lines if '_count{operation="events"}' in line)

    with Server(store_url, tmp_path, "--event-retention", "3") as server:
        for stream in ("web", "other"):
            unbroken(server.http, stream, LOF, traffic(401))
        with follow(params={"after": "now", "stream": "web"}) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            incoming = messages(response)
            began = next(incoming)["id"]
            post(server.http, "other", spike(6))
            post(server.http, "web", spike(6, START - 3600))
            live = next(incoming)
        assert json.loads(live["data"]) == events(server.http, "web")[-1]

        post(server.http, "web", [spike(9), spike(12)])
        with follow(params={"after": "now"}, headers={"Last-Event-ID": live["id"]}) as response:
            incoming = messages(response)
            assert [json.loads(next(incoming)["data"])["data"]["id"] for _ in range(2)] == ["spike 9", "spike 12"]
        with follow(headers={"Last-Event-ID": began}) as response:
            incoming = messages(response)
            assert next(incoming) == {"event": "missed", "data": '{"missed":1}'}
            assert next(incoming) == live

        # Readers that have hung up are no longer polled for.
        readings = []
        wait_for(lambda: readings.append(polls()) or readings[-15:] == readings[-1:] * 15)
