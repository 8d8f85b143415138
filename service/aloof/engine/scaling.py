"""Feature scaling that follows the window."""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner, kernel
from aloof.engine.order import copy_into, quantile
from aloof.engine.window import HEAD, LEFT, TAIL, Members, count
from aloof.model.arrays import Floats, Ints
from aloof.model.limits import MAGNITUDE

METHODS = ("none", "range", "standard", "robust", "auto")
NONE, RANGE, STANDARD, ROBUST, AUTO = range(len(METHODS))
UNCHANGED = -1.0
_CUTS = 12
_MOST_TURNS = 2.0**40


class Scaling(NamedTuple):
    method: int
    factors: Floats
    """The config's weights."""
    centres: Floats
    weights: Floats
    """What a difference in each feature is multiplied by."""
    due: Ints
    """See `basis_if_due`."""
    tolerance: float = 0.0
    """A feature keeps its scale while that is right to within this share."""
    periods: Floats = np.empty(0)
    """If there are angles: by feature, the whole turn or 0."""


@inlined
def turned(difference: float, period: float) -> float:
    """The shorter way round, if there is a period. A glitch too large to have a direction is opposite everything."""
    if not period:
        return difference
    turns = np.rint(difference / period)
    return float(difference - period * turns) if abs(turns) < _MOST_TURNS else period / 2


@inlined
def basis_if_due(members: Members, due: Ints, read_only: bool) -> int:
    """The slot from which to measure the window afresh, or -1 while the last measurement stands.

    A measurement leaves out the oldest eighth, and stands until that eighth has expired or as many points have come.
    So it never rests on a point that has left the window.
    """
    left, held = members.marks[LEFT], count(members)
    if held == 0 or (left <= due[0] and left + held < due[1]):
        return -1
    if not read_only:  # Each read-only point has to find things as they stood.
        due[0], due[1] = left + held // 8, left + held + held // 8 + 1
    return int(members.marks[HEAD] + held // 8)


@inlined
def may_fall_due(members: Members, due: Ints, is_learning: bool) -> bool:
    """By the time that the probe has had its turn."""
    left = members.marks[LEFT] + is_learning
    return bool(left > due[0] or left + count(members) >= due[1] or not count(members))


@inner
def _moments(values: Floats, low: float, high: float) -> tuple[float, float]:
    """Mean and standard deviation, with values clipped to the bounds."""
    origin, total, squares = min(max(values[0], low), high), 0.0, 0.0
    for value in values:
        total += min(max(value, low), high) - origin
    shift = total / len(values)
    for value in values:
        squares += (min(max(value, low), high) - origin - shift) ** 2
    return origin + shift, np.sqrt(squares / len(values))


@inner
def _centre_and_spread(values: Floats, method: int, scratch: Floats) -> tuple[float, float]:
    if method == NONE:
        return 0.0, 1.0
    centre, spread = 0.0, 0.0
    if method == STANDARD:
        centre, spread = _moments(values, -np.inf, np.inf)
    elif method != RANGE:
        copy = copy_into(scratch[: len(values)], values)
        if method == ROBUST:
            centre, spread = quantile(copy, 0.5), quantile(copy, 0.75) - quantile(copy, 0.25)
        else:  # Clipping keeps a glitch from flattening its feature; quartiles would blow up one that is mostly zero.
            centre, spread = _moments(values, quantile(copy, 0.02), quantile(copy, 0.98))
    if spread == 0.0:
        low, high = np.inf, -np.inf
        for value in values:
            low, high = min(low, value), max(high, value)
        centre, spread = low if method == RANGE else centre, high - low
    # A constant is measured against its own size.
    return centre, max(spread, 1e-100) if spread > 0.0 else abs(centre) if abs(centre) > 1e-100 else 1.0


@inlined
def _unroll(angles: Floats, period: float, line: Floats) -> None:
    """Cut the circle open opposite the angles, and move them to where a constant one is measured against half of it."""
    middle, least = 0.0, np.inf
    for cut in range(_CUTS):
        squares = 0.0
        for angle in angles:
            squares += turned(angle - period * cut / _CUTS, period) ** 2
        middle, least = (period * cut / _CUTS, squares) if squares < least else (middle, least)
    first = turned(angles[0] - middle, period)
    for at in range(len(angles)):
        line[at] = turned(angles[at] - middle, period) - first + period / 2


@kernel
def measure(scaling: Scaling, members: Members, basis: int, scratch: Floats) -> float:
    """Scale by the members from `basis` on. Returns the least factor by which a weight changed, or UNCHANGED."""
    least, changed = np.inf, False
    for feature in range(len(scaling.weights)):
        values = members.columns[feature, basis : members.marks[TAIL]]
        method = NONE if len(values) and values[0] > MAGNITUDE else scaling.method  # Text has no size.
        period = scaling.periods[feature] if len(scaling.periods) and method != NONE else 0.0
        if period:
            _unroll(values, period, scratch)
            values = scratch[: len(values)]
        centre, spread = _centre_and_spread(values, method, scratch)
        if period:
            centre, spread = 0.0, min(spread, period / 2)
        weight = scaling.factors[feature] / spread
        if abs(weight / scaling.weights[feature] - 1) < scaling.tolerance:
            centre, weight = scaling.centres[feature], scaling.weights[feature]
        least = min(least, weight / scaling.weights[feature])
        changed |= weight != scaling.weights[feature] or centre != scaling.centres[feature]
        scaling.centres[feature], scaling.weights[feature] = centre, weight
    return least if changed else UNCHANGED
