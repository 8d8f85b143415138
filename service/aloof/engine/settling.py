"""Mends the lists that a score reads, where expiry has left them behind."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from aloof.engine.distances import GOWER, distance, reach
from aloof.engine.graph import BLOCK, Graph, kth_distance, search, set_length
from aloof.engine.jit import inlined, inner
from aloof.engine.lanes import WIDTH, at_most, each
from aloof.engine.lists import drop_expired, prefetch_row
from aloof.engine.search import aim
from aloof.engine.sieve import rough_from
from aloof.engine.window import HEAD, TAIL

FLAT_GAP = 1e-3
"""Stands in for the distance to the nearest distinct point when all members are equal."""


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
    since = max(head, sought)
    field = aim(graph.space, graph.scratch, first_copy, (since, since, tail), graph.gates[:0], 0)
    for start in range(since, tail, WIDTH):
        rough, limit = rough_from(graph.space, graph.scratch, field, start), reach(graph.space, first_copy, least)
        doubtful = at_most(rough, each(limit)) & (1 << min(tail - start, WIDTH)) - 1
        while doubtful:
            other, doubtful = start + trailing_zeros(doubtful), doubtful & doubtful - 1
            gap = distance(graph.space, first_copy, other)
            if 0.0 < gap <= least:  # Of equals, the latest stays longest.
                found, least = other, gap
    # A large pile's first copy expires all the time, so the next few are told too.
    for copy in range(first_copy, min(first_copy + 32, tail) if sought < tail else first_copy + 1):
        if distance(graph.space, first_copy, copy) == 0.0:
            graph.distinct[copy, 0], graph.distinct[copy, 1] = found, tail
    return min(max(least, 1e-150), grain or np.inf) if found >= 0 else grain or FLAT_GAP


@inner
def _mend(graph: Graph, slot: int) -> None:
    length = drop_expired(graph.neighbours[slot], graph.distances[slot], graph.standing[slot].length, graph.marks[HEAD])
    if length < graph.k and graph.radii[slot] < np.inf:
        search(graph, slot)
    else:
        set_length(graph, slot, length)
    if graph.standing[slot].k_distance == 0.0 and graph.standing[slot].length >= graph.k:
        graph.standing[slot].k_distance = gap_around(graph, min(slot, graph.neighbours[slot, 0]))


@inlined
def settle(graph: Graph, slot: int) -> None:
    """See that the first k entries of a member's list are its k nearest, and that its k-distance is right."""
    if graph.standing[slot].oldest < graph.marks[HEAD]:
        _mend(graph, slot)


@inlined
def _note_unsettled(graph: Graph, slot: int, noted: int) -> int:
    """Few are, so they are found with no branch to mispredict."""
    head, standing, neighbours, unsettled = graph.marks[HEAD], graph.standing, graph.neighbours[slot], graph.unsettled
    for rank in range(graph.k):
        unsettled[np.uint64(noted)] = neighbour = neighbours[rank]
        noted += standing[np.uint32(neighbour)].oldest < head
    return noted


@inner
def _settle_noted(graph: Graph, noted: int) -> None:
    head, standing, unsettled, distinct = graph.marks[HEAD], graph.standing, graph.unsettled, np.uint64(0)
    for at in range(noted):
        unsettled[distinct] = slot = unsettled[at]
        distinct += np.uint64(standing[np.uint32(slot)].oldest < head)
        standing[np.uint32(slot)].oldest = head  # So that it counts once.
        prefetch_row(graph.neighbours, graph.distances, slot)
    for at in range(distinct):
        _mend(graph, unsettled[at])


@inlined
def settle_neighbours(graph: Graph, slot: int) -> None:
    """Settle the first k entries of a list."""
    for neighbour in graph.neighbours[slot][: graph.k]:
        prefetch_row(graph.neighbours, graph.distances, neighbour)
    _settle_noted(graph, _note_unsettled(graph, slot, 0))


@inlined
def settle_two_steps(graph: Graph, slot: int) -> None:
    """Those, and the first k entries of their lists."""
    settle_neighbours(graph, slot)
    noted = 0
    for neighbour in graph.neighbours[slot][: graph.k]:
        if noted + graph.k > len(graph.unsettled):
            _settle_noted(graph, noted)
            noted = 0
        noted = _note_unsettled(graph, neighbour, noted)
    _settle_noted(graph, noted)


@inlined
def _due(graph: Graph, slot: int) -> int:
    return int(max(graph.standing[slot].oldest, graph.distinct[slot, 2]))


@inner
def settle_all(graph: Graph) -> None:
    """Of a member in a pile of copies, this only makes sure that the first k distances are 0."""
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    for block in range(head // BLOCK, tail // BLOCK + 1):
        if graph.dues[block] >= head:
            continue
        soonest = tail if (block + 1) * BLOCK <= tail else -1  # The probe is yet to come.
        for slot in range(max(head, block * BLOCK), min(tail, (block + 1) * BLOCK)):
            if _due(graph, slot) < head:
                settle(graph, slot)
                other, wanted = tail, graph.k if kth_distance(graph, slot) == 0.0 else 0
                while wanted and other > head:  # Its list has the first copies. The pile lasts as long as the latest k.
                    other -= 1
                    wanted -= other != slot and distance(graph.space, slot, other) == 0.0
                    graph.distinct[slot, 2] = other
            soonest = min(soonest, _due(graph, slot))
        graph.dues[block] = soonest
