"""A point's distance from the mean, in standard deviations (divisor n - 1), and the features to blame for it."""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.moments.running import Moments, centre, is_joint, resolution
from aloof.engine.settling import FLAT_GAP
from aloof.model.arrays import Floats

FARTHEST = 1e140
"""The squares of as many such distances as there can be features still add up to a finite number."""


class Ruler(NamedTuple):
    """One place a feature. Only `factors` lasts from one point to the next."""

    factors: Floats
    units: Floats
    """Standard deviations."""
    weights: Floats
    """Factors over units."""
    gaps: Floats
    """Of the point from the means."""
    blame: Floats
    """Each feature's part in the squared distance."""

    @classmethod
    def of(cls, factors: Floats) -> "Ruler":
        return cls(factors, *np.zeros((4, len(factors))))


@inlined
def _is_constant(moments: Moments, feature: int, members: int) -> bool:
    return bool(moments.squares[feature] <= members * resolution(moments, feature) ** 2)


@inlined
def calibrate(ruler: Ruler, moments: Moments, members: int) -> None:
    """A constant feature has no spread to go by, so a small share of its size stands in."""
    share = 1 / max(1, members - 1)
    for feature in range(len(ruler.units)):
        size = abs(moments.origins[feature])
        flat, spread = FLAT_GAP * (size if size > 1e-100 else 1.0), np.sqrt(moments.squares[feature] * share)
        unit = flat if _is_constant(moments, feature, members) else spread
        ruler.units[feature], ruler.weights[feature] = unit, ruler.factors[feature] / unit


@inlined
def dimensions(moments: Moments, members: int) -> int:
    """How many directions the members spread in, or 0 if each feature is taken alone."""
    if not is_joint(moments, members):
        return 0
    spanned = 0
    for pivot in moments.pivots:
        spanned += pivot > 0.0
    return max(1, spanned)


@inlined
def _widest(ruler: Ruler) -> tuple[float, float]:
    widest, factor = 0.0, 1.0
    for feature in range(len(ruler.gaps)):
        gap = min(abs(ruler.gaps[feature]) * ruler.weights[feature], FARTHEST)
        ruler.blame[feature] = gap * gap
        widest, factor = max(gap, widest), ruler.factors[feature] if gap > widest else factor
    return widest, widest / factor


@inlined
def _mahalanobis(ruler: Ruler, moments: Moments, members: int) -> float:
    """A feature's blame is its gap times its entry in C^-1 gaps. These add up to the squared distance."""
    features, solved, total = len(ruler.gaps), ruler.blame, 0.0
    for feature in range(features):
        solved[feature] = ruler.gaps[feature]
    for feature in range(features):
        residual, variance = solved[feature], ruler.units[feature] ** 2
        for later in range(np.uint64(feature + 1), np.uint64(features)):
            solved[later] -= residual * moments.slopes[feature, later]
        if moments.pivots[feature] > 0.0:  # The floor keeps rounding from passing for a broken relation.
            variance = max(moments.pivots[feature] * (1 / (members - 1)), 1e-14 * variance)
        elif not _is_constant(moments, feature, members):  # It follows exactly from the features before it.
            variance *= FLAT_GAP**2
        solved[feature] = residual / variance
        total += residual * solved[feature]
    if not total < FARTHEST**2:
        _widest(ruler)
        return FARTHEST
    for feature in range(features - 2, -1, -1):
        entry = solved[feature]
        for back in range(features - 1 - feature):  # The entry that was found last is needed last.
            other = np.uint64(features - 1 - back)
            entry -= moments.slopes[feature, other] * solved[other]
        solved[feature] = entry
    for feature in range(features):
        part = solved[feature] * ruler.gaps[feature]
        ruler.blame[feature] = min(part, FARTHEST**2) if part > 0.0 else 0.0
    return float(np.sqrt(total))


@inlined
def distance(ruler: Ruler, moments: Moments, members: int, columns: Floats, slot: int) -> tuple[float, float]:
    """Over all features at once if the moments allow, else in the furthest. With the features' factors, and without."""
    centre(moments, columns, slot, ruler.gaps)
    if not is_joint(moments, members):
        return _widest(ruler)
    joint = _mahalanobis(ruler, moments, members)
    return joint, joint
