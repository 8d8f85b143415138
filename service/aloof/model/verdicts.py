"""What the engine says about points, column by column."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from aloof.model.arrays import Bools, Flags, Floats, Ints
from aloof.model.batch import Labels
from aloof.model.categories import Texts
from aloof.model.incidents import Incident, IncidentChange
from aloof.model.replies import Explanation

SCORED, OUTLIER, ALERT = 1, 2, 4
RULE = 8 | 16 | 32  # Which rule held the point back, if any.
RULE_FLAGS = {"direction": 8, "min_deviation": 16, "muted": 24, "feedback": 32}
MUTED = 64
UNTIMED = 128  # Only in history: the point stated no time.
NEIGHBOURS_SHOWN = 3
REPLACED = -np.inf
"""The evidence of a member that a later one has replaced. It has no score, and no place in a ranking."""

Unused = dict[int, dict[str, float]]
"""By row of the batch, values of features that are still in their own warm-up."""
Remarks = dict[int, dict[str, Any]]
"""By a point's place among those scored together: what its detector puts in its `Explanation`, by field."""


class Findings(NamedTuple):
    """The arrays that kernels fill: one row a point and, where there are columns, one a feature. NaN is undefined."""

    score: Floats
    severity: Floats
    flags: Flags
    progress: Ints
    """Points of warm-up behind this one."""
    expected: Floats
    low: Floats
    high: Floats
    share: Floats
    deviation: Floats
    """What made the point strange, as a signed amount in each feature's own unit. 0 where that has no direction."""
    neighbour_seqs: Ints
    """-1 where there is none."""
    neighbour_values: Floats
    p_value: Floats
    """From a statistical test, where the point is to be explained."""

    @classmethod
    def blank(cls, points: int, features: int) -> "Findings":
        return cls._make(map(np.ndarray.copy, _one_blank(features))) if points == 1 else cls._fill(points, features)

    @classmethod
    def _fill(cls, points: int, features: int) -> "Findings":
        score, severity, p_value = np.full((3, points), np.nan)
        expected, low, high, share, deviation = np.full((5, points, features), np.nan)
        return cls(
            score,
            severity,
            np.zeros(points, np.uint8),
            np.zeros(points, np.int64),
            expected,
            low,
            high,
            share,
            deviation,
            np.full((points, NEIGHBOURS_SHOWN), -1, np.int64),
            np.empty((points, NEIGHBOURS_SHOWN, features)),
            p_value,
        )

    def part(self, rows: slice | Bools) -> "Findings":
        return Findings._make([column[rows] for column in self])


@lru_cache(maxsize=16)
def _one_blank(features: int) -> Findings:
    """Copying it takes a third of the time of filling another."""
    return Findings._fill(1, features)


class Verdicts(Struct, frozen=True):
    """Those points of a batch that belong to one entity and were scored on the same features."""

    labels: Labels
    rows: Ints
    """Where they are in the batch."""
    seqs: Ints
    features: tuple[str, ...]
    values: Floats
    """As they were sent: NaN where missing."""
    findings: Findings
    warm_up: int
    """The points that warm-up takes."""
    unused: Unused
    counters: tuple[str, ...]
    judged: Floats
    """The values, with rates in place of the counters."""
    blame: Floats
    """The deviations of the features that carry an outlier's blame, held back or not, and NaN elsewhere.

    It has no rows if there is no such point.
    """
    texts: Texts = {}
    remarks: Remarks = {}
    incidents: list[IncidentChange] = []
    """In the order in which they happened."""
    returned: list[Incident] = []
    """Incidents that had ended as new baselines, and whose levels went back among these points."""
    explained: dict[int, Explanation] = {}
    """By place, those that incidents have already needed."""


class Crowd(Struct, frozen=True):
    """Entities whose points in a batch, or whose first points, brought no outlier and changed no incident."""

    entities: list[Labels]
    ends: Ints
    """Of each one's rows in the verdicts."""
    verdicts: Verdicts
    """On all those points, and so with no labels."""
    progress: Ints
    """For each: its points, its members and its points of warm-up, after these."""


class Ranking(Struct, frozen=True):
    """The members of one entity's window, oldest first, scored against each other."""

    labels: Labels
    seqs: Ints
    times: Ints
    features: tuple[str, ...]
    values: Floats
    scores: Floats
    evidence: Floats
    """Orders members with equal scores."""
    texts: Texts
