"""Exact distances in float64, and a rough scan in float32 that rules out most members.

The scan only filters. `reach` gives the largest rough figure that a member within some exact distance can have, so
whatever the scan rules out is proven to be further away.
"""

from typing import Any, NamedTuple

import numpy as np

from aloof.engine.jit import COMPILING, inlined, inner
from aloof.engine.lanes import (
    WIDTH,
    Lanes,
    each,
    four_sums_of_squares,
    greater,
    load,
    magnitude,
    minus,
    plus,
    plus_product,
)
from aloof.engine.pins import call_at
from aloof.model.arrays import Floats, Floats32, Ints, Slots

METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine", "gower", "overlap", "frequency")
EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, COSINE, HAVERSINE, GOWER, OVERLAP, FREQUENCY, PLUGIN = range(10)
FACTOR, PERIOD, BY_EQUALITY, AXIS, SPARE = range(5)  # The rows of `Own.table`. Two are spare.

FARTHEST = 1e150
_ROUNDING = 2.0**-24  # Of one float32 operation.
ROUGH_LIMIT = 1e15  # Squares of differences stay finite. Clipping only ever shortens a rough distance.
_WIDE = 24


class Own(NamedTuple):
    """For a metric with kernels of its own: their addresses, or 0 for the usual way, and what they work with."""

    exact: int = 0
    scan: int = 0
    embed: int = 0
    amend: int = 0
    plugin: int = 0
    metric: int = 0
    p: float = 0.0
    dimensions: int = 0
    """In how many the points can spread, if that is not the number of weights. Text adds none."""
    grain: float = 0.0
    """If set, copies count as density, and this is the k-distance of a pile of them."""
    table: Floats = np.empty((SPARE + 2, 0))
    """One column a feature."""
    columns: Floats = np.empty((0, 0))
    """The window's."""
    tally: Ints = np.empty(0, np.int64)
    """If values are counted: the number of the first member counted and of the one after the last, then scratch."""


PLAIN = Own()
call: Any = call_at if COMPILING else lambda function, arguments: function(*arguments)


class Space(NamedTuple):
    metric: int
    p: float
    norm: int
    """The scan's metric, which never exceeds the exact one: EUCLIDEAN (left squared), MANHATTAN or CHEBYSHEV."""
    points: Floats
    """One row a slot. Differences are taken before weighting, so that large values lose nothing."""
    weights: Floats
    origin: Floats
    """Near the middle of the members, where float32 is finest."""
    rough: Floats32
    """One row a coordinate: (points - origin) * weights. See `rough_cells`."""
    slack: Floats32
    """By slot, how far rounding can have moved a rough distance from it, beyond a share of that distance."""
    own: Own = PLAIN


def metric_and_norm(name: str, p: float) -> tuple[int, int]:
    metric = METRICS.index(name) if name in METRICS else PLUGIN
    if metric == MINKOWSKI:
        metric = {1.0: MANHATTAN, 2.0: EUCLIDEAN}.get(p, MINKOWSKI)
    if metric == MINKOWSKI:
        return metric, MANHATTAN if p < 1 else EUCLIDEAN if p < 2 else CHEBYSHEV
    return metric, EUCLIDEAN if metric in (COSINE, HAVERSINE) else metric if metric < COSINE else MANHATTAN


@inner
def _minkowski(a: Floats, b: Floats, weights: Floats, p: float) -> float:
    largest, total = 0.0, 0.0
    for axis in range(len(a)):
        largest = max(largest, abs(a[axis] - b[axis]) * weights[axis])
    if largest == 0.0:
        return 0.0
    for axis in range(len(a)):
        share = abs(a[axis] - b[axis]) * weights[axis] / largest  # At most 1, so that no power overflows.
        total += np.sqrt(share) if p == 0.5 else share * share * share if p == 3.0 else share**p
    return float(largest * total ** (1.0 / p))


@inlined
def _wide_squares(a: Floats, b: Floats, weights: Floats) -> float:
    """Four sums at once, since each addition to one has to wait for the last."""
    whole = len(a) // 4
    first, second, third, fourth = four_sums_of_squares(a, b, weights, whole)
    for at in range(4 * whole, len(a)):
        first += ((a[at] - b[at]) * weights[at]) ** 2
    return float((first + second) + (third + fourth))


@inlined
def plain_distance(space: Space, one: int, other: int) -> float:
    a, b, weights, total = space.points[np.uint64(one)], space.points[np.uint64(other)], space.weights, 0.0
    if space.metric == MANHATTAN:
        for axis in range(len(a)):
            total += abs(a[axis] - b[axis]) * weights[axis]
    elif space.metric == CHEBYSHEV:
        for axis in range(len(a)):
            total = max(total, abs(a[axis] - b[axis]) * weights[axis])
    elif space.metric == MINKOWSKI:
        total = _minkowski(a, b, weights, space.p)
    else:
        if len(a) >= _WIDE:
            total = _wide_squares(a, b, weights)
        else:
            for axis in range(len(a)):
                gap = (a[axis] - b[axis]) * weights[axis]
                total += gap * gap
        # Between unit vectors half the squared distance is 1 - cos, and it does not cancel at small angles.
        total = total / 2 if space.metric == COSINE else np.sqrt(total)
    return min(total, FARTHEST)


@inner
def own_distances(space: Space, slot: int, others: Slots, gaps: Floats) -> None:
    for at in range(len(others)):
        gaps[at] = _own_distance(space, slot, others[at])


@inlined
def _own_distance(space: Space, one: int, other: int) -> float:
    """Always with the earlier point first, in case a user's metric is not symmetric."""
    earlier, later = space.points[min(one, other)], space.points[max(one, other)]
    return float(min(call(space.own.exact, (space.own, earlier, later, space.weights)), FARTHEST))


@inlined
def distance(space: Space, one: int, other: int) -> float:
    return _own_distance(space, one, other) if space.own.exact else plain_distance(space, one, other)


@inlined
def dimensions(space: Space) -> int:
    return space.own.dimensions or len(space.weights)


@inner
def to_direction(point: Floats) -> None:
    """Make a unit vector in place. A spare last coordinate puts the zero vector at right angles to all others."""
    largest, squares = 0.0, 0.0
    for value in point[:-1]:
        largest = max(largest, abs(value))
    point[-1] = largest == 0.0
    if largest > 0.0:
        for axis in range(len(point)):
            point[axis] /= largest  # Parallel vectors now agree to the last bit.
            squares += point[axis] ** 2
        for axis in range(len(point)):
            point[axis] /= np.sqrt(squares)


@inlined
def rough_coordinate(space: Space, axis: int, value: float) -> float:
    return float(min(max((value - space.origin[axis]) * space.weights[axis], -ROUGH_LIMIT), ROUGH_LIMIT))


@inlined
def roughen(space: Space, slot: int) -> None:
    """Each coordinate is off by a rounding of its size, and a member's size exceeds this point's by their distance."""
    size = 0.0
    for axis in range(0 if space.own.scan else len(space.weights)):
        value = rough_coordinate(space, axis, space.points[slot, axis])
        space.rough[axis, slot] = value
        size += abs(value)
    space.slack[slot] = 3 * _ROUNDING * size + 1e-36


@inlined
def reach(space: Space, slot: int, exact: float) -> np.float32:
    length = np.sqrt(2 * exact) if space.metric == COSINE else exact
    length = (length + space.slack[slot]) * (1 + (len(space.weights) + 8) * 2 * _ROUNDING)
    return np.float32(length * length + 1e-36 if space.norm == EUCLIDEAN else length)


@inlined
def surely_within(space: Space, slot: int, exact: float) -> np.float32:
    """The other way round: a rough figure below this belongs to a member within that exact distance."""
    length = np.sqrt(2 * exact) if space.metric == COSINE else exact
    length = min(length, 1e-3 * ROUGH_LIMIT) * (1 - (len(space.weights) + 8) * 4 * _ROUNDING) - space.slack[slot]
    is_looser = space.metric == MINKOWSKI or space.metric == HAVERSINE
    if is_looser or length < 1e-15 or space.slack[slot] > _ROUNDING * ROUGH_LIMIT:
        return np.float32(0)
    return np.float32(length * length if space.norm == EUCLIDEAN else length)


@inlined
def fold(norm: int, total: Lanes, gap: Lanes) -> Lanes:
    if norm == EUCLIDEAN:
        return plus_product(total, gap, gap)
    return plus(total, magnitude(gap)) if norm == MANHATTAN else greater(magnitude(gap), total)


@inlined
def _block(norm: int, cells: Floats32, start: int, stride: int, query: Floats32) -> Lanes:
    total = each(0.0)
    for axis in range(len(query)):
        total = fold(norm, total, minus(load(cells, start + axis * stride), each(query[axis])))
    return total


@inlined
def rough_block(norm: int, cells: Floats32, start: int, stride: int, query: Floats32) -> Lanes:
    """Rough distances to the members that lie side by side from `start`, with each axis `stride` after the last."""
    if norm == EUCLIDEAN:  # A constant norm gives each its own branch-free loop.
        return _block(EUCLIDEAN, cells, start, stride, query)
    if norm == MANHATTAN:
        return _block(MANHATTAN, cells, start, stride, query)
    return _block(CHEBYSHEV, cells, start, stride, query)


def rough_cells(axes: int, capacity: int) -> Floats32:
    return np.zeros((axes, capacity + WIDTH), np.float32)
