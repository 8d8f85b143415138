"""The range of each half hour of the last week, in local time. It outlives the window."""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.model.arrays import Floats, Ints, Slots
from aloof.model.times import DAY
from aloof.model.zones import offsets_at

SLOTS = 48
DAYS = 8
"""Today and a week, so that last week's same day is there."""
WEEK = DAYS - 1
CELL = DAY // SLOTS
NEVER = -(2**31)
LOW, HIGH = 0, 1
LOOKED_AT, DAYS_FOUND, HAS_YESTERDAY = range(3)


class Profile(NamedTuple):
    cells: Slots
    """A ring: which half hour since 1970 each place holds. A last number is the latest of them."""
    ranges: Floats
    """By place, feature, view and end."""
    looked: Ints
    """The half hour that `days` is for, how many days had points then, and whether yesterday did."""
    days: Floats
    """By earlier day, feature, view and end: the range at about that time. The row WEEK spans them all."""
    zone: Ints

    @classmethod
    def empty(cls, features: int, zone: Ints) -> "Profile":
        return cls(
            np.full(SLOTS * DAYS + 1, NEVER, np.int32),
            np.zeros((SLOTS * DAYS, features, 2, 2)),
            np.array([NEVER, 0, 0]),
            np.zeros((DAYS, features, 2, 2)),
            zone,
        )


def without_times(profile: Profile, times: Ints) -> Slots:
    cells, lost = profile.cells, (times + offsets_at(profile.zone, times)) // CELL
    return np.where(np.isin(cells, lost) & (np.arange(len(cells)) < SLOTS * DAYS), NEVER, cells)


@inlined
def _widen(into: Floats, ranges: Floats, first: bool) -> None:
    for feature in range(len(into)):
        for view in range(2):
            low, high = ranges[feature, view, LOW], ranges[feature, view, HIGH]
            into[feature, view, LOW] = low if first else min(into[feature, view, LOW], low)
            into[feature, view, HIGH] = high if first else max(into[feature, view, HIGH], high)


@inlined
def look_at(profile: Profile, time: int) -> None:
    """Gather what earlier days did at this local time of day."""
    cell, latest = time // CELL, profile.cells[-1]
    if latest != NEVER and cell > latest + SLOTS:  # Frozen, or back from a long gap: the last week learnt still serves.
        cell -= (cell - latest - 1) // SLOTS * SLOTS
    if cell != profile.looked[LOOKED_AT]:
        found = 0
        for back in range(1, DAYS):
            first = True
            for then in range(cell - back * SLOTS - 1, cell - back * SLOTS + 2):  # Jobs start a little early or late.
                if profile.cells[then % (SLOTS * DAYS)] == then:
                    _widen(profile.days[found], profile.ranges[then % (SLOTS * DAYS)], first)
                    first = False
            if not first:
                _widen(profile.days[WEEK], profile.days[found], found == 0)
                found += 1
        profile.looked[LOOKED_AT], profile.looked[DAYS_FOUND] = cell, found
    yesterday = time // CELL - SLOTS
    profile.looked[HAS_YESTERDAY] = profile.cells[yesterday % (SLOTS * DAYS)] == yesterday


@inlined
def excess(profile: Profile, feature: int, view: int, value: float) -> float:
    """How far the value is above, or below, all that earlier days did at this time."""
    low, high = profile.days[WEEK, feature, view, LOW], profile.days[WEEK, feature, view, HIGH]
    return float(value - min(max(value, low), high)) if profile.looked[DAYS_FOUND] else 0.0


@inner
def from_habit(profile: Profile, feature: int, view: int, value: float) -> float:
    """How far the value is from something that two earlier days did at this time. One day may have been a fault."""
    least, second = np.inf, np.inf
    for day in range(profile.looked[DAYS_FOUND]):
        gap = max(0.0, value - profile.days[day, feature, view, HIGH], profile.days[day, feature, view, LOW] - value)
        least, second = min(least, gap), min(second, max(least, gap))
    return second


@inner
def habit(profile: Profile, feature: int, view: int) -> tuple[float, float]:
    """The range that two earlier days reached at this time. There have to be two."""
    lowest, low, highest, high = np.inf, np.inf, -np.inf, -np.inf
    for day in range(profile.looked[DAYS_FOUND]):
        below, above = profile.days[day, feature, view, LOW], profile.days[day, feature, view, HIGH]
        lowest, low = min(lowest, below), min(low, max(lowest, below))
        highest, high = max(highest, above), max(high, min(highest, above))
    return min(low, high), max(low, high)


@inlined
def record(profile: Profile, time: int, readings: np.ndarray) -> None:
    cell = time // CELL
    place = cell % (SLOTS * DAYS)
    if cell >= profile.cells[place]:
        ranges, first = profile.ranges[place], cell > profile.cells[place]
        for feature in range(len(ranges)):
            for view in range(2):
                value = readings[feature].views[view]
                ranges[feature, view, LOW] = value if first else min(ranges[feature, view, LOW], value)
                ranges[feature, view, HIGH] = value if first else max(ranges[feature, view, HIGH], value)
        if first:  # The place may have held a day that was gathered.
            profile.looked[LOOKED_AT] = NEVER
        profile.cells[place], profile.cells[-1] = cell, max(profile.cells[-1], cell)
