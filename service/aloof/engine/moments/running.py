"""The window's means and scatter, kept up as members come and go.

The scatter matrix is held as L D L' and changed by Givens rotations without square roots (Gentleman, 1973). That costs
features squared a member, and leaves a pivot of 0 for a feature that is constant or follows from those before it.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.model.arrays import Floats, Ints

CANCELLED = 1e-3
"""A sum that falls to this share of its peak has lost three digits, and is worked out afresh."""
TURNS = 8
"""So is everything, once the window has turned over this many times."""


class Moments(NamedTuple):
    origins: Floats
    """A value that each feature has had. Measuring from there keeps the digits of small changes in large values."""
    offsets: Floats
    """Of the means from the origins."""
    squares: Floats
    """Sums of squared gaps from the means."""
    square_peaks: Floats
    pivots: Floats
    """D: what is left of each feature's squares, given the features before it. Empty if features are taken alone."""
    pivot_peaks: Floats
    slopes: Floats
    """L', above its diagonal."""
    removed: Ints
    """One number: the members that have left since all was worked out afresh."""

    @classmethod
    def blank(cls, features: int, jointly: bool) -> "Moments":
        joint = features if jointly else 0
        sums = [np.zeros(length) for length in [features] * 4 + [joint] * 2]
        return cls._make([*sums, np.zeros((joint, joint)), np.zeros(1, np.int64)])


@inlined
def is_joint(moments: Moments, members: int) -> bool:
    """Whether L and D are in use. That takes more members than features."""
    return 0 < len(moments.pivots) < members


@inlined
def resolution(moments: Moments, feature: int) -> float:
    """A smaller difference is taken for rounding."""
    return float(1e-14 * abs(moments.origins[feature]) + 1e-100)


@inlined
def centre(moments: Moments, columns: Floats, slot: int, gaps: Floats) -> None:
    for feature in range(len(gaps)):
        gaps[feature] = columns[feature, slot] - moments.origins[feature] - moments.offsets[feature]


@inlined
def _rotate(moments: Moments, gaps: Floats, weight: float) -> bool:
    """Add weight * gaps gaps' to L D L', using up `gaps`. False if cancellation has spoilt it."""
    for feature in range(len(gaps)):
        gap, before = gaps[feature], moments.pivots[feature]
        after = before + weight * gap * gap
        if before == 0.0 and after <= 1e-18 * moments.squares[feature] + resolution(moments, feature) ** 2:
            continue
        if not after > CANCELLED * moments.pivot_peaks[feature]:
            return False
        moments.pivots[feature], moments.pivot_peaks[feature] = after, max(after, moments.pivot_peaks[feature])
        inverse = 1 / after
        kept, taken = before * inverse, weight * gap * inverse
        for later in range(np.uint64(feature + 1), np.uint64(len(gaps))):
            slope, rest = moments.slopes[feature, later], gaps[later]
            moments.slopes[feature, later], gaps[later] = kept * slope + taken * rest, rest - gap * slope
        weight *= kept
        if weight == 0.0:
            break
    return True


@inner
def _measure_feature(moments: Moments, feature: int, values: Floats) -> None:
    origin, total, squares = values[-1] if len(values) else 0.0, 0.0, 0.0
    for at in range(len(values)):
        total += values[at] - origin
    offset = total / max(1, len(values))
    for at in range(len(values)):
        squares += (values[at] - origin - offset) ** 2
    moments.origins[feature], moments.offsets[feature] = origin, offset
    moments.squares[feature] = moments.square_peaks[feature] = squares


@inner
def _factorise(moments: Moments, columns: Floats, first: int, last: int, gaps: Floats) -> None:
    for feature in range(len(gaps)):
        moments.pivots[feature] = moments.pivot_peaks[feature] = 0.0
        for later in range(len(gaps)):
            moments.slopes[feature, later] = 0.0
    for slot in range(first, last):
        centre(moments, columns, slot, gaps)
        _rotate(moments, gaps, 1.0)


@inner
def measure(moments: Moments, columns: Floats, first: int, last: int, gaps: Floats) -> None:
    """Work everything out from the members in these slots. `gaps` is scratch, one place a feature."""
    moments.removed[0] = 0
    for feature in range(len(gaps)):
        _measure_feature(moments, feature, columns[feature][first:last])
    if is_joint(moments, last - first):
        _factorise(moments, columns, first, last, gaps)


@inlined
def update(moments: Moments, columns: Floats, first: int, last: int, joined: bool, gaps: Floats) -> None:
    """The members are now in these slots, because the last has `joined`, or else the one before the first has left."""
    members, change = last - first, 1 if joined else -1
    moments.removed[0] += not joined
    if members <= 2 or moments.removed[0] >= TURNS * members:
        measure(moments, columns, first, last, gaps)
        return
    centre(moments, columns, last - 1 if joined else first - 1, gaps)
    step = change / members
    weight, spoilt = step * (members - change), 0
    for feature in range(len(gaps)):
        gap = gaps[feature]
        squares = moments.squares[feature] + weight * gap * gap
        moments.offsets[feature] += step * gap
        moments.squares[feature], moments.square_peaks[feature] = squares, max(squares, moments.square_peaks[feature])
        if squares < CANCELLED * moments.square_peaks[feature]:
            _measure_feature(moments, feature, columns[feature][first:last])
            spoilt += 1
    if is_joint(moments, members) and (
        spoilt or not is_joint(moments, members - change) or not _rotate(moments, gaps, weight)
    ):
        _factorise(moments, columns, first, last, gaps)
