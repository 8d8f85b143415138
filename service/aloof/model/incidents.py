"""Outliers that belong together."""

from typing import Literal

from msgspec import Struct

from aloof.model.batch import Labels
from aloof.model.replies import Explanation

Ending = Literal["recovered", "new_baseline", "stale"]


class Incident(Struct, frozen=True, kw_only=True):
    labels: Labels
    number: int
    """Counts its entity's incidents from 0."""
    cause: Literal["outliers", "silence"]
    first_seq: int
    last_seq: int
    """Of its first and latest outliers."""
    began: int
    latest: int
    """Their times."""
    outliers: int
    peak_seq: int
    peak_severity: float
    explanation: Explanation | None
    """Of the strangest point."""
    ending: Ending | None = None
    ended: int | None = None


class IncidentChange(Struct, frozen=True):
    """An incident opened or, if it has an ending, resolved."""

    row: int
    """The row of the batch at which that happened."""
    incident: Incident
