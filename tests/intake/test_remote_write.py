import threading
import time

import numpy as np
import pytest

from aloof.engine.pipeline import Pipeline
from aloof.model import limits
from aloof.streams import intake
from tests.support.remote_write import (
    COUNTER,
    GAUGE,
    NATIVE_HISTOGRAM,
    STALE,
    TYPES,
    field,
    message,
    scrapes,
    send,
    varint,
    write,
)
from tests.support.server import events, history, in_process, incidents, seen, wait_for

NOISE = np.random.default_rng(0).normal(50, 1, 300).tolist()
WRITTEN = "X-Prometheus-Remote-Write-{}-Written".format
both_versions = pytest.mark.parametrize("version", [1, 2])


def points(http, name):
    return [point["values"] for point in history(http, "prometheus", label=f"__name__={name}")]


@pytest.fixture
def held(monkeypatch):
    """Scoring waits until this is set."""
    go, ingest = threading.Event(), Pipeline.ingest

    def held_ingest(pipeline, batch):
        assert "__name__" not in dict(batch.entities[0]) or go.wait(20)
        return ingest(pipeline, batch)

    monkeypatch.setattr(Pipeline, "ingest", held_ingest)
    yield go
    go.set()


@both_versions
def test_each_series_is_an_entity_and_a_repeat_counts_once(api, version):
    series = [({"__name__": "up", "job": job, "empty": ""}, scrapes([0.0, 1.0])) for job in ("a", "é")]
    for _ in range(2):
        reply = write(api, [*series, ("sent_bytes_sum", scrapes([5, 35]))], version)
        assert (reply.status_code, reply.headers[WRITTEN("Samples")]) == (204, "6")
    stream = api.get("/v1/streams/prometheus").json()
    assert (stream["seen"], stream["entities"], stream["features"]) == (6, 3, ["value", "value_total"])
    first, _ = history(api, "prometheus", label="job=é")
    assert (first["labels"], first["time"]) == ({"__name__": "up", "job": "é"}, "2026-01-01T00:00:00Z")
    assert first["values"] == {"value": 0}
    assert points(api, "sent_bytes_sum") == [{"value_total": 5}, {"value_total": 35}]


def test_a_repeat_counts_once_across_replicas_and_a_restart(redis_url, start_app):
    requests = [[("load", scrapes(NOISE * 2, first))] for first in range(0, 3000, 600)]  # Past checkpoints.
    with in_process(redis_url) as one, in_process(redis_url) as other:
        for request in requests:
            assert [write(http, request).status_code for http in (one, other, one)] == [204] * 3
    later = start_app(redis_url)
    assert [write(later, request).status_code for request in requests] == [204] * 5
    assert seen(later, "prometheus") == 3000


def test_metadata_chooses_the_kind_and_a_series_keeps_it(sqlite_api):
    write(sqlite_api, [("thread_count", scrapes([1]))], 2, GAUGE)
    write(sqlite_api, [("requests", scrapes([1]))], 2, COUNTER)
    write(sqlite_api, [("thread_count", scrapes([2], 1)), ("requests", scrapes([2], 1))])
    assert points(sqlite_api, "thread_count") == [{"value": 1}, {"value": 2}]
    assert points(sqlite_api, "requests") == [{"value_total": 1}, {"value_total": 2}]


@pytest.mark.parametrize(("name", "as_sent"), [("load", list), ("jobs_total", np.cumsum)])
def test_a_spike_is_quiet_a_jump_alerts_and_a_marker_ends_it(sqlite_api, name, as_sent):
    values = [*NOISE[:200], 90, *NOISE[200:], *(value + 20 for value in NOISE[:5])]
    write(sqlite_api, [(name, scrapes(as_sent(values)))])
    assert seen(sqlite_api, "prometheus") == 306
    (incident,) = incidents(sqlite_api, "prometheus")
    assert (incident["status"], incident["first_seq"], incident["labels"]) == ("open", 301, {"__name__": name})

    assert write(sqlite_api, [(name, scrapes([STALE, 50], 306)), ("unknown", scrapes([STALE]))]).status_code == 204
    stream = sqlite_api.get("/v1/streams/prometheus").json()
    assert (stream["seen"], stream["entities"]) == (307, 1)
    changes = [event["data"] for event in events(sqlite_api, "prometheus") if "incident" in event["type"]]
    assert (changes[1]["incident"]["ending"], changes[1]["seq"]) == ("stale", 305)


@both_versions
def test_what_cannot_be_scored_is_counted_and_the_rest_is_kept(sqlite_api, version):
    reply = write(sqlite_api, [("a", scrapes([np.nan, np.inf, 1e200, 1]))], version)
    assert (reply.status_code, reply.headers[WRITTEN("Samples")]) == (204, "4")
    mixed = [("a", [*scrapes([2], 4), (2**62, 3)]), ("h", scrapes([NATIVE_HISTOGRAM])), ({}, scrapes([1]))]
    reply = write(sqlite_api, mixed, version)
    assert (reply.status_code, reply.headers[WRITTEN("Samples")], reply.headers[WRITTEN("Histograms")]) == (
        400,
        "1",
        "0",
    )
    assert "1 native" in reply.text
    assert points(sqlite_api, "a") == [{"value": 1}, {"value": 2}]
    metrics = sqlite_api.get("/metrics").text
    for reason, count in {"not_finite": 3, "native_histogram": 1, "bad_time": 1, "bad_labels": 1}.items():
        assert f'aloof_samples_skipped_total{{protocol="prometheus",reason="{reason}"}} {count}.0' in metrics


def test_bad_requests_store_nothing(sqlite_api):
    def status(content, media_type=TYPES[1], encoding="snappy"):
        headers = {"Content-Type": media_type, "Content-Encoding": encoding}
        return sqlite_api.post("/api/v1/write", content=content, headers=headers).status_code

    assert status(varint(limits.EXPANDED_BYTES + 1) + b"\0a") == 413
    assert status(b"\x05\xff\xff") == 400
    assert status(b"\0", encoding="zstd") == status(b"\0", "text/plain") == status(b"\0", f"{TYPES[1]};proto=x") == 415
    assert send(sqlite_api, b"\x0a\x7fshort").status_code == 400
    assert send(sqlite_api, message([("a", scrapes([1]))], 2), 1).status_code == 400
    assert send(sqlite_api, field(4, b"") + field(5, field(1, b"\x07\x08") + field(2, b"")), 2).status_code == 400
    assert send(sqlite_api, field(3, b"\x08\x01")).status_code == 204  # Only metadata, as 1.0 sends each minute.
    assert sqlite_api.get("/v1/streams").json() == {"streams": []}


def test_at_the_cap_known_series_are_kept_and_new_ones_refused(sqlite_api):
    sqlite_api.put("/v1/streams/prometheus", json={"max_entities": 150})
    series = [{"__name__": "up", "path": f"/{at}"} for at in range(160)]
    assert write(sqlite_api, [(labels, scrapes([1], at)) for at, labels in enumerate(series[:140])]).status_code == 204
    reply = write(sqlite_api, [(labels, scrapes([1], 200)) for labels in reversed(series)])
    assert (reply.status_code, reply.headers[WRITTEN("Samples")]) == (400, "150")
    assert "10 of new series" in reply.text
    stream = sqlite_api.get("/v1/streams/prometheus").json()
    assert (stream["entities"], stream["seen"]) == (150, 290)


def test_the_cap_is_exact_without_waiting_for_scoring(sqlite_api, held):
    sqlite_api.put("/v1/streams/prometheus", json={"max_entities": 2})
    assert [write(sqlite_api, [(name, scrapes([1]))]).status_code for name in "abc"] == [204, 204, 400]


def test_senders_are_acknowledged_before_scoring_and_wait_when_it_is_behind(api, held, monkeypatch):
    monkeypatch.setattr(intake, "BACKLOG_ENTRIES", 3)
    replies = [write(api, [("load", scrapes([at], at))]) for at in range(4)]
    assert [reply.status_code for reply in replies] == [204, 204, 204, 503]
    assert (replies[3].headers["Retry-After"], replies[3].headers[WRITTEN("Samples")]) == ("1", "0")
    held.set()
    assert seen(api, "prometheus") == 3
    assert write(api, [("load", scrapes([3], 3))]).status_code == 204
    assert points(api, "load") == [{"value": at} for at in range(4)]


def test_stopping_scores_what_was_acknowledged(sqlite_url, start_app, held):
    with in_process(sqlite_url) as http:
        assert [write(http, [("load", scrapes([1], at))]).status_code for at in range(3)] == [204] * 3
        threading.Timer(0.1, held.set).start()
    held.clear()  # So the next process cannot be what scores them.
    assert start_app(sqlite_url).get("/v1/streams").json()["streams"][0]["seen"] == 3


def test_the_sweeper_scores_what_a_dead_process_acknowledged(sqlite_url, start_app, monkeypatch):
    async def die(*_):
        pass

    monkeypatch.setattr(intake.Intake, "_score", die)
    with in_process(sqlite_url) as http:
        assert write(http, [("load", scrapes([1, 2]))]).status_code == 204
    later = start_app(sqlite_url)
    wait_for(lambda: later.get("/v1/streams").json()["streams"][0]["seen"] == 2)


def test_the_stream_can_be_patched_and_deleted_between_requests(api):
    def request(at):
        return [({"__name__": "load", "pod": pod}, scrapes([1], at)) for pod in "ab"]

    write(api, request(0))
    api.patch("/v1/streams/prometheus", json={"group_by": ["__name__"]})
    write(api, request(1))
    stream = api.get("/v1/streams/prometheus").json()
    assert (stream["seen"], stream["entities"]) == (4, 3)
    api.delete("/v1/streams/prometheus")
    write(api, request(2))
    stream = api.get("/v1/streams/prometheus").json()
    assert (stream["seen"], stream["entities"], stream["config"]["alerting"]["open_after"]) == (2, 2, 3)


def test_a_fault_that_outlasts_a_failed_scrape_alerts_again(sqlite_api):
    faulty = [value + 25 for value in NOISE[:120]]
    write(sqlite_api, [("load", scrapes([*NOISE, *faulty, STALE, *faulty[:5]]))])
    assert seen(sqlite_api, "prometheus") == len(NOISE) + 125
    assert [incident.get("ending") for incident in incidents(sqlite_api, "prometheus")] == ["stale", None]


def test_series_that_have_ended_make_room_in_a_crowded_stream(sqlite_api, monkeypatch):
    sqlite_api.put("/v1/streams/prometheus", json={"max_entities": 3, "expire_after": "3d"})
    monkeypatch.setattr("aloof.streams.expiry.LOOK_EVERY", 100_000)
    monkeypatch.setattr("aloof.streams.service.GRACE", 0)
    write(sqlite_api, [("old", scrapes([1, STALE])), ("back", scrapes([1, STALE, 1])), ("live", scrapes([1]))])
    assert seen(sqlite_api, "prometheus") in (3, 4)
    wait_for(lambda: sqlite_api.get("/v1/streams/prometheus").json()["entities"] == 2)
    assert write(sqlite_api, [("new", scrapes([1]))]).status_code == 204


def test_an_incident_ends_when_its_series_has_long_been_silent(sqlite_api, monkeypatch):
    monkeypatch.setattr("aloof.streams.service.GRACE", 0)
    write(sqlite_api, [("load", scrapes([*NOISE, 90, 90, 90, 90]))])
    (incident,) = wait_for(lambda: incidents(sqlite_api, "prometheus", status="open"))
    later = time.time_ns() // 1000 + 2 * 3600 * 10**6
    for module in ("service", "runtime"):
        monkeypatch.setattr(f"aloof.streams.{module}.now", lambda: later)
    (ended,) = wait_for(lambda: incidents(sqlite_api, "prometheus", status="resolved"))
    assert (ended["id"], ended["ending"], seen(sqlite_api, "prometheus")) == (incident["id"], "stale", len(NOISE) + 4)
