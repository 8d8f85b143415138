"""A threshold that needs no tuning: the tail of the recent scores, carried on to where healthy data rarely gets."""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inner
from aloof.engine.order import quantile
from aloof.model.arrays import Floats, Ints

CALIBRATION = 64
"""The scores that a first threshold takes."""
REMEMBERED = 1024


class Threshold(NamedTuple):
    fixed: bool
    floor: float
    level: Floats
    """One number; NaN until there is one."""
    scores: Floats
    """A ring of the latest."""
    counts: Ints
    """Scores so far, and their number at the next estimate."""
    trims: bool = True
    """Whether scores far beyond the bulk are left out. Among categories, those are the healthy long tail."""

    @classmethod
    def untrained(cls, fixed: float | None, floor: float) -> "Threshold":
        level = np.array([fixed or np.nan])
        return cls(fixed is not None, floor, level, np.zeros(REMEMBERED), np.array([0, CALIBRATION // 2]))


@inner
def observe(threshold: Threshold, score: float, across: float, scratch: Floats) -> None:
    """`across` says how many neighbourhoods the window is wide."""
    counts = threshold.counts
    threshold.scores[counts[0] % REMEMBERED] = score
    counts[0] += 1
    if counts[0] >= counts[1] and not threshold.fixed:
        held = min(counts[0] * 2 // 3, REMEMBERED)  # The first scores were against a much sparser window.
        counts[1] = counts[0] + held // 8
        for at in range(held):
            scratch[at] = threshold.scores[(counts[0] - 1 - at) % REMEMBERED]
        threshold.level[0] = _estimate(scratch[:held], threshold.floor, across, threshold.trims)


@inner
def _estimate(scores: Floats, floor: float, across: float, trims: bool) -> float:
    # Outliers would raise the threshold over themselves. So first leave out what the bulk of the scores calls absurd.
    middle, upper = max(quantile(scores, 0.5), 1e-150), max(quantile(scores, 0.9), 1e-150)
    absurd, kept = max(2 * floor, 2 * upper * (upper / middle) ** 2) if trims else np.inf, 0
    for score in scores:
        scores[kept] = score
        kept += score <= absurd
    middle, upper, top = quantile(scores[:kept], 0.5), quantile(scores[:kept], 0.9), quantile(scores[:kept], 0.99)
    # With few features, scores have a far heavier tail than with many, and the threshold has to lie further out.
    heaviness = min((top - upper) / max(upper - middle, 1e-150), 8.0)
    # That rests on few scores. So for a distance the window's radius bounds it, from below too if the bulk is skewed.
    # For a ratio the floor does.
    radius = floor if floor else middle * across
    beyond = max(3 * heaviness * (top - upper), 0.8 * radius if not floor and upper > 2 * middle else 0.0)
    return max(floor, 1.5 * top, top + min(beyond, top / 2 + radius), 1e-150)
