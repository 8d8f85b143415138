"""Runs the test, and gathers what the API shows afterwards."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from aloof.formats.events import RESOLVED
from load_tests.faults.load import PATIENCE_SECONDS, Traffic, under_load
from load_tests.faults.points import CONFIGS, TELEMETRY, Labels, Point, create_streams, send
from load_tests.faults.rig import Fault, inflict, running
from load_tests.report import progress
from tests.support.server import Server, results, seen, wait_for

SETTLING_SECONDS = 60.0
REPLAYED_AT_ONCE = 2000

Json = dict[str, Any]
Key = tuple[str, Labels, int]


class View(NamedTuple):
    """All that one service shows."""

    streams: dict[str, Json]
    history: list[tuple[Key, str]]
    """As JSON text, which takes a fraction of the memory."""
    incidents: list[Json]
    events: list[Json]


class Evidence(NamedTuple):
    traffic: Traffic
    views: list[View]
    replay: View
    replay_results: dict[Key, Json]
    logs: list[str]
    replies_lost: int
    seconds: float


def gather(faults: list[Fault], seed: int, folder: Path) -> Evidence:
    with running(folder) as rig:
        servers = [replica.server for replica in rig.replicas]
        create_streams(servers[0].http)
        with under_load([replica.from_clients.port for replica in rig.replicas], seed) as traffic:
            started = time.monotonic()
            inflict(rig, faults)
            wait_for(lambda: not without_incident(traffic.followed), PATIENCE_SECONDS)  # Few faults are soon over.
        seconds = time.monotonic() - started
        progress("Reading every replica")
        sent = [point for request in traffic.acknowledged for point in request.points]
        for server in servers:
            wait_for(lambda http=server.http: http.get("/readyz").is_success, SETTLING_SECONDS)
            _settle(server.http, sent)
        views = [_view(server.http) for server in servers]
        traffic.followed += _events(servers[0].http, traffic.cursor)
    progress("Replaying on SQLite")
    by_key = {point[:3]: point for point in sent}
    replay = _replay([by_key[key] for key, _ in views[0].history if key in by_key], folder)
    lost = sum(replica.to_redis.replies_lost + replica.from_clients.replies_lost for replica in rig.replicas)
    return Evidence(traffic, views, *replay, [server.log for server in servers], lost, seconds)


def without_incident(events: Sequence[Json]) -> set[str]:
    return CONFIGS.keys() - {event["data"]["stream"] for event in events if event["type"] == RESOLVED}


def labels_of(item: Json) -> Labels:
    return tuple(sorted(item.get("labels", {}).items()))


def _replay(points: Sequence[Point], folder: Path) -> tuple[View, dict[Key, Json]]:
    """History has each entity's points in the log's order, and entities do not affect each other."""
    verdicts: dict[Key, Json] = {}
    with Server(f"sqlite:///{folder / 'replay.db'}", folder) as server:
        create_streams(server.http, shards=1)
        for stream in CONFIGS:
            own = [point for point in points if point.stream == stream]
            for start in range(0, len(own), REPLAYED_AT_ONCE):
                reply = send(server.http, batch := own[start : start + REPLAYED_AT_ONCE]).raise_for_status()
                if stream != TELEMETRY:
                    verdicts.update(zip((point[:3] for point in batch), results(reply), strict=True))
        _settle(server.http, points)
        return _view(server.http), verdicts


def _settle(http: httpx.Client, points: Sequence[Point]) -> None:
    """Telemetry is scored after it is acknowledged. What never comes is for the checks to report."""
    deadline = time.monotonic() + SETTLING_SECONDS
    for stream, count in Counter(point.stream for point in points).items():
        while seen(http, stream) < count and time.monotonic() < deadline:
            time.sleep(0.1)


def _view(http: httpx.Client) -> View:
    history = [
        ((stream, labels_of(point), int(datetime.fromisoformat(point["time"]).timestamp())), json.dumps(point))
        for stream in CONFIGS
        for point in _paged(http, f"/v1/streams/{stream}/history", "results")
    ]
    streams = {stream: http.get(f"/v1/streams/{stream}").raise_for_status().json() for stream in CONFIGS}
    return View(streams, history, list(_paged(http, "/v1/incidents", "incidents")), _events(http, None))


def _events(http: httpx.Client, after: str | None) -> list[Json]:
    return list(_paged(http, "/v1/events", "events", after))


def _paged(http: httpx.Client, path: str, items: str, after: str | None = None) -> Iterator[Json]:
    while True:
        page = http.get(path, params={"after": after} if after else {}).raise_for_status().json()
        yield from page[items]
        if not page[items] or not (after := page["next"]):
            return
