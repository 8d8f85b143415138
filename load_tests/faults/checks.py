"""What has to hold after the faults. Each check yields what it finds wrong."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby
from typing import Any

from aloof.formats.events import OPENED, OUTLIER, RESOLVED, SET_ASIDE
from aloof.model.limits import RESOLVED_INCIDENTS
from aloof.streams.overlap import FIRST_STREAK
from load_tests.faults.evidence import Evidence, Json, View, labels_of, without_incident
from load_tests.faults.points import BULK, CONFIGS, TELEMETRY

Findings = Iterator[str]


def points_once(evidence: Evidence) -> Findings:
    sent = [point[:3] for request in evidence.traffic.acknowledged for point in request.points]
    view = evidence.views[0]
    yield from _miscounted(sent, (key for key, _ in view.history))
    for stream, count in Counter(key[0] for key in sent).items():
        if (seen := view.streams[stream]["seen"]) != count:
            yield f"{stream} has seen {seen} points of {count}"


def order_kept(evidence: Evidence) -> Findings:
    """A sender waits for each answer, so its points for one entity have to be in the log as it sent them."""
    places = {key: at for at, (key, _) in enumerate(evidence.views[0].history)}
    latest: dict[Hashable, int] = {}
    for request in evidence.traffic.acknowledged:
        for point in request.points:
            if (place := places.get(point[:3])) is not None:
                if place < latest.get(line := (request.sender, point.stream, point.labels), 0):
                    yield f"{point[:3]} overtook an earlier point"
                latest[line] = place


def events_once(evidence: Evidence) -> Findings:
    view = evidence.views[0]
    outliers = [(*key[:2], point["seq"]) for key, text in view.history if (point := json.loads(text))["outlier"]]
    yield from _miscounted(outliers, ((it["stream"], labels_of(it), it["seq"]) for it in _data(view, OUTLIER)))
    yield from _miscounted({event["id"] for event in view.events}, (event["id"] for event in view.events))


def incidents_match_events(evidence: Evidence) -> Findings:
    view = evidence.views[0]
    for stream in CONFIGS:
        opened, resolved = (
            [it["incident"]["id"] for it in _data(view, kind) if it["stream"] == stream] for kind in (OPENED, RESOLVED)
        )
        listed = {it["id"]: it["status"] for it in view.incidents if it["stream"] == stream}
        if len(resolved) > RESOLVED_INCIDENTS:  # The oldest are no longer listed.
            listed = dict.fromkeys(resolved[:-RESOLVED_INCIDENTS], "resolved") | listed
        yield from _miscounted(listed.keys(), opened)
        yield from _miscounted((name for name, status in listed.items() if status == "resolved"), resolved)


def reader_missed_nothing(evidence: Evidence) -> Findings:
    if (followed := evidence.traffic.followed) != (events := evidence.views[0].events):
        yield f"the reader's {len(followed)} events are not the feed's {len(events)}, in order"


def replicas_agree(evidence: Evidence) -> Findings:
    first, *others = evidence.views
    for number, view in enumerate(others, 1):
        for part in View._fields:
            if getattr(view, part) != getattr(first, part):
                yield f"replicas 0 and {number} differ in {part}"


def replies_equal_replay(evidence: Evidence) -> Findings:
    for _, points, (reply, *repeats), _ in evidence.traffic.acknowledged:
        if any(repeat != reply for repeat in repeats):
            yield f"the request with {points[0][:3]} got another reply when repeated"
        if points[0].stream != TELEMETRY:
            for point, result in zip(points, json.loads(reply)["results"], strict=True):
                if result != (expected := evidence.replay_results.get(point[:3])):
                    yield f"{point[:3]} got {result}, and in the replay {expected}"


def record_equals_replay(evidence: Evidence) -> Findings:
    view, replay = evidence.views[0], evidence.replay
    yield from _differing(dict(view.history), dict(replay.history))
    yield from _differing(_events_by_entity(view), _events_by_entity(replay))
    ours, theirs = ({(it["stream"], it["id"]): it for it in side.incidents} for side in (view, replay))
    # Which ones a stream still lists depends on the order between entities, which the replay does not keep.
    yield from _differing(*({name: side[name] for name in ours.keys() & theirs.keys()} for side in (ours, theirs)))


def nothing_set_aside(evidence: Evidence) -> Findings:
    yield from map(str, _data(evidence.views[0], SET_ASIDE))


def only_passing_failures(evidence: Evidence) -> Findings:
    yield from (it for it in evidence.traffic.failures if it.split()[0] not in ("503", "timeout", "broken"))
    for number, log in enumerate(evidence.logs):
        if (start := log.find("Traceback")) >= 0:
            yield f"replica {number} logged {log[start : start + 4000]}"


def load_was_telling(evidence: Evidence) -> Findings:
    """Without this, a run in which nothing happened would pass."""
    if not evidence.traffic.failures:
        yield "no request met a fault"
    for stream in without_incident(evidence.views[0].events):
        yield f"{stream} had no whole incident"
    ports = (request.port for request in evidence.traffic.acknowledged if request.points[0].stream == BULK)
    if not any(len(list(run)) > 2 * FIRST_STREAK for _, run in groupby(ports)):
        yield "no replica had enough large batches in a row to score one during its append"


CHECKS: dict[str, Callable[[Evidence], Findings]] = {
    "Each acknowledged point is there once": points_once,
    "Each sender's order is kept": order_kept,
    "Each outlier has one event, and no event comes twice": events_once,
    "Each incident opens once and resolves once": incidents_match_events,
    "A reader that followed the feed got all of it": reader_missed_nothing,
    "Every replica shows the same": replicas_agree,
    "Replies equal the replay's": replies_equal_replay,
    "History, events and incidents equal the replay's": record_equals_replay,
    "No batch is set aside": nothing_set_aside,
    "No refusal but 503, and no traceback in a log": only_passing_failures,
    "Requests met faults, streams had incidents, and large batches came in runs": load_was_telling,
}


def _data(view: View, kind: str) -> list[Json]:
    return [event["data"] for event in view.events if event["type"] == kind]


def _events_by_entity(view: View) -> dict[Hashable, list[Json]]:
    events = defaultdict(list)
    for event in view.events:
        events[event["data"]["stream"], labels_of(event["data"])].append(event)
    return events


def _miscounted(expected: Iterable[Hashable], found: Iterable[Hashable]) -> Findings:
    wanted, there = Counter(expected), Counter(found)
    yield from (f"{item} is missing" for item in wanted - there)
    yield from (f"{item} is there {there[item]} times, not {wanted[item]}" for item in there - wanted)


def _differing(ours: dict[Any, Any], replayed: dict[Any, Any]) -> Findings:
    for key in ours | replayed:
        if ours.get(key) != replayed.get(key):
            yield f"{key} is {ours.get(key)!s:.600}, and in the replay {replayed.get(key)!s:.600}"
