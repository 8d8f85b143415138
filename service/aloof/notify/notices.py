"""What receivers are told of an incident. Whatever is not named here stays inside aloof."""

from typing import Literal

import msgspec
from msgspec import Struct

from aloof.model.batch import Cell
from aloof.model.replies import Blame, Cause, Ending, IncidentInfo, Judgement


class Notice(Struct, frozen=True, kw_only=True):
    stream: str
    id: str
    labels: dict[str, str]
    status: Literal["open", "resolved"]
    cause: Cause
    summary: str
    features: list[Blame]
    severity: float | None
    began: str
    ended: str | None
    ending: Ending | None
    returned: str | None
    feedback: Judgement | None
    fields: dict[str, Cell]
    url: str = ""
    """Of its page. Empty in a notice that an earlier version saved."""


class _Data(Struct):
    incident: IncidentInfo


class _Envelope(Struct):
    data: _Data


def incident_of(event: bytes) -> IncidentInfo:
    return msgspec.json.decode(event, type=_Envelope).data.incident


def notice_of(stream: str, incident: IncidentInfo, fields: dict[str, Cell], url: str) -> Notice:
    """The explanation's neighbours are left out: they are other points' data."""
    return Notice(
        stream=stream,
        id=incident.id,
        labels=incident.labels,
        status=incident.status,
        cause=incident.cause,
        summary=incident.summary,
        features=incident.explanation.features if incident.explanation else [],
        severity=incident.peak_severity,
        began=incident.began,
        ended=incident.ended,
        ending=incident.ending,
        returned=incident.returned,
        feedback=incident.feedback,
        fields=fields,
        url=url,
    )
