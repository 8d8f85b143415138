"""The neighbour graph, kept up as points arrive and expire.

A member's list holds its nearest members in order, with some to spare, and is complete within its radius: nothing left
out is nearer than that. A new point joins the lists whose radius it is inside. Expired entries go when a list is next
used, and a list is searched afresh only when a score needs it and it is short. Lists are thus a cache: emptying them
changes no score, and they are never stored.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from aloof.engine.distances import FARTHEST, Space, call, distance, reach, roughen, surely_within
from aloof.engine.index import Index, discard, first_plain, upkeep, widen
from aloof.engine.jit import formula, inlined, inner
from aloof.engine.lanes import WIDTH, at_most, count_bits, each, prefetch
from aloof.engine.lists import drop_expired, insert_latest, prefetch_row
from aloof.engine.scaling import UNCHANGED
from aloof.engine.scans import scan_alone
from aloof.engine.search import aim, insert, measure, nearest
from aloof.engine.sieve import Field, Scratch, rough_from
from aloof.engine.widened import Widened, give_up, note
from aloof.engine.window import HEAD, TAIL
from aloof.model.arrays import Flags, Floats, Floats32, Ints, Records, Slots

BLOCK = 32

STANDING = np.dtype(
    [
        ("k_distance", np.float64),  # In a pile of copies, that of the nearest distinct point. So it is never 0.
        ("oldest", np.int32),  # At most the oldest of the first k entries. -1 if there are fewer, or in a pile.
        ("length", np.int32),
    ]
)
"""Of a list. They lie together, since a large window spends its time on waiting for memory."""


class Graph(NamedTuple):
    k: int
    linked: bool
    """Whether members keep lists. If not, there is one list, for whichever slot was last looked at."""
    marks: Ints
    space: Space
    scratch: Scratch
    neighbours: Slots
    distances: Floats
    standing: Records
    """See STANDING."""
    radii: Floats
    gates: Floats32
    """The radii in the scan's terms. Empty if there are none."""
    dues: Slots
    """For each BLOCK of slots, a member until whose expiry none of their lists needs mending."""
    changed: Flags
    """For a formula that keeps notes, and clears it: set whenever a list changes."""
    distinct: Slots
    """For the first of a pile of copies: its nearest distinct member or -1, and the slot that the search reached.
    Then, for any of the pile: a member that it outlasts, or -1."""
    unsettled: Slots
    """Scratch."""
    tree: Index
    widened: Widened
    scans: Floats32
    """If it has rows, `scan_together` has left in them the rough distances from the slot that is searched for."""
    reached: Ints
    """One number: how many members the probe's search left measured in the scratch, or -1 once those are stale."""
    look_around: int = 0
    """The address of that kernel."""


@inlined
def row_of(graph: Graph, slot: int) -> int:
    return slot if graph.linked else 0


@inlined
def kth_distance(graph: Graph, slot: int) -> float:
    return float(graph.distances[row_of(graph, slot), graph.k - 1])


@inlined
def shared_among_copies(graph: Graph, slot: int, strangeness: float, usual: float) -> float:
    """Where copies count as density, a point and its copies share what exceeds the usual. So novelty wears off."""
    if not graph.space.own.grain or strangeness <= usual:
        return strangeness
    sharers = 1
    for gap in graph.distances[row_of(graph, slot)][: graph.k]:
        sharers += gap == 0.0
    return usual + (strangeness - usual) / sharers


@inlined
def _oldest_of(slots: Slots) -> int:
    oldest = np.int32(2**31 - 1)
    for at in range(len(slots)):
        oldest = min(oldest, slots[at])
    return int(oldest)


@inlined
def _mark_changed(graph: Graph, slot: int) -> None:
    if len(graph.changed):
        graph.changed[slot] = True


@inlined
def _set_oldest(graph: Graph, slot: int, oldest: int) -> None:
    graph.standing[slot].oldest, block = oldest, np.uint64(slot) // np.uint64(BLOCK)
    if oldest < graph.dues[block]:
        graph.dues[block] = oldest


@inlined
def set_length(graph: Graph, slot: int, length: int) -> None:
    standing = graph.standing[slot]
    standing.length, standing.k_distance = length, graph.distances[slot, graph.k - 1]
    _mark_changed(graph, slot)
    settled = length >= graph.k and standing.k_distance > 0.0
    _set_oldest(graph, slot, _oldest_of(graph.neighbours[slot][: graph.k]) if settled else -1)


@inlined
def _set_radius(graph: Graph, slot: int, radius: float) -> None:
    graph.radii[slot] = radius
    graph.gates[slot] = reach(graph.space, slot, radius) if radius > 0.0 else -1.0


@inlined
def set_list(graph: Graph, slot: int, length: int, radius: float) -> None:
    set_length(graph, slot, length)
    _set_radius(graph, slot, radius)


@inlined
def add_reached(graph: Graph, slot: int, reached: int) -> int:
    """A search widens a radius, which may then take in the probe."""
    for other in graph.scratch.picked[:reached]:
        if other == slot:
            return reached
    graph.scratch.picked[reached], graph.scratch.gaps[reached] = slot, distance(graph.space, graph.marks[TAIL], slot)
    return reached + 1


@formula
def look_around(graph: Graph, slot: int, for_list: int) -> float:
    """Make the slot's list afresh, or else only measure the members whose gates it is inside. Returns their number.

    It is called by its address, or every kernel that may need it would compile it all again.
    """
    head, tail, space, scratch = graph.marks[HEAD], graph.marks[TAIL], graph.space, graph.scratch
    gates, row = graph.gates, row_of(graph, slot)
    taken = max(graph.reached[0], 0) if for_list and slot < tail and graph.linked else 0
    if slot <= tail:  # For the points that wait beyond the probe, it has been seen to.
        upkeep(graph.tree, space.rough, gates, head, tail, scratch.gaps[taken:])
    plain = first_plain(graph.tree, head)
    field = aim(
        space, scratch, slot, (head, plain, tail), gates[: 0 if for_list and slot < tail else len(gates)], taken
    )
    if len(graph.scans):
        field = Field(head, plain, tail, field.gates, graph.scans[slot % len(graph.scans)], tail + WIDTH, taken)
    elif plain == head and scan_alone(space, scratch.query, head, tail, scratch.scan):
        field = Field(head, plain, tail, field.gates, scratch.scan, tail + WIDTH, taken)
    slots, distances = graph.neighbours[row][: graph.neighbours.shape[1] * for_list], graph.distances[row]
    length, measured = nearest(space, graph.tree, scratch, field, slot, slots, distances[: len(slots)])
    graph.reached[0] = measured if slot >= tail else add_reached(graph, slot, taken) if taken else -1
    if for_list and graph.linked:
        distances[length:].fill(np.inf)
        set_list(graph, slot, length, distances[-1])
        if slot < tail:
            widen(graph.tree, len(scratch.query), slot, gates[slot])
            note(graph.widened, slot, scratch.query, gates[slot])
    return float(measured)


@inlined
def search(graph: Graph, slot: int) -> None:
    """Make the slot's list afresh."""
    call(graph.look_around, (graph, slot, np.int64(1)))


@inlined
def measure_reached(graph: Graph, slot: int) -> int:
    """Leave in the scratch, with their distances, at least those members whose radius the slot is inside."""
    if slot == graph.marks[TAIL] and graph.reached[0] >= 0:
        return int(graph.reached[0])
    return int(call(graph.look_around, (graph, slot, np.int64(0))))


@inner
def count_within(graph: Graph, slot: int, radius: float) -> int:
    """The other members no further than this from a slot."""
    head, tail, space, found = graph.marks[HEAD], graph.marks[TAIL], graph.space, 0
    field = aim(space, graph.scratch, slot, (head, head, tail), graph.gates[:0], 0)
    inside, outside = each(surely_within(space, slot, radius)), each(reach(space, slot, radius))
    for start in range(head, tail, WIDTH):
        rough, members = rough_from(space, graph.scratch, field, start), (1 << min(tail - start, WIDTH)) - 1
        doubtful = at_most(inside, rough)
        found += count_bits(members & ~doubtful)
        doubtful &= members & at_most(rough, outside)
        while doubtful:
            found += distance(space, slot, start + trailing_zeros(doubtful)) <= radius
            doubtful &= doubtful - 1
    return int(found - (slot < tail and distance(space, slot, slot) <= radius))


@inlined
def link_probe(graph: Graph) -> None:
    """Enter the probe in the lists that it belongs to. Call this after scoring, which may widen a radius."""
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    picked, gaps, entered = graph.scratch.picked, graph.scratch.gaps, np.uint64(0)
    for at in range(measure_reached(graph, tail)):
        slot, gap = picked[at], gaps[at]
        picked[entered], gaps[entered] = slot, gap
        entered += np.uint64(gap < graph.radii[np.uint64(slot)])
    graph.reached[0] = -1
    for slot in picked[:entered]:
        prefetch_row(graph.neighbours, graph.distances, slot)
        prefetch(graph.standing, slot)
    for at in range(entered):
        slot, gap = int(np.uint32(picked[at])), gaps[at]
        slots, distances, standing = graph.neighbours[slot], graph.distances[slot], graph.standing[slot]
        length = int(standing.length)
        if length == len(slots):
            length = drop_expired(slots, distances, length, head)
        if gap < distances[-1]:
            insert_latest(slots, distances, tail, gap)
        # `oldest` may now be too low, which costs a needless mending once in a while.
        standing.length, standing.k_distance = min(length + 1, len(slots)), distances[graph.k - 1]
        _mark_changed(graph, slot)
        if distances[graph.k - 1] == 0.0:
            _set_oldest(graph, slot, -1)
        if length == len(slots):
            _set_radius(graph, slot, distances[-1])


@inner
def remeasure(graph: Graph, shrink: float) -> None:
    """Follow a new origin and new weights, under which no distance is below `shrink` times what it was.

    Lists then hold within a radius that much smaller, which saves searching them all again. It may be UNCHANGED.
    """
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    discard(graph.tree, tail - head, len(graph.space.rough))
    give_up(graph.widened)
    for slot in range(head, tail):
        roughen(graph.space, slot)
        if shrink != UNCHANGED:
            graph.distinct[slot, 0], graph.distinct[slot, 1], graph.distinct[slot, 2] = -1, 0, -1
        if graph.linked and shrink == UNCHANGED:
            _set_radius(graph, slot, graph.radii[slot])
        elif graph.linked:
            slots, distances = graph.neighbours[slot], graph.distances[slot]
            radius = graph.radii[slot] * shrink * (1 - 1e-9) if shrink > 0.0 else 0.0
            radius = radius if radius == np.inf else min(radius, FARTHEST)  # What is clipped does not grow.
            held, length = drop_expired(slots, distances, graph.standing[slot].length, head), 0
            measure(graph.space, slot, slots[:held], distances)
            for at in range(held):
                if distances[at] < radius:
                    length = insert(slots, distances, length, slots[at], distances[at])
            distances[length:].fill(np.inf)
            set_list(graph, slot, length, radius)
