"""How far a reading is from its neighbours', in units that one threshold suits.

The scores make poor alarms: SLOM swings with a vote among the neighbours, and SOF leaps whenever the weather has moved
since they reported.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.engine.order import copy_into, quantile, select
from aloof.engine.settling import FLAT_GAP
from aloof.model.arrays import Floats, Ints, Slots
from aloof.model.verdicts import Findings

FLOOR = 8.0
"""The least threshold."""
RECENT, REVIEW = 64, 8
"""A median is of so many amounts, and is taken afresh after so many."""

GAP = 0  # From the neighbours, where there is any: readings that mostly agree exactly still differ by whole steps.
CHANGE = 1  # From the sensor's earlier reading. The neighbours' may be as old, and so be off by as much.


class Habits(NamedTuple):
    """What is usual in the whole network: for GAP and CHANGE, and for each feature in its own unit."""

    recent: Floats
    noted: Ints
    medians: Floats

    @classmethod
    def unknown(cls, features: int) -> "Habits":
        return cls(np.zeros((2, features, RECENT)), np.zeros((2, features), np.int64), np.zeros((2, features)))


class Comparison(NamedTuple):
    """Of one reading with its neighbours', by feature."""

    middles: Floats
    gaps: Floats
    oddness: Floats


@inner
def note(habits: Habits, kind: int, feature: int, amount: float, scratch: Floats) -> None:
    recent, noted = habits.recent[kind, feature], habits.noted[kind, feature] + 1
    recent[(noted - 1) % RECENT], habits.noted[kind, feature] = amount, noted
    if noted % REVIEW == 0:
        held = min(noted, RECENT)
        habits.medians[kind, feature] = quantile(copy_into(scratch[:held], recent[:held]), 0.5)


@inner
def median_of(column: Floats, around: Slots, scratch: Floats) -> float:
    """Leaves their values in the scratch."""
    for at, neighbour in enumerate(around):
        scratch[at] = column[neighbour]
    return quantile(scratch[: len(around)], 0.5)


@inner
def compare(
    column: Floats, slot: int, around: Slots, remoteness: float, habits: Habits, feature: int, scratch: Floats
) -> tuple[float, float, float]:
    """The neighbours' median, the reading's gap from them, and its oddness."""
    middle, values = median_of(column, around, scratch), scratch[: len(around)]
    for at in range(len(values)):
        values[at] = abs(values[at] - middle)
    spread = quantile(values, 0.5)
    for at, neighbour in enumerate(around):
        values[at] = abs(column[neighbour] - column[slot])
    gap = select(values, len(values) // 4)  # If over a quarter of them agree with it, it lies on a front.
    usual = habits.medians[GAP, feature] or FLAT_GAP * (abs(middle) or 1.0)
    unit = max(usual, spread * remoteness, habits.medians[CHANGE, feature] / 2, 1e-150)
    return middle, gap, gap / unit


@inlined
def explain(
    columns: Floats, slot: int, around: Slots, readings: Ints, compared: Comparison, findings: Findings, row: int
) -> None:
    """Expect the neighbours' median, within their range. The position has no share in the blame."""
    share, blame = findings.share[row], 0.0
    for feature in range(len(share)):
        share[feature] = 0.0
    for feature in readings:
        low, high, middle = np.inf, -np.inf, compared.middles[feature]
        for neighbour in around:
            low, high = min(low, columns[feature, neighbour]), max(high, columns[feature, neighbour])
        findings.expected[row, feature], findings.deviation[row, feature] = middle, columns[feature, slot] - middle
        findings.low[row, feature], findings.high[row, feature] = low, high
        share[feature] = min(compared.oddness[feature], 1e150) ** 2
        blame += share[feature]
    for feature in readings:
        share[feature] = share[feature] / blame if blame > 0.0 else 1 / len(readings)
