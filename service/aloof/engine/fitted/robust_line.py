"""A linear fit that outliers do not move: least trimmed squares (Rousseeuw and Van Driessen, 2006), then reweighted."""

from typing import NamedTuple

import numpy as np

from aloof.engine.fitted.fit import spread_out
from aloof.model.arrays import Bools, Floats

TRUSTED = 0.7
"""The share of the rows that a fit has to suit. About this share of a Gaussian lies within one deviation."""
CUTOFF = 3.0
"""In deviations: the rows within it make the final fit."""
REMOTE = 6.0
"""In median deviations: a row with a feature further out has no say until a line has been found."""
SEARCHED, RANDOM_STARTS = 384, 48
FEW_FEATURES = 16
"""With more, hardly any random start is free of outliers."""


class Line(NamedTuple):
    level: float
    """The target at the centre."""
    centre: Floats
    slopes: Floats
    whitening: Floats
    """Takes a gap from the centre to deviations, along each direction in which the fitted rows vary."""
    spreads: Floats
    noise: float
    optimism: float
    """How many times further off new rows lie than those that were fitted."""

    def residuals(self, features: Floats, target: Floats) -> Floats:
        residuals: Floats = target - self.level - (features - self.centre) @ self.slopes
        return residuals


def robust_line(features: Floats, target: Floats) -> Line:
    """`features` has one row a point, and may have no columns."""
    standard = _standardised(np.column_stack([features, target]))
    reach = np.abs(standard[:, :-1]).max(axis=1, initial=0.0)
    near = np.flatnonzero(reach <= max(REMOTE, _trusted_end(reach)))
    searched = near[spread_out(len(near), SEARCHED)]
    kept = searched[_best_subset(standard[searched])]
    line = _least_squares(features[kept], target[kept])
    for _ in range(3):
        misses = np.abs(line.residuals(features, target))
        kept = np.flatnonzero(misses <= CUTOFF * line.optimism * _trusted_end(misses[near]))
        line = _least_squares(features[kept], target[kept])
    return line


def _trusted_end(amounts: Floats) -> float:
    rank = int(TRUSTED * len(amounts))
    return float(np.partition(amounts, rank)[rank])


def _standardised(rows: Floats) -> Floats:
    gaps = rows - np.median(rows, axis=0)
    units = [np.median(sizes[sizes > 0]) if sizes.any() else 1.0 for sizes in np.abs(gaps.T)]
    standard: Floats = (gaps / np.maximum(units, 1e-150)).clip(-1e9, 1e9)
    return standard


def _starts(rows: Floats) -> Bools:
    """Subsets, of which one should be free of outliers: the most ordinary rows, runs in time, and a few at random."""
    count, unknowns = rows.shape
    sizes, third = np.square(rows).sum(axis=1), 3 * np.arange(count) // count
    starts = [sizes <= np.median(sizes), sizes <= _trusted_end(sizes), third >= 0, third == 0, third == 1, third == 2]
    drawn = np.zeros((RANDOM_STARTS if unknowns <= FEW_FEATURES else 0, count), np.bool_)
    np.put_along_axis(drawn, np.random.RandomState(0).randint(count, size=(len(drawn), unknowns + 1)), True, axis=1)
    return np.vstack([starts, drawn])


def _best_subset(rows: Floats) -> Bools:
    """Fit each subset and move it to the rows that suit its fit best, with ever fewer subsets. The target is last."""
    design, target = np.column_stack([np.ones(len(rows)), rows[:, :-1]]), rows[:, -1]
    subsets, rank = _starts(rows), int(TRUSTED * len(rows))
    for survivors in (16, 6, 3, 2, 1, 1):
        chosen = design.T * subsets[:, None, :]
        products = chosen @ design
        # A trace of ridge settles constant and collinear features.
        products += np.eye(design.shape[1]) * (1e-10 * products + 1e-12)
        squares = np.square(np.linalg.solve(products, (chosen @ target)[..., None])[..., 0] @ design.T - target)
        least = np.partition(squares, rank, axis=1)[:, : rank + 1]
        subsets = (squares <= least[:, -1:])[np.argsort(least.sum(axis=1), kind="stable")[:survivors]]
    best: Bools = subsets[0]
    return best


def _least_squares(features: Floats, target: Floats) -> Line:
    count, columns = len(target), np.vstack([features.T, target])
    gaps = np.ascontiguousarray(columns - columns[:, :1])  # So that a constant's mean is exact.
    shifts = gaps.mean(axis=1)
    gaps -= shifts[:, None]
    means, spreads = columns[:, 0] + shifts, np.sqrt(np.square(gaps[:-1]).mean(axis=1))
    per_spread = (spreads > 1e-100) / np.maximum(spreads, 1e-100)
    standard = gaps[:-1] * per_spread[:, None]
    variances, directions = np.linalg.eigh(standard @ standard.T / count)
    varies = variances > 1e-10
    whitening = (directions[:, varies] / np.sqrt(variances[varies])).T * per_spread
    slopes = whitening.T @ (whitening @ (gaps[:-1] @ gaps[-1] / count))
    noise = float(np.sqrt(np.square(gaps[-1] - slopes @ gaps[:-1]).mean()))
    return Line(float(means[-1]), means[:-1], slopes, whitening, spreads, noise, count / max(count - len(whitening), 1))
