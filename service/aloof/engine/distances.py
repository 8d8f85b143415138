"""Exact distances in float64, and a rough scan in float32 that rules out most members.

The scan only filters. `reach` gives the largest rough figure that a member within some exact distance can have, so
whatever the scan rules out is proven to be further away.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner, rough_arithmetic
from aloof.model.arrays import Floats, Floats32

METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski", "cosine")
EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, COSINE = range(len(METRICS))

FARTHEST = 1e150
_ROUNDING = 2.0**-24  # Of one float32 operation.
_ROUGH_LIMIT = 1e15  # Squares of differences stay finite. Clipping only ever shortens a rough distance.
_WIDE = 24
_BLOCK = 8192  # Partial sums stay in the cache.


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
    """One row a coordinate: (points - origin) * weights. Rows of zeros make their number a multiple of 4."""
    slack: Floats32
    """By slot, how far rounding can have moved a rough distance from it, beyond a share of that distance."""


def metric_and_norm(name: str, p: float) -> tuple[int, int]:
    metric = METRICS.index(name)
    if metric == MINKOWSKI:
        metric = {1.0: MANHATTAN, 2.0: EUCLIDEAN}.get(p, MINKOWSKI)
    if metric == MINKOWSKI:
        return metric, MANHATTAN if p < 1 else EUCLIDEAN if p < 2 else CHEBYSHEV
    return metric, EUCLIDEAN if metric == COSINE else metric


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


@inner
def _wide_squares(a: Floats, b: Floats, weights: Floats) -> float:
    """Four sums at once, since each addition to one has to wait for the last."""
    first, second, third, fourth, whole = 0.0, 0.0, 0.0, 0.0, len(a) // 4
    for group in range(whole):
        at = 4 * group
        first += ((a[at] - b[at]) * weights[at]) ** 2
        second += ((a[at + 1] - b[at + 1]) * weights[at + 1]) ** 2
        third += ((a[at + 2] - b[at + 2]) * weights[at + 2]) ** 2
        fourth += ((a[at + 3] - b[at + 3]) * weights[at + 3]) ** 2
    for at in range(4 * whole, len(a)):
        first += ((a[at] - b[at]) * weights[at]) ** 2
    return (first + second) + (third + fourth)


@inlined
def distance(space: Space, one: int, other: int) -> float:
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
def roughen(space: Space, slot: int) -> None:
    """Each coordinate is off by a rounding of its size, and a member's size exceeds this point's by their distance."""
    size = 0.0
    for axis in range(len(space.weights)):
        value = (space.points[slot, axis] - space.origin[axis]) * space.weights[axis]
        value = min(max(value, -_ROUGH_LIMIT), _ROUGH_LIMIT)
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
    length = min(length, 1e-3 * _ROUGH_LIMIT) * (1 - (len(space.weights) + 8) * 4 * _ROUNDING) - space.slack[slot]
    if space.metric == MINKOWSKI or length < 1e-15 or space.slack[slot] > _ROUNDING * _ROUGH_LIMIT:
        return np.float32(0)
    return np.float32(length * length if space.norm == EUCLIDEAN else length)


@rough_arithmetic
def _fold(norm: int, total: np.float32, gap: np.float32) -> np.float32:
    if norm == EUCLIDEAN:
        return total + gap * gap
    return total + abs(gap) if norm == MANHATTAN else max(total, abs(gap))


@inlined
def _fold_four(norm: int, rough: Floats32, axis: int, slot: int, start: int, out: Floats32, fresh: bool) -> None:
    """Four coordinates a pass quarter the traffic to `out`."""
    a, b, c, d = rough[axis][start:], rough[axis + 1][start:], rough[axis + 2][start:], rough[axis + 3][start:]
    qa, qb, qc, qd = rough[axis, slot], rough[axis + 1, slot], rough[axis + 2, slot], rough[axis + 3, slot]
    for at in range(len(out)):
        total = _fold(norm, _fold(norm, np.float32(0) if fresh else out[at], a[at] - qa), b[at] - qb)
        out[at] = _fold(norm, _fold(norm, total, c[at] - qc), d[at] - qd)


@inlined
def _scan_block(norm: int, rough: Floats32, slot: int, start: int, out: Floats32) -> None:
    _fold_four(norm, rough, 0, slot, start, out, True)
    for axis in range(4, len(rough), 4):
        _fold_four(norm, rough, axis, slot, start, out, False)


@inner
def scan(norm: int, rough: Floats32, slot: int, head: int, out: Floats32) -> None:
    """Rough distances from a slot to the members from `head` on."""
    for start in range(0, len(out), _BLOCK):
        block = out[start : start + _BLOCK]
        # A constant norm gives each its own branch-free loop.
        if norm == EUCLIDEAN:
            _scan_block(EUCLIDEAN, rough, slot, head + start, block)
        elif norm == MANHATTAN:
            _scan_block(MANHATTAN, rough, slot, head + start, block)
        else:
            _scan_block(CHEBYSHEV, rough, slot, head + start, block)
