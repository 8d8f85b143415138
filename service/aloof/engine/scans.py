"""Ways to scan a window that is too large for the cache, where no index helps."""

from aloof.engine.distances import CHEBYSHEV, Space, rough_block
from aloof.engine.index import CACHED_CELLS
from aloof.engine.jit import inlined
from aloof.engine.lanes import WIDTH, each, greater, load, plus, store
from aloof.model.arrays import Floats32

ROWS = 8
"""A CPU follows only a few rows through memory at a time."""


@inlined
def scan_together(space: Space, first: int, head: int, tail: int, out: Floats32) -> None:
    """For a slot a row, from `first` on, in one pass over memory. Each row has room at its end for the point."""
    stride = space.rough.shape[1]
    for point in range(len(out)):
        for axis in range(len(space.rough)):
            out[point, stride + axis] = space.rough[axis, first + point]
    for start in range(head, tail, WIDTH):
        for point in range(len(out)):
            store(out[point], start, rough_block(space.norm, space.rough, start, stride, out[point][stride:]))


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
