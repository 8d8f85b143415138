"""Verdicts and incidents as CloudEvents."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import msgspec

from aloof.formats.incidents import incident_info
from aloof.model.batch import Batch
from aloof.model.incidents import Incident, IncidentChange
from aloof.model.replies import CloudEvent, Judgement, Result
from aloof.model.times import rfc3339

OUTLIER = "aloof.outlier"
OPENED = "aloof.incident.opened"
RESOLVED = "aloof.incident.resolved"
SET_ASIDE = "aloof.batch.set_aside"
REWOUND = "aloof.store.rewound"
GIVEN_UP = "aloof.delivery.given_up"


def _event(kind: str, stream: str, time: int, data: dict[str, Any]) -> CloudEvent:
    content = msgspec.json.encode({"stream": stream, **data})
    # An id made from the content is the same whichever process writes the event, and when.
    identity = hashlib.sha256(f"{kind} {time} ".encode() + content).hexdigest()[:32]
    encoded: Any = msgspec.Raw(content)
    return CloudEvent("1.0", identity, _source(stream), kind, rfc3339(time), "application/json", encoded)


@lru_cache(maxsize=1024)
def _source(stream: str) -> str:
    return f"/v1/streams/{quote(stream, safe='')}"


def events_of(
    stream: str,
    batch: Batch,
    results: Sequence[Result] | Mapping[int, Result],
    outliers: Sequence[int],
    changes: Sequence[IncidentChange],
) -> Iterator[CloudEvent]:
    """Row by row, so that the order does not depend on batching. A silence before a point comes before its events."""
    by_row: dict[int, list[IncidentChange]] = {row: [] for row in outliers}
    for change in changes:
        by_row.setdefault(change.row, []).append(change)
    for row, own in sorted(by_row.items()):
        result = results[row]
        verdict = {"labels": {}, **msgspec.to_builtins(result)}
        yield from (incident_event(stream, it.incident, {"seq": it.seq}) for it in own if it.seq < result.seq)
        if result.outlier:
            yield _event(OUTLIER, stream, int(batch.times[row]), verdict)
        yield from (incident_event(stream, it.incident, verdict) for it in own if it.seq == result.seq)


def incident_event(
    stream: str, incident: Incident, verdict: dict[str, Any], feedback: Judgement | None = None
) -> CloudEvent:
    """Where no point caused the change, `verdict` has only the last point's seq."""
    info = incident_info(incident, stream, feedback)
    data = {"labels": info.labels, **verdict, "incident": info}
    if incident.ended is None:
        return _event(OPENED, stream, max(incident.began, incident.latest), data)
    return _event(RESOLVED, stream, incident.ended, data)


def set_aside_event(stream: str, position: int, now: int) -> CloudEvent:
    return _event(SET_ASIDE, stream, now, {"position": position})


def rewound_event(stream: str, log: str, position: int, entries: int, now: int) -> CloudEvent:
    return _event(REWOUND, stream, now, {"log": log, "position": position, "entries": entries})


def given_up_event(
    receiver: str, reason: str, count: int, incidents: Sequence[tuple[str, str]], now: int
) -> CloudEvent:
    """It belongs to no stream."""
    named = [{"stream": stream, "id": name} for stream, name in incidents]
    event = _event(GIVEN_UP, "", now, {"receiver": receiver, "reason": reason, "count": count, "incidents": named})
    return msgspec.structs.replace(event, source=f"/receivers/{receiver}")
