"""Order statistics in linear time, with no allocation."""

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.model.arrays import Floats, Floats32


@inlined
def _partition(values: Floats | Floats32, pivot: float, with_equal: bool) -> int:
    """Move what is below the pivot to the front, with no branch to mispredict, and count it."""
    below = np.uint64(0)
    for at in range(len(values)):
        value = values[at]
        values[at] = values[below]
        values[below] = value
        below += np.uint64((value < pivot) | (with_equal & (value == pivot)))
    return np.int64(below)  # type: ignore[return-value]


@inner
def select(values: Floats | Floats32, rank: int) -> float:
    """The value of that rank, from 0. Leaves no larger value before that place, and no smaller one after it."""
    start, stop, mixer = 0, len(values), 12345
    while stop - start > 1:
        mixer = (mixer * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = values[start + ((mixer * (stop - start)) >> 31)]
        split = start + _partition(values[start:stop], pivot, False)
        if rank < split:
            stop = split
        elif split > start:
            start = split
        else:  # The pivot is the least. Take all its copies at once, or repeats would cost quadratic time.
            start += _partition(values[start:stop], pivot, True)
            if rank < start:
                break
    return float(values[rank])


@inner
def quantile(values: Floats, share: float) -> float:
    """Interpolated as in NumPy. Reorders `values`."""
    place = share * (len(values) - 1)
    rank = int(place)
    below = select(values, rank)
    if rank == place:
        return below
    above = np.inf
    for value in values[rank + 1 :]:
        above = min(above, value)
    return below + (above - below) * (place - rank)


@inlined
def copy_into(copy: Floats, values: Floats) -> Floats:
    """Slice assignment would take seconds to compile."""
    for at in range(len(values)):
        copy[at] = values[at]
    return copy


@inlined
def least_of(distances: Floats) -> float:
    """Infinite if there are none. Floats that are not negative sort as their bits do, and integer minima vectorise."""
    bits, least = distances.view(np.int64), np.float64(np.inf).view(np.int64)
    for at in range(len(bits)):
        least = min(least, bits[at])
    return float(np.int64(least).view(np.float64))
