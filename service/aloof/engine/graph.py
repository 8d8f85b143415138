"""The neighbour graph, kept up as points arrive and expire.

A member's list holds its nearest members in order, with some to spare, and is complete within its radius: nothing left
out is nearer than that. A new point joins the lists whose radius it is inside. Expired entries go when a list is next
used, and a list is searched afresh only when a score needs it and it is short. Lists are thus a cache: emptying them
changes no score, and they are never stored.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from aloof.engine.distances import GOWER, Space, distance, reach, roughen, surely_within, survey
from aloof.engine.jit import inlined, inner
from aloof.engine.scaling import UNCHANGED
from aloof.engine.search import Scratch, insert, mark_within, measure_marked, nearest
from aloof.engine.window import HEAD, TAIL
from aloof.model.arrays import Flags, Floats, Floats32, Ints, Slots

FLAT_GAP = 1e-3
"""Stands in for the distance to the nearest distinct point when all members are equal."""


class Graph(NamedTuple):
    k: int
    linked: bool
    """Whether members keep lists. If not, there is one list, for whichever slot was last looked at."""
    marks: Ints
    space: Space
    scratch: Scratch
    neighbours: Slots
    distances: Floats
    lengths: Slots
    radii: Floats
    gates: Floats32
    """The radii in the scan's terms."""
    oldest: Slots
    """The oldest of the first k entries. -1 for a list with fewer than k, or in a pile of copies."""
    k_distances: Floats
    """To the k-th neighbour or, in a pile of copies, to the nearest distinct point. So it is never 0."""
    changed: Flags
    """Set whenever a list changes. A formula that keeps notes clears it."""
    distinct: Slots
    """For the first of a pile of copies: its nearest distinct member or -1, and the slot that the search reached.
    Then, for any of the pile: a member that it outlasts, or -1."""
    scans: Floats32
    """Rough distances from the probe, and from the member being searched for."""
    reached: Ints
    """One number: how many members the probe's search left measured in the scratch, or -1 once those are stale."""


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
def _set_length(graph: Graph, slot: int, length: int) -> None:
    graph.lengths[slot], graph.k_distances[slot] = length, graph.distances[slot, graph.k - 1]
    graph.changed[slot] = True
    settled = length >= graph.k and graph.k_distances[slot] > 0.0
    graph.oldest[slot] = _oldest_of(graph.neighbours[slot][: graph.k]) if settled else -1


@inlined
def _set_radius(graph: Graph, slot: int, radius: float) -> None:
    graph.radii[slot] = radius
    graph.gates[slot] = reach(graph.space, slot, radius) if radius > 0.0 else -1.0


@inner
def search(graph: Graph, slot: int) -> None:
    """Make the slot's list afresh."""
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    row = row_of(graph, slot)
    slots, distances = graph.neighbours[row], graph.distances[row]
    rough = graph.scans[0 if slot == tail else 1][: tail - head]
    gates = graph.gates[head : tail if graph.linked and slot == tail else head]
    length, measured = nearest(graph.space, graph.scratch, slot, head, rough, gates, (slots, distances))
    graph.reached[0] = measured if slot == tail else -1
    if graph.linked:
        _set_length(graph, slot, length)
        _set_radius(graph, slot, distances[-1] if length == len(slots) else np.inf)


@inlined
def _drop_expired(slots: Slots, distances: Floats, length: int, head: int) -> int:
    kept = np.uint64(0)
    for at in range(length):
        if slots[at] >= head:
            slots[kept], distances[kept] = slots[at], distances[at]
            kept += np.uint64(1)
    return np.int64(kept)  # type: ignore[return-value]


@inner
def gap_around(graph: Graph, first_copy: int) -> float:
    """The distance from a pile of copies to the nearest point that differs, or the metric's grain if that is less."""
    head, tail, grain = graph.marks[HEAD], graph.marks[TAIL], graph.space.own.grain
    if grain and graph.space.metric != GOWER:  # Only numbers can lie closer.
        return grain
    found, sought = graph.distinct[first_copy, 0], graph.distinct[first_copy, 1]
    if 0 <= found < head:
        found, sought = -1, head
    least = distance(graph.space, first_copy, found) if found >= 0 else np.inf
    for other in range(max(head, sought), tail):
        gap = distance(graph.space, first_copy, other)
        if 0.0 < gap <= least:  # Of equals, the latest stays longest.
            found, least = other, gap
    # A large pile's first copy expires all the time, so the next few are told too.
    for copy in range(first_copy, min(first_copy + 32, tail) if sought < tail else first_copy + 1):
        if distance(graph.space, first_copy, copy) == 0.0:
            graph.distinct[copy, 0], graph.distinct[copy, 1] = found, tail
    return min(max(least, 1e-150), grain or np.inf) if found >= 0 else grain or FLAT_GAP


@inlined
def settle(graph: Graph, slot: int) -> None:
    """See that the first k entries of a member's list are its k nearest, and that its k-distance is right."""
    head = graph.marks[HEAD]
    if graph.oldest[slot] < head:
        length = _drop_expired(graph.neighbours[slot], graph.distances[slot], graph.lengths[slot], head)
        if length < graph.k and graph.radii[slot] < np.inf:
            search(graph, slot)
        else:
            _set_length(graph, slot, length)
        if graph.k_distances[slot] == 0.0 and graph.lengths[slot] >= graph.k:
            graph.k_distances[slot] = gap_around(graph, min(slot, graph.neighbours[slot, 0]))


@inlined
def settle_neighbours(graph: Graph, slot: int) -> None:
    """Settle the first k entries of a list."""
    head, oldest, neighbours = graph.marks[HEAD], graph.oldest, graph.neighbours[slot]
    for start in range(0, graph.k, 32):
        unsettled = 0
        for rank in range(min(32, graph.k - start)):  # Few are, so find them with no branch to mispredict.
            unsettled |= (oldest[np.uint64(neighbours[np.uint64(start + rank)])] < head) << rank
        while unsettled:
            settle(graph, neighbours[start + trailing_zeros(unsettled)])
            unsettled &= unsettled - 1


@inner
def settle_all(graph: Graph) -> None:
    """Of a member in a pile of copies, this only makes sure that the first k distances are 0."""
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    for slot in range(head, tail):
        if graph.oldest[slot] < head and graph.distinct[slot, 2] < head:
            settle(graph, slot)
            other, wanted = tail, graph.k if kth_distance(graph, slot) == 0.0 else 0
            while wanted and other > head:  # Its list has the first copies. The pile lasts as long as the latest k.
                other -= 1
                wanted -= other != slot and distance(graph.space, slot, other) == 0.0
                graph.distinct[slot, 2] = other


@inner
def measure_reached(graph: Graph, slot: int) -> int:
    """Leave in the scratch, with their distances, at least those members whose radius the slot is inside."""
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    if slot == tail and graph.reached[0] >= 0:
        return int(graph.reached[0])
    rough = graph.scans[0 if slot == tail else 1][: tail - head]
    if slot < tail:
        survey(graph.space, slot, head, rough)
    mark_within(graph.scratch.mask, rough, np.float32(-1.0), graph.gates[head:tail])
    measured = measure_marked(graph.space, graph.scratch, slot, head, tail - head)
    graph.reached[0] = measured if slot == tail else -1
    return measured


@inner
def count_within(graph: Graph, slot: int, radius: float) -> int:
    """The other members no further than this from the slot that was last searched for."""
    head, tail, mask = graph.marks[HEAD], graph.marks[TAIL], graph.scratch.mask
    rough, found = graph.scans[0 if slot == tail else 1][: tail - head], 0
    inside, outside = surely_within(graph.space, slot, radius), reach(graph.space, slot, radius)
    for at in range(len(rough)):
        found += rough[at] < inside
        mask[at] = (rough[at] >= inside) & (rough[at] <= outside)
    for at in range(measure_marked(graph.space, graph.scratch, slot, head, len(rough))):
        found += graph.scratch.picked[at] != slot and graph.scratch.gaps[at] <= radius
    graph.reached[0] = -1
    return found


@inner
def link_probe(graph: Graph) -> None:
    """Enter the probe in the lists that it belongs to. Call this after scoring, which may widen a radius."""
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    for at in range(measure_reached(graph, tail)):
        slot, gap = graph.scratch.picked[at], graph.scratch.gaps[at]
        if gap < graph.radii[slot]:
            slots, distances, length = graph.neighbours[slot], graph.distances[slot], int(graph.lengths[slot])
            if length == len(slots) and _oldest_of(slots) < head:
                length = _drop_expired(slots, distances, length, head)
            _set_length(graph, slot, insert(slots, distances, length, tail, gap))
            if length == len(slots):
                _set_radius(graph, slot, distances[-1])


@inner
def remeasure(graph: Graph, shrink: float) -> None:
    """Follow a new origin and new weights, under which no distance is below `shrink` times what it was.

    Lists then hold within a radius that much smaller, which saves searching them all again. It may be UNCHANGED.
    """
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    for slot in range(head, tail):
        roughen(graph.space, slot)
        if shrink != UNCHANGED:
            graph.distinct[slot, 0], graph.distinct[slot, 1], graph.distinct[slot, 2] = -1, 0, -1
        if graph.linked and shrink == UNCHANGED:
            _set_radius(graph, slot, graph.radii[slot])
        elif graph.linked:
            slots, distances = graph.neighbours[slot], graph.distances[slot]
            radius = graph.radii[slot] * shrink * (1 - 1e-9) if shrink > 0.0 else 0.0
            length = 0
            for neighbour in slots[: graph.lengths[slot]]:
                gap = distance(graph.space, slot, neighbour) if neighbour >= head else np.inf
                if gap < radius:
                    length = insert(slots, distances, length, neighbour, gap)
            _set_length(graph, slot, length)
            _set_radius(graph, slot, radius)
