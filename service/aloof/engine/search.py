"""The exact nearest members of a slot. At equal distances the earlier point is the nearer."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from aloof.engine.distances import Space, call, distance, own_distances, plain_distance, reach
from aloof.engine.index import Index
from aloof.engine.jit import inlined
from aloof.engine.lanes import WIDTH, at_most, count_bits, each, load, store
from aloof.engine.order import copy_into, select
from aloof.engine.sieve import PILE, Field, Scratch, rough_from, sift
from aloof.model.arrays import Floats, Floats32, Slots


@inlined
def aim(space: Space, scratch: Scratch, slot: int, span: tuple[int, int, int], gates: Floats32, taken: int) -> Field:
    """Get ready to search from a slot. The span is the head, the first slot outside the index, and the tail."""
    head, plain, tail = span
    if space.own.scan:
        call(space.own.scan, (space, slot, head, scratch.scan[head:tail]))
        return Field(head, plain, tail, gates, scratch.scan, tail + WIDTH, taken)
    for axis in range(len(scratch.query)):
        scratch.query[axis] = space.rough[axis, slot]
    return Field(head, plain, tail, gates, scratch.scan, 0, taken)


@inlined
def measure(space: Space, slot: int, picked: Slots, gaps: Floats) -> None:
    if space.own.exact:
        own_distances(space, slot, picked, gaps)
    else:
        for at in range(len(picked)):  # A loop of its own, with no branch to mispredict, lets the loads overlap.
            gaps[at] = plain_distance(space, slot, picked[at])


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
def _copies(space: Space, scratch: Scratch, field: Field, slot: int, slots: Slots, distances: Floats) -> bool:
    """Fill the list with the earliest exact copies, if there are enough. It keeps a pile cheap."""
    held = 0
    for start in range(field.head, field.tail, WIDTH):
        bits = at_most(rough_from(space, scratch, field, start), each(0.0))
        while bits:
            other, bits = start + trailing_zeros(bits), bits & bits - 1
            if other != slot and other < field.tail and distance(space, slot, other) == 0.0:
                slots[held], distances[held] = other, 0.0
                held += 1
                if held == len(slots):
                    return True
    return False


@inlined
def _nearly_sort(scratch: Scratch, gaps: Floats, count: int) -> None:
    """Put the measured members in `order` by counting, which has no branch to mispredict, as inserting each has."""
    keys, bits, low = scratch.lanes, scratch.lanes.view(np.int32), np.int32(len(scratch.lanes) - 1)
    store(keys, (count - 1) // WIDTH * WIDTH, each(np.inf))
    for at in range(count):
        # No key is denormal, since a library may have told the CPU to take those for 0.
        bits[at] = np.float32(min(max(gaps[at], 1e-30), 1e38)).view(np.int32) & ~low | at  # So that no two are equal.
    for at in range(count):
        rank = -1
        for start in range(0, count, WIDTH):
            rank += count_bits(at_most(load(keys, start), each(keys[at])))
        scratch.order[np.uint64(rank)] = at


@inlined
def _last_wanted(scratch: Scratch, others: Slots, gaps: Floats, wanted: int) -> tuple[float, float]:
    """The distance and the slot of the last of so many nearest. Inserting a pile's copies one by one is slow."""
    keys = copy_into(scratch.rough.view(np.float64)[: len(others)], gaps)
    farthest, equals = select(keys, wanted - 1), 0
    for at in range(len(others)):
        keys[equals] = others[at]
        equals, wanted = equals + (gaps[at] == farthest), wanted - (gaps[at] < farthest)
    return farthest, select(keys[:equals], wanted - 1)


@inlined
def nearest(
    space: Space, index: Index, scratch: Scratch, field: Field, slot: int, slots: Slots, distances: Floats
) -> tuple[int, int]:
    """Fill a list, which may have no places, with the nearest other members.

    Returns the list's length, and how many members are left measured in the scratch. Those include all that are within
    their gates; -1 says that the scratch holds nothing of use.
    """
    wanted, limit = (len(slots) + (slot < field.tail), np.float32(np.inf)) if len(slots) else (0, np.float32(-1))
    others, gaps = scratch.picked[field.taken :], scratch.gaps[field.taken :]
    while True:
        picked, limit = sift(space, index, scratch, field, wanted, limit)
        wanted = 0
        if picked == PILE:
            if _copies(space, scratch, field, slot, slots, distances):
                return len(slots), -1
            continue
        measure(space, slot, others[:picked], gaps)
        if not len(slots):
            return 0, picked
        held, is_sorted = 0, 0 < picked <= len(scratch.order)
        farthest, latest = np.inf, np.inf
        if is_sorted:
            _nearly_sort(scratch, gaps, picked)
        elif picked:
            farthest, latest = _last_wanted(scratch, others[:picked], gaps[:picked], len(slots) + 1)
        for turn in range(picked):
            at = np.uint64(scratch.order[turn] if is_sorted else turn)
            if others[at] != slot and (gaps[at] < farthest or (gaps[at] == farthest and others[at] <= latest)):
                held = insert(slots, distances, held, others[at], gaps[at])
        needed = reach(space, slot, distances[-1]) if held == len(slots) else np.float32(np.inf)
        if needed <= limit:
            return held, picked
        limit = needed  # A second round takes in what rounding, or a looser norm, kept out of the first.
