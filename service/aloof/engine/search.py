"""The exact nearest members of a slot. At equal distances the earlier point is the nearer."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from aloof.engine.distances import Space, distance, own_distances, plain_distance, reach, survey
from aloof.engine.jit import inlined, inner
from aloof.engine.order import select
from aloof.model.arrays import Flags, Floats, Floats32, Slots


class Scratch(NamedTuple):
    lanes: Floats32
    mask: Flags
    words: NDArray[np.uint64]
    """The mask again, eight members at a time."""
    picked: Slots
    gaps: Floats

    @classmethod
    def sized(cls, capacity: int, wanted: int) -> "Scratch":
        words = np.zeros(capacity // 8 + 8, np.uint64)
        lanes = np.empty(max(128, 4 * wanted), np.float32)
        return cls(lanes, words.view(np.uint8), words, np.empty(capacity, np.int32), np.empty(capacity))


@inner
def _fold_into_lanes(rough: Floats32, lanes: Floats32) -> None:
    for lane in range(len(lanes)):
        lanes[lane] = np.inf
    # Floats that are not negative sort as their bits do, and minima of integers vectorise five times better.
    bits, least = rough.view(np.int32), lanes.view(np.int32)
    for start in range(0, len(bits), len(least)):
        run = bits[start : start + len(least)]
        for lane in range(len(run)):
            least[lane] = min(least[lane], run[lane])


@inner
def measure_marked(space: Space, scratch: Scratch, slot: int, head: int, members: int) -> int:
    """Put the masked members in `picked` and their exact distances from the slot in `gaps`, and count them."""
    mask, words, picked, found = scratch.mask, scratch.words, scratch.picked, np.uint64(0)
    for at in range(members, members + 32):
        mask[at] = 0
    for group in range((members + 31) // 32):
        first = np.uint64(4 * group)
        # Bit 8 b + w stands for byte b of word w.
        bits = words[first] | words[first + np.uint64(1)] << np.uint64(1)
        bits |= words[first + np.uint64(2)] << np.uint64(2) | words[first + np.uint64(3)] << np.uint64(3)
        while bits:
            bit = np.int64(trailing_zeros(bits))
            picked[found] = head + 32 * group + 8 * (bit & 7) + (bit >> 3)
            found += np.uint64(1)
            bits &= bits - np.uint64(1)
    if space.own.exact:
        own_distances(space, slot, picked[:found], scratch.gaps)
    else:
        for at in range(found):  # A loop of its own, with no branch to mispredict, lets the loads overlap.
            scratch.gaps[at] = plain_distance(space, slot, picked[at])
    return np.int64(found)  # type: ignore[return-value]


@inlined
def insert(slots: Slots, distances: Floats, held: int, slot: int, gap: float) -> int:
    """Put a member in its place in a sorted list, if it has one there, and return the list's new length."""
    if held == len(slots):
        if gap > distances[-1] or (gap == distances[-1] and slot > slots[-1]):
            return held
        held -= 1
    at, one = np.uint64(held), np.uint64(1)
    while at and distances[at - one] > gap:
        slots[at], distances[at] = slots[at - one], distances[at - one]
        at -= one
    while at and distances[at - one] == gap and slots[at - one] > slot:
        slots[at], distances[at] = slots[at - one], gap
        at -= one
    slots[at], distances[at] = slot, gap
    return held + 1


@inlined
def _copies(space: Space, slot: int, head: int, rough: Floats32, slots: Slots, distances: Floats) -> bool:
    """Fill the list with the earliest exact copies, if there are enough. It keeps a pile cheap."""
    held = 0
    for at in range(len(rough)):
        if rough[at] == 0.0 and distance(space, slot, head + at) == 0.0:
            slots[held], distances[held] = head + at, 0.0
            held += 1
            if held == len(slots):
                return True
    return False


@inlined
def mark_within(mask: Flags, rough: Floats32, limit: np.float32, gates: Floats32) -> None:
    """Mask the members within the limit or, if there are gates, within their own."""
    if len(gates):
        for at in range(len(rough)):
            mask[at] = (rough[at] <= limit) | (rough[at] <= gates[at])
    else:
        for at in range(len(rough)):
            mask[at] = rough[at] <= limit


@inner
def nearest(
    space: Space, scratch: Scratch, slot: int, head: int, rough: Floats32, gates: Floats32, found: tuple[Slots, Floats]
) -> tuple[int, int]:
    """Fill a list with the nearest other members. `rough` has one place a member.

    Returns the list's length, and how many members are left measured in the scratch. Those include all that are within
    their gates; -1 says that the scratch holds nothing of use.
    """
    slots, distances = found
    survey(space, slot, head, rough)
    if slot - head < len(rough):
        rough[slot - head] = np.inf
    # Each lane's minimum is a different member, so the n-th least of them bounds the n-th nearest, with no heap.
    _fold_into_lanes(rough, scratch.lanes)
    limit = np.float32(select(scratch.lanes, len(slots) - 1) * 1.001)
    if limit == 0.0 and _copies(space, slot, head, rough, slots, distances):
        return len(slots), -1
    while True:
        mark_within(scratch.mask, rough, limit, gates)
        held, measured = 0, measure_marked(space, scratch, slot, head, len(rough))
        for at in range(measured):
            if scratch.picked[at] != slot:
                held = insert(slots, distances, held, scratch.picked[at], scratch.gaps[at])
        needed = reach(space, slot, distances[-1]) if held == len(slots) else np.float32(np.inf)
        if needed <= limit:
            return held, measured
        limit = needed  # A second round takes in what rounding, or a looser norm, kept out of the first.
