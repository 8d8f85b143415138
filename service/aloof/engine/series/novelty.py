"""How far a value is from what the window has held."""

from typing import Any

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.engine.order import least_of
from aloof.engine.series.state import EPISODE, ROW
from aloof.model.arrays import Floats

ORDINARY = 0.25
"""A point nearer than this many units to another is ordinary, and the search for a nearer one stops."""
_CHUNK = 64


@inner
def distance_to(values: Floats, value: float, enough: float, scratch: Floats) -> tuple[float, float]:
    """The distance to the nearest of the values, and that value. 0 and the value itself if one is within `enough`."""
    least, nearest = np.inf, value
    for stop in range(len(values), 0, -_CHUNK):  # The latest are the likeliest to be near.
        chunk = values[max(0, stop - _CHUNK) : stop]
        for at in range(len(chunk)):
            scratch[at] = abs(chunk[at] - value)
        gap = least_of(scratch[: len(chunk)])
        if gap <= enough:
            return 0.0, value
        if gap < least:
            least = gap
            for at in range(len(chunk)):
                nearest = chunk[at] if scratch[at] == gap else nearest
    return least, nearest


@inner
def lies_between(values: Floats, value: float) -> bool:
    below = 0
    for other in values:
        below += other < value
    return 0 < below < len(values)


@inner
def joint_distance(columns: Floats, weights: Floats, slot: int, start: int, stop: int, scratch: Floats) -> float:
    """The Chebyshev distance from a slot to the nearest in a range of slots; 0 if that makes it ordinary."""
    least = np.inf
    for end in range(stop, start, -_CHUNK):
        gaps = scratch[: min(_CHUNK, end - start)]
        distances_from(columns, weights, slot, end - len(gaps), gaps)
        least = min(least, least_of(gaps))
        if least <= 2 * ORDINARY:  # Among many features even ordinary points are a fair way apart.
            return 0.0
    return least


@inner
def distances_from(columns: Floats, weights: Floats, slot: int, start: int, gaps: Floats) -> None:
    bits = gaps.view(np.int64)  # See `least_of`.
    for at in range(len(gaps)):
        gaps[at] = 0.0
    for feature in range(len(weights)):
        column, value, weight = columns[feature][start:], columns[feature, slot], weights[feature]
        for at in range(len(gaps)):
            bits[at] = max(bits[at], np.float64(abs(column[at] - value) * weight).view(np.int64))


@inner
def third_episode(earlier: Floats, later: Floats, value: float) -> float:
    """The distance to the third-nearest episode: what has happened only twice is still strange."""
    first, second, third = np.inf, np.inf, np.inf
    length = max(1, min(EPISODE, (len(earlier) + len(later)) // 4))
    for values in (earlier, later):
        for start in range(0, len(values), length):
            gap = np.inf
            for other in values[start : start + length]:
                gap = min(gap, abs(other - value))
            first, second, third = min(first, gap), min(second, max(first, gap)), min(third, max(second, gap))
    return third if third < np.inf else 0.0


@inlined
def unit_at(gauge: Any, view: int, nearest: float, between: bool, anchor: float, sigmas: float) -> float:
    """The distance from that nearest value at which another is novel, if it lies between others or beyond them all."""
    # Noise sets records all the time. One counts when it is also further from the anchor than noise ever gets.
    reach = sigmas * gauge.noise[view] + (gauge.floor if view == ROW else gauge.level_floor)
    unit = max(gauge.unit[view], reach - abs(nearest - anchor))
    if between:  # A long tail is sparse, and its gaps mean little.
        unit = max(unit, 0.15 * abs(nearest - gauge.middle[view]))
    return float(unit)


@inlined
def how_unusual(gauge: Any, value: float) -> float:
    """From 0 at the middle towards ORDINARY far out, so that ordinary points have an order too."""
    offset = abs(value - gauge.middle[ROW])
    return float(ORDINARY * offset / (offset + max(gauge.usual_high - gauge.usual_low, gauge.floor)))
