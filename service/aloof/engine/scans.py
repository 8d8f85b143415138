"""Ways to scan a window that is too large for the cache, where no index helps."""

from aloof.engine.distances import CHEBYSHEV, Space, rough_block
from aloof.engine.index import CACHED_CELLS
from aloof.engine.jit import inlined
from aloof.engine.lanes import WIDTH, each, greater, load, plus, prefetch, store
from aloof.model.arrays import Floats32

ROWS = 8
"""A CPU follows only a few rows through memory at a time."""
SHARED_ROWS = 32
"""A block of so many stays in the nearest cache."""


@inlined
def _add_rows(space: Space, query: Floats32, axis: int, rows: int, start: int, out: Floats32) -> None:
    stride = space.rough.shape[1]
    part = rough_block(space.norm, space.rough, axis * stride + start, stride, query[axis : axis + rows])
    total = load(out, start) if axis else each(0.0)
    store(out, start, greater(total, part) if space.norm == CHEBYSHEV else plus(total, part))


@inlined
def scan_together(space: Space, first: int, stop: int, head: int, tail: int, out: Floats32) -> None:
    """For these slots, in one pass over memory. Each gets the row `slot % len(out)`, whose last cells are scratch."""
    axes, stride = space.rough.shape
    for slot in range(first, stop):
        for axis in range(axes):
            out[slot % len(out), stride + axis] = space.rough[axis, slot]
    for axis in range(0, axes, SHARED_ROWS):
        for start in range(head, tail, WIDTH):
            row = first % len(out)
            for turn in range(stop - first):
                for coming in range(axis + 2 * turn, axis + 2 * turn + 2):
                    prefetch(space.rough, coming * stride + start + 2 * WIDTH)
                    prefetch(space.rough, coming * stride + start + 2 * WIDTH + WIDTH // 2)
                _add_rows(space, out[row][stride:], axis, SHARED_ROWS, start, out[row])
                row = row + 1 if row + 1 < len(out) else 0


@inlined
def scan_alone(space: Space, query: Floats32, head: int, tail: int, out: Floats32) -> bool:
    """For one point, a few axes in each pass. False, with nothing done, if block by block is as quick."""
    if len(query) <= 4 * ROWS or (tail - head) * len(query) <= CACHED_CELLS:
        return False
    for axis in range(0, len(query), ROWS):
        for start in range(head, tail, WIDTH):
            _add_rows(space, query, axis, ROWS, start, out)
    return True
