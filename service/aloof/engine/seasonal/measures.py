"""What is measured now and then: the window's level, the level's moves, and the size of a usual residual."""

import numpy as np

from aloof.engine.jit import inlined, inner, kernel
from aloof.engine.order import copy_into, quantile, select
from aloof.engine.seasonal.cycle import (
    BANDS,
    COUNT,
    GROUPS,
    HIGHEST,
    LAGS,
    LAST,
    LOWEST,
    MEANS,
    POOLED,
    RECORDED,
    SHIFTED_AT,
    SHIFTS_DUE,
    UNITS_DUE,
    Cycle,
    centre_of,
    holds,
)
from aloof.engine.seasonal.expectation import SAMPLE, Work, band_of, expect, gather, locate, value_of, variance_in
from aloof.engine.window import HEAD, TAIL, Members
from aloof.model.arrays import Floats

MIDDLE, UNIT, GRAIN = range(3)
"""The columns of a level. GRAIN is the step of a count or of a rounded reading, or 0."""
FEWEST = 8
"""Fewer residuals say nothing."""
_SHIFT_SAMPLE = 32


@inlined
def _floor(middle: float, reach: float) -> float:
    """The least unit: a sliver of the range, or of a constant."""
    size = abs(middle) if abs(middle) > 1e-90 else 1.0
    return max(1e-3 * (reach if reach > 0.0 else size), 1e-14 * abs(middle), 1e-100)


@kernel
def measure_level(members: Members, level: Floats, scratch: Floats) -> None:
    """The unit comes from the longer tail, so that skewed noise, and a cycle not yet found, fit inside."""
    for feature in range(len(level)):
        values = members.columns[feature][members.marks[HEAD] : members.marks[TAIL]]
        grain, moves = np.inf, 0
        for at in range(1, len(values)):
            if values[at] != values[at - 1]:
                grain, moves = min(grain, abs(values[at] - values[at - 1])), moves + 1
        grain = grain if moves > 4 else 0.0  # Two glitches show no grain.
        copy, tail = copy_into(scratch[: len(values)], values), len(values) // 50
        middle = quantile(copy, 0.5)
        low, high = select(copy, tail), select(copy, len(copy) - 1 - tail)
        spread = max(high - middle, middle - low) / 2.054 * (1 + FEWEST / len(values))
        level[feature, MIDDLE], level[feature, UNIT] = middle, max(spread, 0.6 * grain, _floor(middle, high - low))
        level[feature, GRAIN] = grain if grain == 1.0 or 8 * grain <= high - low else 0.0


@inlined
def _is_sampled(number: int, among: int, wanted: int) -> bool:
    """By steps of the golden ratio, which fall in with no period."""
    return (number * 40503 & 0xFFFF) * among < wanted << 16


@inner
def _measure_shifts(cycle: Cycle, work: Work) -> None:
    """The median move over three of the shortest cycles, in which one bad cycle is outvoted."""
    last, size = cycle.marks[LAST] // cycle.width, len(cycle.cells)
    filled, sampled = 0, 0
    span = min(max(3 * cycle.periods[-1] // cycle.width, _SHIFT_SAMPLE), size)
    for is_counted in (False, True):
        row, number = last % size, 0
        for index in range(last, last - span, -1):
            if holds(cycle, row, index):
                if is_counted and sampled < SAMPLE and _is_sampled(number, filled, _SHIFT_SAMPLE):
                    work.rows[sampled] = row
                    sampled += 1
                number += 1
            row = row - 1 if row else size - 1
        filled = number
    for period in range(len(cycle.periods)):
        for lag in range(1, LAGS + 1):
            for feature in range(len(cycle.units)):
                moves, pairs = work.sample[0], 0
                for row in work.rows[:sampled]:
                    if locate(cycle, work, 0, centre_of(cycle, row), period, lag):
                        moves[pairs] = cycle.cells[row, MEANS + feature] - value_of(cycle, work, 0, feature)[0]
                        pairs += 1
                if pairs >= max(FEWEST, 0.7 * sampled):
                    cycle.shifts[period, lag, feature] = quantile(moves[:pairs], 0.5)
                elif lag > 1:  # Too few to outvote one, so the trend is drawn out.
                    cycle.shifts[period, lag, feature] = lag * cycle.shifts[period, 1, feature]


@inner
def _usual_size(residuals: Floats, grain: float) -> float:
    """Their root mean square, without those that the median shows to be faults."""
    if len(residuals) < FEWEST:
        return 0.0
    bound, squares, kept = max(7.4 * quantile(residuals, 0.5), 3 * grain), 0.0, 0
    for residual in residuals:
        if residual <= bound:
            squares, kept = squares + residual * residual, kept + 1
    return float(np.sqrt(squares / kept) * (1 + FEWEST / kept))


@inner
def _measure_units(cycle: Cycle, work: Work, feature: int, grain: float) -> None:
    expected, residuals, chosen, units = work.sample[0], work.sample[1], work.sample[2], cycle.units
    filled, number, sampled = 0, 0, 0
    for row in range(len(cycle.cells)):
        filled += cycle.cells[row, COUNT] > 0
    for row in range(len(cycle.cells)):
        number += cycle.cells[row, COUNT] > 0
        if cycle.cells[row, COUNT] > 0 and sampled < SAMPLE and _is_sampled(number, filled, 384):
            found, mean = gather(cycle, work, centre_of(cycle, row), False), cycle.cells[row, MEANS + feature]
            if found:
                expected[sampled] = expect(cycle, work, found, feature, mean)[0]
                residuals[sampled] = np.sqrt((mean - expected[sampled]) ** 2 + variance_in(cycle, row, feature))
                sampled += 1
    if sampled < FEWEST:
        return
    copy = copy_into(chosen[:sampled], expected[:sampled])
    low, high = select(copy, sampled // 50), select(copy, sampled - 1 - sampled // 50)
    units[feature, LOWEST], units[feature, HIGHEST] = low, high
    pooled = _usual_size(copy_into(copy, residuals[:sampled]), grain)
    units[feature, POOLED] = max(pooled, _floor(high, high - low))
    for band in range(GROUPS):
        held = 0
        for at in range(sampled):
            if band_of(units, feature, expected[at]) == band:
                chosen[held] = residuals[at]
                held += 1
        units[feature, BANDS + band] = _usual_size(chosen[:held], grain)


@kernel
def measure_cycle(cycle: Cycle, work: Work, level: Floats, afresh: bool) -> None:
    marks, recorded = cycle.marks, cycle.marks[RECORDED]
    if afresh or (recorded >= marks[SHIFTS_DUE] and 8 * abs(marks[LAST] - marks[SHIFTED_AT]) >= cycle.periods[-1]):
        _measure_shifts(cycle, work)
        marks[SHIFTED_AT], marks[SHIFTS_DUE] = marks[LAST], recorded + 24
    if afresh or recorded >= marks[UNITS_DUE]:
        for feature in range(len(level)):
            _measure_units(cycle, work, feature, level[feature, GRAIN])
        marks[UNITS_DUE] = recorded + min(max(recorded // 8, 16), 512)
