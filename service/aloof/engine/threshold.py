"""A threshold that needs no tuning: the tail of the recent scores, carried on to where healthy data rarely gets."""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inner
from aloof.engine.order import copy_into, quantile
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

    @classmethod
    def untrained(cls, fixed: float | None, floor: float) -> "Threshold":
        level = np.array([fixed or np.nan])
        return cls(fixed is not None, floor, level, np.zeros(REMEMBERED), np.array([0, CALIBRATION // 2]))


@inner
def observe(threshold: Threshold, score: float, scratch: Floats) -> None:
    counts = threshold.counts
    threshold.scores[counts[0] % REMEMBERED] = score
    counts[0] += 1
    if counts[0] >= counts[1] and not threshold.fixed:
        held = min(counts[0], REMEMBERED)
        counts[1] = counts[0] + held // 8
        scores = copy_into(scratch[:held], threshold.scores[:held])
        middle, high = max(quantile(scores, 0.5), 1e-150), max(quantile(scores, 0.95), 1e-150)
        threshold.level[0] = max(threshold.floor, 1.5 * high * min(high / middle, 1e3) ** 1.5)
