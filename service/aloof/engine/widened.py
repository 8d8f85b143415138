"""The members whose gates a search has widened, which searches that were made ahead know nothing of."""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.lanes import WIDTH, aligned
from aloof.model.arrays import Floats32, Ints, Slots


class Widened(NamedTuple):
    noted: Ints
    """One number. Above the number of places, it says that what was searched ahead is of no use."""
    slots: Slots
    leaves: Floats32
    """As those of the index."""

    @classmethod
    def sized(cls, places: int, axes: int) -> "Widened":
        places = places // WIDTH * WIDTH
        leaves = aligned(places * (axes + 1))
        leaves.fill(0.0)
        return cls(np.array([places + 1]), np.empty(places, np.int32), leaves)


@inlined
def is_complete(widened: Widened) -> bool:
    return bool(widened.noted[0] <= len(widened.slots))


@inlined
def give_up(widened: Widened) -> None:
    widened.noted[0] = len(widened.slots) + 1


@inlined
def note(widened: Widened, slot: int, query: Floats32, gate: np.float32) -> None:
    place = widened.noted[0]
    widened.noted[0] += 1
    if is_complete(widened):
        cells = widened.leaves[place // WIDTH * WIDTH * len(query) + place :]
        for axis in range(len(query)):
            cells[axis * WIDTH] = query[axis]
        widened.slots[place], cells[len(query) * WIDTH] = slot, gate
