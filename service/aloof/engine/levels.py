"""Did a feature go back after its outliers, or has the detector only grown used to a new level?"""

from math import nan
from statistics import median

import numpy as np
from msgspec import Struct

from aloof.model.arrays import Floats

TRAIL = 256
"""The latest points that are kept to judge levels by."""
LEVEL_POINTS = 16
"""A level is the median of this many points. As many before an incident are skipped, since it may be noticed late."""
BLOCK = 8


class Move(Struct, frozen=True):
    """A feature's level before and after a change."""

    before: float
    after: float
    margin: float
    """How far values scatter around a level."""

    @property
    def midpoint(self) -> float:
        return (self.before + self.after) / 2

    def is_undone(self, level: float) -> bool:
        return abs(level - self.before) < abs(level - self.after)


def level_of(values: Floats) -> float:
    present = [value for value in values.tolist() if value == value]
    return float(median(present)) if present else nan


def level_before(earlier: Floats) -> float:
    stretches = earlier[-2 * LEVEL_POINTS : -LEVEL_POINTS], earlier[-LEVEL_POINTS:], earlier
    return next((level for level in map(level_of, stretches) if level == level), nan)


def is_displaced(earlier: Floats, trail: Floats, since: int, level: float, peak: float, was_displaced: bool) -> bool:
    """`earlier` ends where the outliers began, `since` points ago, and `trail` ends now, at this level.

    A third of the way to the peak is enough, because the peak is the worst of many noisy values.
    """
    before, during = level_before(earlier), trail[-since:]
    # The strangest point may be strange only for what came before it.
    peak = max(peak, float(np.fmax.reduce(during)), float(np.fmin.reduce(during)), key=lambda it: abs(it - before))
    sign, enough = (1 if peak > before else -1), abs(peak - before) / 3
    moved = sign * (level - before)
    if not (moved > enough or was_displaced):
        return False
    # A feature with a cycle or a trend moves by itself. Then only changes quicker than its own tell.
    blocks, reach = _blocks(earlier[:-LEVEL_POINTS]), since + 2 * LEVEL_POINTS
    by_blocks = sign * _sudden_change(_blocks(trail[-reach:]), blocks)
    sudden = min(by_blocks, sign * _sudden_change(_present(trail[-reach:]), _present(earlier)))
    if reach > len(trail):  # The onset is out of sight, so look for the way back.
        return moved > enough and sudden > -enough
    drift = _drift(blocks, reach)
    return moved > max(enough, drift) or (sudden > enough and moved + drift > enough)


def has_stepped(earlier: Floats, since: int, level: float, peak: float) -> bool:
    """Whether the level is far from anywhere that noise, a cycle or a trend could take it, however high the peak was.

    A feature that never moved has no noise to go by, so a hundredth of the peak stands in.
    """
    before, reach = level_before(earlier), since + 2 * LEVEL_POINTS
    blocks = _blocks(earlier[:-LEVEL_POINTS])
    # Drift is measured over half of the blocks at most, and goes on for longer.
    drift = 2 * _drift(blocks, reach) * max(1.0, 2 * reach / (BLOCK * max(1, len(blocks))))
    return abs(level - before) > (max(_scatter(earlier), drift) or abs(peak - before) / 100)


def move_of(earlier: Floats, since: int, level: float) -> tuple[Move, bool]:
    """Also says whether it is more than the feature moves by itself."""
    before, drift = level_before(earlier), _drift(_blocks(earlier[:-LEVEL_POINTS]), since + 2 * LEVEL_POINTS)
    return Move(before, level, max(_scatter(earlier), drift, abs(level - before) / 10)), abs(level - before) > drift


def _scatter(values: Floats) -> float:
    return 2 * _usual_change(_present(values), 1)  # 4.7 standard deviations of Gaussian noise.


def _present(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _sudden_change(values: Floats, usual: Floats) -> float:
    """The sum of those steps that are far larger than the usual ones."""
    steps = np.diff(values)
    return float(steps[np.abs(steps) > 2 * _usual_change(usual, 1)].sum())


def _blocks(values: Floats) -> Floats:
    present = _present(values)
    ordered = np.sort(present[len(present) % BLOCK :].reshape(-1, BLOCK))
    return (ordered[:, BLOCK // 2 - 1] + ordered[:, BLOCK // 2]) / 2


def _usual_change(values: Floats, lag: int) -> float:
    """Nine in ten are no larger, which leaves out an earlier fault."""
    changes = np.sort(np.abs(values[lag:] - values[:-lag]))
    return float(changes[len(changes) * 9 // 10]) if len(changes) else 0.0


def _drift(blocks: Floats, points: int) -> float:
    """How far the level may move by itself in this many points."""
    lag = max(1, min(points // BLOCK, len(blocks) // 2))
    usual = max(_usual_change(blocks, 1), _usual_change(blocks, max(1, lag // 2)), _usual_change(blocks, lag))
    return 1.5 * usual
