"""A coarse record of the last few cycles, which outlives the window.

A position is a time, or a count of points times POINT. The record is a ring of cells that are equally wide.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, kernel
from aloof.engine.local_time import offset_at
from aloof.model.arrays import Floats, Ints
from aloof.model.times import DAY
from aloof.model.zones import offsets_at, zone_table

POINT = 1000
"""So that a period need not be a whole number of points."""
WEEK = 7 * DAY
CYCLES = 5
"""The most that a value is compared with."""
LAGS = 7
"""How many cycles back those are sought: a Saturday is a week from the last one."""
GROUPS = 4
"""Noise often grows with the load, so it is measured in this many bands of the expected value."""

INDEX, COUNT, CENTRE, MEANS = range(4)
"""The columns of a cell. CENTRE is its points' mean place in it. The features' sums of squares follow their means."""
LOWEST, HIGHEST, POOLED, BANDS = range(4)
"""The columns of `Cycle.units`: the range that the bands divide, the unit over all of it, and then that in each."""
RECORDED, FIRST, LAST, SHIFTED_AT, SHIFTS_DUE, UNITS_DUE = range(6)
"""The places in `Cycle.marks`: a count of points, three positions, and two more counts."""


class Cycle(NamedTuple):
    periods: Ints
    """Longest first. None at all for a cycle that has not been found."""
    width: int
    counted: bool
    """Whether positions count points."""
    weekdays: bool
    """Whether workdays and weekends are told apart."""
    zone: Ints
    cells: Floats
    marks: Ints
    shifts: Floats
    """By period, lag and feature: how far the level has moved since then."""
    units: Floats
    """By feature. 0 until measured."""

    @classmethod
    def empty(cls, periods: Sequence[int], counted: bool, zone: Ints, features: int, step: int = 1) -> "Cycle":
        """No cell is narrower than `step`."""
        longest, shortest = max(periods, default=1), min(periods, default=1)
        step = POINT if counted else step
        width = -(-max(longest // 672, 1 if counted else shortest // 288, 1) // step) * step
        is_local = not counted and (longest % DAY == 0 or DAY % longest == 0)
        size = min(max(CYCLES * longest // width + 12, 512), 2700) if periods else 0
        return cls(
            np.array(sorted(periods, reverse=True), np.int64),
            width,
            counted,
            not counted and longest == WEEK and DAY in periods,
            zone if is_local else zone_table("UTC"),
            np.zeros((size, MEANS + 2 * features)),
            np.zeros(6, np.int64),
            np.zeros((len(periods), LAGS + 1, features)),
            np.zeros((features, BANDS + GROUPS)),
        )

    def positions(self, times: Ints, seqs: Ints) -> Ints:
        positions: Ints = seqs * POINT if self.counted else times + offsets_at(self.zone, times)
        return positions

    def filled(self) -> Floats:
        filled: Floats = self.cells[self.cells[:, COUNT] > 0]
        return filled

    def fill(self, cells: Floats) -> None:
        self.cells[cells[:, INDEX].astype(np.int64) % max(1, len(self.cells))] = cells


@inlined
def position_of(cycle: Cycle, time: int, seq: int) -> int:
    return seq * POINT if cycle.counted else time + offset_at(cycle.zone, time)


@inlined
def centre_of(cycle: Cycle, row: int) -> int:
    return int(cycle.cells[row, INDEX]) * cycle.width + int(cycle.cells[row, CENTRE])


@inlined
def holds(cycle: Cycle, row: int, index: int) -> bool:
    return bool(cycle.cells[row, INDEX] == index and cycle.cells[row, COUNT] > 0)


@inlined
def record(cycle: Cycle, position: int, columns: Floats, slot: int) -> None:
    index, features, marks = position // cycle.width, len(columns), cycle.marks
    marks[FIRST] = min(marks[FIRST], position) if marks[RECORDED] else position
    marks[LAST] = position
    marks[RECORDED] += 1
    cell = cycle.cells[index % len(cycle.cells)]
    if cell[COUNT] > 0 and cell[INDEX] > index:
        return  # The point is older than the whole record.
    if cell[INDEX] != index:
        for column in range(len(cell)):
            cell[column] = 0.0
    cell[INDEX] = index
    cell[COUNT] += 1
    cell[CENTRE] += (position - index * cycle.width - cell[CENTRE]) / cell[COUNT]
    for feature in range(features):
        gap = columns[feature, slot] - cell[MEANS + feature]
        cell[MEANS + feature] += gap / cell[COUNT]
        cell[MEANS + features + feature] += gap * gap * (1 - 1 / cell[COUNT])


@kernel
def record_all(cycle: Cycle, positions: Ints, columns: Floats) -> None:
    for slot in range(len(positions)):
        record(cycle, positions[slot], columns, slot)
