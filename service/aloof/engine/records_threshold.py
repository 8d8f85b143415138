"""The threshold for records: the tail of the members' own scores, carried on to where healthy data rarely gets."""

import math

import numpy as np

from aloof.model.arrays import Floats

REACH = 7.3
"""From the top tenth of the scores to about 1 in 100,000, in decay lengths of a Gaussian's tail."""
DOUBT = 2.5
"""A decay length from n scores is taken as this many times 1 / sqrt(n) longer."""
QUIET_STEPS = 4
"""Counts that seldom vary show no tail. So many steps are no outlier, however rare."""
UNSEEN = 200
"""A few scores can miss the tail altogether. With n of them, UNSEEN / n spreads are no outlier."""


def threshold_of(scores: Floats, step: float, spread: float) -> float:
    """`step` and `spread` are the most that one step, and one standard deviation, of any feature adds to a score.

    Outliers would raise the threshold over themselves. So start from the lowest nine tenths, and admit what they allow.
    """
    scores, level = np.sort(scores), max(QUIET_STEPS * step, UNSEEN * spread / len(scores))
    admitted, before = len(scores) - len(scores) // 10, 0
    while admitted > before:
        level = max(level, _beyond(scores[:admitted]) + step)
        admitted, before = int(np.searchsorted(scores, level, side="right")), admitted
    return level


def _beyond(scores: Floats) -> float:
    tail = scores[len(scores) - 1 - max(1, len(scores) // 10) :]
    excess = tail[1:] - tail[0]
    # For an exponential tail this is the mean excess. It is more for a heavier one, and ties do not shrink it.
    decay = math.fsum(excess * excess) / (2 * math.fsum(excess) or 1.0)
    return float(tail[0]) + REACH * decay * (1 + DOUBT / math.sqrt(len(excess)))
