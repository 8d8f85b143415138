"""Brings detectors' scores to one scale (Kriegel et al., 2011), and chooses among them (Schubert et al., 2012).

Tables have one row a detector and one column a point.
"""

from typing import Literal

import numpy as np

from aloof.model.arrays import Bools, Floats

Normalise = Literal["linear", "gaussian", "gamma", "rank"]
OUTLIER_RATE = 0.01


class Scale:
    """From 0 to 1, by these scores. One beyond them all gets 1 under `linear` and `rank`."""

    def __init__(self, how: Normalise, scores: Floats) -> None:
        self._how, self._sorted = how, np.sort(scores)
        self._mean = self._sorted.mean(axis=1, keepdims=True)
        self._spread = self._sorted.std(axis=1, ddof=min(1, scores.shape[1] - 1), keepdims=True).clip(1e-100)

    def of(self, scores: Floats) -> Floats:
        from scipy.special import erf, gammainc  # It takes a third of a second.

        known, mean, spread = self._sorted, self._mean, self._spread
        if self._how == "rank":
            scaled = np.array(list(map(np.searchsorted, known, scores))) / max(1, known.shape[1] - 1)
        elif self._how == "linear":
            scaled = (scores - known[:, :1]) / (known[:, -1:] - known[:, :1]).clip(1e-100)
        elif self._how == "gaussian":
            scaled = erf((scores - mean) / (spread * np.sqrt(2)))
        else:
            shape = np.clip(mean / spread, 1e-4, 1e4) ** 2
            at_mean = gammainc(shape, shape)
            scaled = (gammainc(shape, shape * (scores / mean.clip(1e-100))) - at_mean) / (1 - at_mean)
        return np.where(np.isnan(scores), np.nan, np.clip(scaled, 0.0, 1.0))


def greedy(scores: Floats, scaled: Floats) -> Bools:
    """The detectors that, taken most different first, bring the mean closer to what they all put at the top."""
    detectors, points = scores.shape
    best_place = np.argsort(np.argsort(-scores, kind="stable")).min(axis=0)
    target = best_place <= np.sort(best_place)[int(np.ceil(OUTLIER_RATE * points)) - 1]
    if target.all():
        return np.ones(detectors, np.bool_)
    weights = np.where(target, 0.5 / target.sum(), 0.5 / (~target).sum())

    def standard(table: Floats) -> Floats:
        centred = table - (table * weights).sum(axis=-1, keepdims=True)
        unit: Floats = centred / np.sqrt((centred**2 * weights).sum(axis=-1, keepdims=True)).clip(1e-100)
        return unit

    def likeness(table: Floats, other: Floats) -> Floats:
        correlations: Floats = (standard(table) * standard(other) * weights).sum(axis=-1)
        return correlations

    truth = target.astype(np.float64)
    chosen: Bools = np.arange(detectors) == likeness(scaled, truth).argmax()
    unused = ~chosen
    while unused.any():
        output = scaled[chosen].mean(axis=0)
        unused[next_one := np.where(unused, likeness(scaled, output), np.inf).argmin()] = False
        trial = chosen | (np.arange(detectors) == next_one)
        if likeness(scaled[trial].mean(axis=0), truth) > likeness(output, truth):
            chosen = trial
    return chosen
