"""Measures each feature of the window: its range, noise and trend."""

from typing import Any

import numpy as np

from aloof.engine.jit import inner
from aloof.engine.order import copy_into, quantile, select
from aloof.engine.series.state import EPISODE, LEVEL, ROW, ROW_LAG, SPAN, STEP, STRIDE, Series, block_of
from aloof.engine.window import HEAD, TAIL, Members, time_of
from aloof.model.arrays import Floats

NOVEL_SHARE = 0.04
"""Of its range: how far a row has to be from every other."""

# The mean and the median of the absolute difference of two Gaussian values, in standard deviations.
_MEAN_STEP, _MEDIAN_STEP = 1.128, 0.954


@inner
def _steps(values: Floats, apart: int, signed: bool, scratch: Floats) -> int:
    """Put the differences in the scratch, and count them."""
    count = max(0, len(values) - apart)
    for at in range(count):
        step = values[at + apart] - values[at]
        scratch[at] = step if signed else abs(step)
    return count


@inner
def _noise(values: Floats, apart: int, widest: float, scratch: Floats) -> float:
    """From the mean step, which unlike the median sees the bursts of a mostly idle series. Two glitches are clipped."""
    steps = scratch[: _steps(values, apart, False, scratch)]
    if not len(steps):
        return 0.0
    most, total = select(steps, max(len(steps) // 2, len(steps) - 1 - max(4, len(steps) // 200))), 0.0
    for step in steps:
        total += min(step, most, widest)
    return total / len(steps) / _MEAN_STEP


@inner
def _median_step(values: Floats, apart: int, signed: bool, scratch: Floats) -> float:
    steps = scratch[: _steps(values, apart, signed, scratch)]
    return quantile(steps, 0.5) if len(steps) else 0.0


@inner
def _middle_and_range(values: Floats, trim: int, scratch: Floats) -> tuple[float, float]:
    copy = copy_into(scratch[: len(values)], values)
    return select(copy, len(copy) // 2), select(copy, len(copy) - 1 - trim) - select(copy, trim)


@inner
def _third_highest(values: Floats, sign: float, scratch: Floats) -> float:
    """Of the episodes' peaks; with a sign of -1, of their troughs."""
    length, episodes = max(1, min(EPISODE, len(values) // 8)), 0
    for start in range(0, len(values), length):
        peak = -np.inf
        for value in values[start : start + length]:
            peak = max(peak, sign * value)
        scratch[episodes] = peak
        episodes += 1
    return sign * select(scratch[:episodes], max(episodes // 2, episodes - 3))


@inner
def _variance(values: Floats, around: float) -> float:
    total, squares = 0.0, 0.0
    for value in values:
        total, squares = total + (value - around), squares + (value - around) ** 2
    return max(0.0, squares / len(values) - (total / len(values)) ** 2)


@inner
def _measure_as_reference(values: Floats, gauge: Any, scratch: Floats) -> None:
    """A frozen reference has not seen where a drifting feature will go, so such a feature gets more room."""
    span, middle, total, squares = min(SPAN, len(values)), gauge.middle[ROW], 0.0, 0.0
    levels = scratch[: len(values) - span + 1]
    for at in range(len(values)):
        total += (values[at] - middle) - (values[at - span] - middle if at >= span else 0.0)
        squares += (values[at] - values[max(0, at - 1)]) ** 2
        levels[max(0, at - span + 1)] = total / span
    low, high, sweeps, side = np.inf, -np.inf, 0, 0
    for level in levels:
        low, high = min(low, level), max(high, level)
    for level in levels:
        end = int(level > high - (high - low) / 4) - int(level < low + (high - low) / 4)
        sweeps, side = sweeps + (end * side < 0), end if end else side
    drift = 1.0
    if squares > 0.0 and sweeps < 6:  # What keeps coming back is a cycle, not a drift.
        # Von Neumann's ratio, inverted and halved: 0.5 for noise, and larger the more a value follows the last.
        drift = min(max(_variance(values, middle) * len(values) / squares, 1.0), 3.0) ** 2
    gauge.level_low, gauge.level_high = middle + low, middle + high
    gauge.wander = 3.25 * drift * np.sqrt(max(_variance(levels, 0.0), squares / (2 * len(values) * SPAN)))


@inner
def _measure_rows(values: Floats, gauge: Any, scratch: Floats) -> None:
    gauge.middle[ROW], gauge.range[ROW] = _middle_and_range(values, len(values) // 1000, scratch)
    gauge.usual_low, gauge.usual_high = quantile(scratch[: len(values)], 0.01), quantile(scratch[: len(values)], 0.99)
    # What is this far out is a glitch, and says nothing of the range or the noise.
    widest = 25 * (gauge.usual_high - gauge.usual_low) if gauge.usual_high > gauge.usual_low else np.inf
    gauge.noise[ROW], gauge.step_noise = _noise(values, ROW_LAG, widest, scratch), _noise(values, 1, widest, scratch)
    gauge.rare_low, gauge.rare_high = _third_highest(values, -1.0, scratch), _third_highest(values, 1.0, scratch)
    gauge.range[ROW], reach = min(gauge.range[ROW], widest), min(gauge.rare_high - gauge.rare_low, widest)
    doubt = 1 + (12 / len(values)) ** 2  # A tiny window says little about noise.
    gauge.step_noise *= doubt
    gauge.noise[ROW] = max(gauge.noise[ROW] * doubt, gauge.step_noise if doubt > 1.1 else 0.0)
    grain = reach
    for step in scratch[: _steps(values, 1, False, scratch)]:
        grain = min(grain, step if step > 0.0 else grain)
    size = abs(gauge.middle[ROW]) if abs(gauge.middle[ROW]) > 1e-90 else 1.0
    gauge.floor = max(grain, 1e-3 * size if reach == 0.0 else 1e-14 * abs(gauge.middle[ROW]), 1e-100)
    if reach <= 1.0 and size >= 10.0 and gauge.middle[ROW] == np.floor(size) * np.sign(gauge.middle[ROW]):
        gauge.floor = max(gauge.floor, 1.1)  # A reading in whole numbers has to tick some time.
    # A mean smooths steps that come often, but not those of a staircase.
    is_staircase = 20 * gauge.step_noise < gauge.floor <= 0.11 * size
    gauge.level_floor = gauge.floor if is_staircase else gauge.floor / 8
    # The third episode back is far behind a series that is moving, so its usual move counts too.
    noise = _median_step(values, ROW_LAG, False, scratch) / _MEDIAN_STEP
    move = _median_step(values, min(2 * EPISODE, len(values) // 2), False, scratch) / _MEDIAN_STEP
    gauge.rare_unit = max(0.6 * reach, 4 * noise, 3 * move, (doubt - 1) * gauge.step_noise) + gauge.floor + grain


@inner
def _measure_levels(values: Floats, levels: Floats, gauge: Any, scratch: Floats) -> None:
    gauge.middle[LEVEL], gauge.range[LEVEL] = _middle_and_range(levels, min(2, len(levels) // 16), scratch)
    gauge.noise[LEVEL] = max(_noise(levels, SPAN // STRIDE, np.inf, scratch), gauge.step_noise / np.sqrt(SPAN))
    slope = _median_step(levels, 8, True, scratch) / (8 * STRIDE)
    # A cycle can fake the steps of a trend, and a shift its halves, but neither does both.
    rise = _middle_and_range(levels[len(levels) // 2 :], 0, scratch)[0]
    rise -= _middle_and_range(levels[: len(levels) // 2 + 1], 0, scratch)[0]
    steady = min(abs(slope) * len(values), 2 * rise * np.sign(slope)) > gauge.range[LEVEL] / 2
    gauge.slope = slope if steady else 0.0


@inner
def measure(members: Members, series: Series) -> None:
    head, tail, features = members.marks[HEAD], members.marks[TAIL], len(series.factors)
    series.clock[STEP] = (time_of(members, tail - 1) - time_of(members, head)) // max(1, tail - head - 1)
    for feature in range(features):
        values, gauge = members.columns[feature][head:tail], series.gauges[feature]
        levels = series.levels[feature][block_of(members, head) : block_of(members, tail - 1) + 1]
        _measure_rows(values, gauge, series.scratch)
        _measure_levels(values, levels, gauge, series.scratch)
        _measure_as_reference(values, gauge, series.scratch)
        clearance = (1 + np.log(features) / 5) * gauge.noise[ROW]  # More features set more records.
        gauge.unit[ROW] = max(NOVEL_SHARE * gauge.range[ROW], clearance) + gauge.floor
        gauge.unit[LEVEL] = max(0.1 * gauge.range[LEVEL], 2 * gauge.noise[LEVEL]) + gauge.level_floor
        # A box of this width in every feature is the same share of the whole as NOVEL_SHARE is of one range.
        box = NOVEL_SHARE ** (1 / features) * gauge.range[ROW]
        series.weights[feature] = series.factors[feature] / max(box, series.sigmas * gauge.noise[ROW], 2 * gauge.floor)
