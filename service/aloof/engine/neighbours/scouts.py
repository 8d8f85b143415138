"""Decides which searches are made before they are needed, and shares them among the cores."""

from collections.abc import Callable
from functools import lru_cache, partial
from threading import get_ident

import numpy as np

from aloof.engine.foresight import FORESEE, PENDING, PIECE, PLACE_BITS, SCOUT, TAKEN, UNAIDED, WASTE, Foresight, foresee
from aloof.engine.graph import Graph
from aloof.engine.index import CACHED_CELLS, SEARCHES, SHARED, TREES, VISITS
from aloof.engine.jit import address_of, direct
from aloof.engine.lists import STEP, row_length, rows
from aloof.engine.pins import Pin
from aloof.engine.refill import plant, refill
from aloof.engine.sieve import Scratch
from aloof.engine.threads import CORES, cores, helped_by
from aloof.engine.widened import Widened
from aloof.engine.window import HEAD, TAIL

MOST_POINTS = 2**PLACE_BITS
LEAST_WORK = 2**21
"""In coordinates that plain scans would read. Less does not pay for setting out."""
LONGEST_REST = 32
"""Each time in a row that searches are mostly wasted, more points go without: up to so many times as many."""
NOTHING = Foresight.sized(0, STEP, False)
_TRIAL = 256
_MOST_ENTRIES = 2**17
_foresee = direct(foresee)


def _members(graph: Graph) -> int:
    return int(graph.marks.item(TAIL) - graph.marks.item(HEAD))


def _cells(graph: Graph) -> int:
    return _members(graph) * len(graph.space.rough)


def reordered(graph: Graph) -> int:
    """How many points at a time. Near ones share leaves in the cache, but the first waits longer for its search."""
    most = 256 if graph.linked else 1024  # With no lists to keep up, the scoring is too brief for its wait to matter.
    return min(_cells(graph) // 2**13, most) if _cells(graph) > CACHED_CELLS else 1


def list_length(k: int, is_linked: bool) -> int:
    """With some to spare for the members that expire before the point's turn."""
    return row_length(k) if is_linked else -(-(k + max(4, k // 8)) // STEP) * STEP


def _suits_scouts(graph: Graph) -> bool:
    """A metric's own kernels may keep state."""
    own = graph.space.own
    return not (own.exact or own.scan or own.embed) and _members(graph) > 2 * list_length(graph.k, graph.linked)


def _scout(graph: Graph) -> Graph:
    """The graph as it now stands."""
    axes, stride = graph.space.rough.shape
    together = PIECE if not graph.tree.marks[TREES] and _cells(graph) > CACHED_CELLS else 0
    tree = graph.tree._replace(marks=graph.tree.marks.copy())
    tree.marks[SHARED] = 1
    return graph._replace(
        marks=graph.marks.copy(),
        tree=tree,
        scans=np.empty((together, stride + axes), np.float32),
        reached=np.full(1, -1),
    )


def _with_own_list(scout: Graph, length: int) -> Graph:
    return scout._replace(linked=False, neighbours=rows(1, length, np.int32), distances=rows(1, length, np.float64))


@lru_cache(maxsize=4 * CORES)
def _scratch_of(_thread: int, capacity: int, axes: int, wanted: int) -> Scratch:
    return Scratch.sized(capacity, axes, wanted)


def _in_helper(work: Callable[..., object], scout: Graph, *shared: object) -> None:
    shape = len(scout.space.points), len(scout.space.rough), scout.neighbours.shape[1]
    work(scout._replace(scratch=_scratch_of(get_ident(), *shape)), *shared)


class Scouts:
    def __init__(self) -> None:
        self._resting = self._setbacks = self._points = self._wasted = 0

    def next_turn(self, graph: Graph, points: int, steady: Callable[[], int]) -> tuple[int, Foresight]:
        """How many of the points to score next, with or without foresight. Only the `steady` ones can have it."""
        length = list_length(graph.k, graph.linked)
        most = min(points, _members(graph) // 8 + 1, MOST_POINTS, _MOST_ENTRIES // length)
        least = max(4, LEAST_WORK // (_cells(graph) + 1))
        if most < least or not _suits_scouts(graph):
            return points, NOTHING
        if self._resting > 0:
            return min(points, self._resting), NOTHING
        if (most := min(most, steady())) < least:
            return min(points, least), NOTHING
        return most, Foresight.sized(most, length, graph.linked)

    def alongside(self, graph: Graph, ahead: Foresight, score: Callable[[], int]) -> int:
        """Search for the points that are lined up while they are scored. Returns how many were."""
        marks, length, points = graph.tree.marks, list_length(graph.k, graph.linked), len(ahead.order)
        scouts = [_with_own_list(_scout(graph), length) for _ in range(cores())]
        visits, own = marks[VISITS], Pin(scouts[0])
        ahead.order.sort()
        ahead.marks[SCOUT], ahead.marks[FORESEE] = own.address, address_of(foresee, graph, ahead, 0)
        jobs = (partial(_in_helper, _foresee, scout, ahead, points) for scout in scouts[1:])
        try:
            marks[SHARED] = 1
            with helped_by(jobs):
                scored = score()
                ahead.marks[TAKEN] = points
        finally:
            marks[SHARED] = 0
        marks[VISITS] += sum(scout.tree.marks[VISITS] - visits for scout in scouts)
        marks[SEARCHES] += np.count_nonzero(ahead.stops != PENDING)
        # In a window that the cache holds, the only gain is that another core does the work.
        unaided = ahead.marks.item(UNAIDED) * (_cells(graph) <= CACHED_CELLS)
        self._review(points, points - scored + ahead.marks.item(WASTE) + unaided)
        self._resting = max(self._resting, scored < points)  # What stopped the scoring is left to a plain turn.
        return scored

    def rested_for(self, points: int) -> None:
        self._resting -= points

    def _review(self, points: int, wasted: int) -> None:
        self._points, self._wasted = self._points + points, self._wasted + wasted
        if self._points >= _TRIAL:
            self._setbacks = min(2 * self._setbacks + 1, 2 * LONGEST_REST) if self._wasted > 0.6 * self._points else 0
            self._resting, self._points, self._wasted = self._setbacks // 2 * self._points, 0, 0


def refill_lists(graph: Graph) -> None:
    if not (graph.linked and _suits_scouts(graph)) or _members(graph) * _cells(graph) < 4 * LEAST_WORK:
        return
    plant(graph)
    own, *others = (_scout(graph)._replace(widened=Widened.sized(0, 0)) for _ in range(cores()))
    taken = np.zeros(1, np.int64)
    try:
        with helped_by(partial(_in_helper, refill, scout, taken) for scout in others):
            refill(own, taken)
    finally:
        plant(graph)
