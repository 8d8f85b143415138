"""Searches for the points of a batch before their turn, on other cores.

The points wait in the slots beyond the probe, and scouts search the members as they stood then, while one thread
scores in order. A search leaves a list, and at least the members whose radius the point is inside. At the point's turn
`recall` makes up for what has happened since: members have expired, others have come, and some radii have widened.
Where it cannot, the point is searched for as usual.

Scouts take no locks. What changes under them is harmless: a gate narrows, an expired member leaves the tree, or a gate
widens, which is noted. The probe overwrites a waiting point only after its turn, when its search is of no more use.
Meanwhile no tree is built, and the scale does not change.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from aloof.engine.distances import call, plain_distance, reach, rough_block
from aloof.engine.graph import Graph, add_reached, search, set_list
from aloof.engine.jit import formula, inlined, inner
from aloof.engine.lanes import WIDTH, at_most, each, greater, load, peek, prefetch, take
from aloof.engine.lists import drop_expired, prefetch_row, rows
from aloof.engine.pins import pinned_at
from aloof.engine.scans import scan_together
from aloof.engine.search import insert
from aloof.engine.widened import is_complete
from aloof.engine.window import HEAD, TAIL
from aloof.model.arrays import Floats, Ints, Slots

PIECE = 16
"""The points that a thread takes at a time."""
PLACE_BITS = 12
PENDING, ABSENT = -1, -2

# The places in `Foresight.marks`.
UNTIL = 0  # The tail, when the points were lined up.
SCOUT, FORESEE = 1, 2  # The addresses of the scoring thread's own scout, and of that kernel.
WASTE = 3  # The searches that saved nothing.
UNAIDED = 4  # Those that the scoring thread made itself.
TAKEN, POOLED = 16, 17  # All threads add to these, so they lie apart from the rest.


class Foresight(NamedTuple):
    marks: Ints
    order: Ints
    """The low PLACE_BITS of each are a point's place among the rest."""
    starts: Ints
    stops: Ints
    """By point, of its members in `reached`. A stop may be ABSENT, and is PENDING until the search has left all."""
    neighbours: Slots
    distances: Floats
    reached: Slots
    gaps: Floats

    @classmethod
    def sized(cls, points: int, length: int, is_linked: bool) -> "Foresight":
        pool = 3 * (points + PIECE) * length * is_linked
        lists = rows(points, length, np.int32), rows(points, length, np.float64)
        marks, (order, starts, stops) = np.zeros(POOLED + 14, np.int64), np.empty((3, points), np.int64)
        return cls(marks, order, starts, stops, *lists, np.empty(pool, np.int32), np.empty(pool))


@inlined
def _keep(scout: Graph, ahead: Foresight, point: int) -> int:
    """Returns its stop."""
    picked, gaps, inside = scout.scratch.picked, scout.scratch.gaps, scout.reached[0] if len(scout.gates) else 0
    ahead.starts[point] = start = take(ahead.marks, POOLED, inside) if inside > 0 else 0
    if scout.reached[0] < 0 or start + inside > len(ahead.reached):
        return ABSENT
    for at in range(inside):
        ahead.reached[np.uint64(start + at)], ahead.gaps[np.uint64(start + at)] = picked[at], gaps[at]
    for rank in range(ahead.neighbours.shape[1]):
        ahead.neighbours[point, rank], ahead.distances[point, rank] = (
            scout.neighbours[0, rank],
            scout.distances[0, rank],
        )
    return int(start + inside)


@formula
def foresee(scout: Graph, ahead: Foresight, pieces: int) -> float:
    """Search up to so many pieces, and count them. The scout is not linked, and has one list of its own."""
    head, tail = scout.marks[HEAD], scout.marks[TAIL]
    for done in range(pieces):
        first = take(ahead.marks, TAKEN, PIECE)
        if first >= len(ahead.order):
            return float(done)
        piece = ahead.order[first : first + PIECE]
        if len(scout.scans):  # With no tree, the points are in order of arrival.
            scan_together(scout.space, tail + 1 + first, tail + 1 + first + len(piece), head, tail, scout.scans)
        for key in piece:
            point = key & (1 << PLACE_BITS) - 1
            if ahead.stops[point] == PENDING:
                search(scout, tail + 1 + point)
                take(ahead.stops, point, _keep(scout, ahead, point) - PENDING)
    return float(pieces)


@inlined
def _add_newcomers(graph: Graph, since: int, slots: Slots, distances: Floats, held: int, radius: float) -> int:
    """The latest first, which narrows the list soonest when the data drifts. Returns the list's length."""
    tail, space, scratch, found = graph.marks[TAIL], graph.space, graph.scratch, graph.reached[0]
    limit = each(reach(space, tail, radius))
    for start in range(since + (tail - since - 1) // WIDTH * WIDTH, since - 1, -WIDTH):
        rough = rough_block(space.norm, space.rough, start, space.rough.shape[1], scratch.query)
        bits = at_most(rough, greater(load(graph.gates, start), limit) if graph.linked else limit)
        bits &= (1 << min(tail - start, WIDTH)) - 1
        while bits:
            other, bits = start + trailing_zeros(bits), bits & bits - 1
            gap = plain_distance(space, tail, other)
            scratch.picked[found], scratch.gaps[found], found = other, gap, found + 1
            if gap < radius:
                held = insert(slots, distances, held, other, gap)
                if held == len(slots):
                    limit = each(reach(space, tail, distances[-1]))
    graph.reached[0] = found
    return held


@inlined
def _add_widened(graph: Graph) -> None:
    widened, query = graph.widened, graph.scratch.query
    for start in range(0, widened.noted[0], WIDTH):
        cell = start * (len(query) + 1)
        rough = rough_block(graph.space.norm, widened.leaves, cell, WIDTH, query)
        bits = at_most(rough, load(widened.leaves, cell + len(query) * WIDTH))
        bits &= (1 << min(widened.noted[0] - start, WIDTH)) - 1
        while bits:
            slot, bits = widened.slots[start + trailing_zeros(bits)], bits & bits - 1
            if slot >= graph.marks[HEAD]:
                graph.reached[0] = add_reached(graph, slot, graph.reached[0])


@inner
def recall(graph: Graph, ahead: Foresight, point: int) -> bool:
    """Leave all as a search from the probe would, which is that point. False if it has to be searched for."""
    while is_complete(graph.widened) and peek(ahead.stops, point) == PENDING:
        if not call(ahead.marks[FORESEE], (pinned_at(ahead.marks[SCOUT], graph), ahead, np.int64(1))):
            return False  # A helper is on it, but may have lost its core.
        ahead.marks[UNAIDED] += PIECE
    ahead.marks[WASTE] += 1
    if not is_complete(graph.widened):
        take(ahead.marks, TAKEN, len(ahead.order))
        return False
    if ahead.stops[point] == ABSENT:
        return False
    head, tail, scratch, found = graph.marks[HEAD], graph.marks[TAIL], graph.scratch, np.uint64(0)
    if point + 1 < len(ahead.order) and peek(ahead.stops, point + 1) >= 0:
        prefetch_row(ahead.neighbours, ahead.distances, point + 1)
        for at in range(ahead.starts[point + 1], ahead.stops[point + 1], 8):
            prefetch(ahead.reached, at)
            prefetch(ahead.gaps, at)
    for at in range(np.uint64(ahead.starts[point]), np.uint64(ahead.stops[point])):
        scratch.picked[found], scratch.gaps[found] = ahead.reached[at], ahead.gaps[at]
        found += np.uint64(ahead.reached[at] >= head)
    graph.reached[0] = found
    for axis in range(len(scratch.query)):
        scratch.query[axis] = graph.space.rough[axis, tail]
    slots, distances = ahead.neighbours[point], ahead.distances[point]
    radius = distances[-1]
    held = drop_expired(slots, distances, len(slots), head)
    held = _add_newcomers(graph, max(head, ahead.marks[UNTIL]), slots, distances, held, radius)
    if held < graph.k:
        return False
    # With more newcomers than this, as when the data drifts, a search would have been as quick.
    ahead.marks[WASTE] -= graph.reached[0] - np.int64(found) <= 2 * len(slots)
    _add_widened(graph)
    if graph.linked:  # Scoring and linking read these lists next. A shared CPU cache may not have kept them.
        for slot in scratch.picked[:found]:
            prefetch_row(graph.neighbours, graph.distances, slot)
            prefetch(graph.radii, slot)
            prefetch(graph.gates, slot)
    row = tail if graph.linked else 0
    for rank in range(graph.neighbours.shape[1]):
        graph.neighbours[row, rank], graph.distances[row, rank] = slots[rank], distances[rank]
    if graph.linked:
        set_list(graph, tail, held, min(radius, distances[-1]))
    return True
