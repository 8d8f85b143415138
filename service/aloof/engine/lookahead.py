"""Scans a large window for several points in one pass over memory, where no index helps."""

from typing import NamedTuple

import numpy as np

from aloof.engine.distances import CHEBYSHEV, Space, rough_block, rough_coordinate
from aloof.engine.index import CACHED_CELLS
from aloof.engine.jit import inlined
from aloof.engine.lanes import WIDTH, each, greater, load, plus, store
from aloof.model.arrays import Floats, Floats32, Ints

POINTS = 16
ROWS = 8
"""A CPU follows only a few rows through memory at a time."""
NEXT, HELD, UNTIL = range(3)


class Lookahead(NamedTuple):
    marks: Ints
    """The next of the points, how many there are, and the slot that their scans reach."""
    queries: Floats32
    scans: Floats32

    @classmethod
    def sized(cls, capacity: int, axes: int) -> "Lookahead":
        rows = POINTS if capacity * axes > CACHED_CELLS else 0
        cells = np.empty((rows, axes), np.float32), np.empty((rows, capacity + WIDTH), np.float32)
        return cls(np.zeros(3, np.int64), *cells)


@inlined
def look_ahead(ahead: Lookahead, space: Space, values: Floats, head: int, tail: int) -> None:
    """`values` are the points to come, from the probe on."""
    count = min(len(values), len(ahead.queries))
    if ahead.marks[NEXT] < ahead.marks[HELD] or count < 4 or (tail - head) * len(space.rough) <= CACHED_CELLS:
        return
    for point in range(count):
        for axis in range(len(space.rough)):
            ahead.queries[point, axis] = rough_coordinate(space, axis, values[point, axis])
    for start in range(head, tail, WIDTH):
        for point in range(count):
            rough = rough_block(space.norm, space.rough, start, space.rough.shape[1], ahead.queries[point])
            store(ahead.scans[point], start, rough)
    ahead.marks[NEXT], ahead.marks[HELD], ahead.marks[UNTIL] = 0, count, tail


@inlined
def scan_alone(space: Space, query: Floats32, head: int, tail: int, out: Floats32) -> bool:
    """For one point, a few axes in each pass. False, with nothing done, if block by block is as quick."""
    if len(query) <= 4 * ROWS or (tail - head) * len(query) <= CACHED_CELLS:
        return False
    stride = space.rough.shape[1]
    for axis in range(0, len(query), ROWS):
        for start in range(head, tail, WIDTH):
            part = rough_block(space.norm, space.rough, axis * stride + start, stride, query[axis : axis + ROWS])
            total = load(out, start) if axis else each(0.0)
            store(out, start, greater(total, part) if space.norm == CHEBYSHEV else plus(total, part))
    return True


@inlined
def foreseen(ahead: Lookahead, query: Floats32) -> int:
    """The row that has this point's scan, or -1. A point may turn out otherwise, as when a value was missing."""
    row = int(ahead.marks[NEXT])
    if row >= ahead.marks[HELD]:
        return -1
    ahead.marks[NEXT] += 1
    for axis in range(len(query)):
        if query[axis] != ahead.queries[row, axis]:
            return -1
    return row
