"""Outliers that belong together."""

import hashlib
from functools import lru_cache

from msgspec import Struct, json

from aloof.model.batch import Labels
from aloof.model.replies import Cause, Ending, Explanation


class Trace(Struct, frozen=True):
    """The feature most to blame, before an incident and up to its end."""

    feature: str
    seqs: list[int]
    values: list[float]


class Incident(Struct, frozen=True, kw_only=True):
    labels: Labels
    number: int
    """Counts its entity's incidents from 0."""
    cause: Cause
    first_seq: int
    last_seq: int
    """Of its first and latest outliers; for a silence, of the point before it."""
    began: int
    latest: int
    """Their times; for a silence, when it grew too long and when the point before it was."""
    outliers: int
    peak_seq: int
    peak_severity: float
    explanation: Explanation | None
    """Of the strangest point."""
    ending: Ending | None = None
    ended: int | None = None
    end_seq: int | None = None
    """Of the last point that it may have touched. None while it is open, or its new baseline holds."""
    returned: int | None = None
    """When the level left its new baseline and went back."""
    trace: Trace | None = None
    """Once it has ended, in a series."""

    @property
    def id(self) -> str:
        """Unique within the stream."""
        return f"{_digest(self.labels)}-{self.number}"


@lru_cache(maxsize=4096)
def _digest(labels: Labels) -> str:
    return hashlib.blake2b(json.encode(labels), digest_size=8).hexdigest()


class IncidentChange(Struct, frozen=True):
    """An incident opened or, if it has an ending, resolved."""

    row: int
    """The row of the batch at which that happened."""
    incident: Incident
    seq: int
    """Of the point that caused it or, for the start of a silence, of the point before."""
