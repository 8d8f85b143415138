"""Incidents and mutes as users see them."""

from aloof.model.controls import Mute
from aloof.model.incidents import Incident
from aloof.model.replies import IncidentInfo, Judgement, MuteInfo
from aloof.model.times import rfc3339


def incident_info(incident: Incident, stream: str | None = None, feedback: Judgement | None = None) -> IncidentInfo:
    explanation, began = incident.explanation, rfc3339(incident.began)
    latest = began if incident.latest == incident.began else rfc3339(incident.latest)
    return IncidentInfo(
        id=incident.id,
        stream=stream,
        labels=dict(incident.labels),
        status="resolved" if incident.ending else "open",
        cause=incident.cause,
        summary=explanation.summary if explanation else f"No point since {latest}",
        began=began,
        latest=latest,
        ended=None if incident.ended is None else rfc3339(incident.ended),
        ending=incident.ending,
        returned=None if incident.returned is None else rfc3339(incident.returned),
        feedback=feedback,
        outliers=incident.outliers,
        first_seq=incident.first_seq,
        last_seq=incident.last_seq,
        peak_seq=incident.peak_seq if explanation else None,
        peak_severity=incident.peak_severity if explanation else None,
        explanation=explanation,
    )


def mute_info(mute: Mute) -> MuteInfo:
    return MuteInfo(mute.id, dict(mute.having), rfc3339(mute.start), rfc3339(mute.end), mute.comment)
