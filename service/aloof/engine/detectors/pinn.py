"""LOF by Projection-Indexed Nearest Neighbours (de Vries et al., 2010).

A member's notes hold how many candidates it has, then their numbers and then their true distances, nearest first.
"""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from aloof.engine.detectors import lof
from aloof.engine.detectors.base import MINKOWSKI_METRICS, NeighbourDetector
from aloof.engine.distances import distance
from aloof.engine.graph import Graph
from aloof.engine.jit import formula, inlined, inner
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.search import insert
from aloof.engine.settling import gap_around, settle
from aloof.engine.window import HEAD, LEFT, TAIL
from aloof.model import limits
from aloof.model.config import StreamConfig


@inner
def refine(graph: Graph, aids: Aids, slot: int) -> None:
    """Measure those candidates in the whole space that have not been yet."""
    notes, known, shift = aids.notes[slot], aids.by_slot, graph.marks[LEFT] - graph.marks[HEAD]
    numbers, gaps, held = notes[1 : 1 + graph.k], notes[1 + graph.k :], 0
    candidates = graph.neighbours[slot][: min(graph.k, graph.standing[slot].length)]
    for candidate in candidates:
        known[candidate] = 0.0
    for at in range(int(notes[0])):
        candidate = int(numbers[at]) - shift
        if candidate >= 0 and known[candidate] == 0.0:
            numbers[held], gaps[held], known[candidate], held = numbers[at], gaps[at], np.nan, held + 1
    for candidate in candidates:
        if known[candidate] == 0.0:
            gap = distance(aids.whole, slot, candidate)
            held = insert(numbers, gaps, held, candidate + shift, gap)
            known[candidate] = np.nan
    notes[0], graph.changed[slot] = held, False


@inlined
def ready(graph: Graph, aids: Aids, slot: int) -> None:
    if slot < graph.marks[TAIL]:
        settle(graph, slot)
    if graph.changed[slot]:
        refine(graph, aids, slot)


@inlined
def neighbour_of(graph: Graph, aids: Aids, slot: int, rank: int) -> int:
    return int(aids.notes[slot, 1 + rank]) - int(graph.marks[LEFT] - graph.marks[HEAD])


@inner
def mean_reach(graph: Graph, aids: Aids, slot: int, k: int) -> float:
    total = 0.0
    for rank in range(k):
        neighbour = neighbour_of(graph, aids, slot, rank)
        ready(graph, aids, neighbour)
        at, last = graph.k + k, graph.k + int(aids.notes[neighbour, 0])
        while at < last and aids.notes[neighbour, at] == 0.0:  # In a pile, it reaches the nearest that differs.
            at += 1
        reach = aids.notes[neighbour, at] or gap_around(graph, min(neighbour, graph.neighbours[neighbour, 0]))
        total += max(aids.notes[slot, 1 + graph.k + rank], reach)
    return total / k


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    k = aids.chosen[0] = int(aids.settings[0])
    ready(graph, aids, slot)
    for rank in range(k):
        aids.nearest[rank] = neighbour_of(graph, aids, slot, rank)
    if aids.notes[slot, graph.k + k] == 0.0:
        return 1.0
    reach, factor = mean_reach(graph, aids, slot, k), 0.0
    for neighbour in aids.nearest[:k]:
        factor += reach / mean_reach(graph, aids, neighbour, k)
    return factor / k


class Pinn(NeighbourDetector):
    """`lof` for many features: it finds candidates in a projection, and measures only those in full."""

    baseline = 1.0

    name: Literal["pinn"]
    dimensions: int = Field(24, ge=1, le=256, description="Of the projection.")
    candidates: int | None = Field(None, ge=1, le=limits.WINDOW_SIZE, description="At least k. Default: 1.5 k.")
    projection: Literal["fitted", "random"] = Field("fitted", description="`fitted` follows the window.")

    def check(self, config: StreamConfig) -> None:
        if self.candidates and self.candidates < self.k:
            raise ValueError(f"detector.candidates is at least detector.k, which is {self.k}")
        super().check(config)

    def wraps_angles(self) -> bool:
        return False

    def formula(self, features: int, window: int) -> Formula:
        most = self.candidates or (3 * self.k + 1) // 2
        saves_nothing = most >= window or features <= self.dimensions
        if saves_nothing or self.metric not in (*MINKOWSKI_METRICS, "cosine"):  # No projection keeps the others.
            return Formula(lof.score, self.k, linked=True, floor=2.0)
        sizes: dict[str, Any] = {"notes": 1 + 2 * most, "candidates": most, "dimensions": self.dimensions}
        return Formula(
            score, self.k, linked=True, floor=2.0, settings=(self.k,), fitted=self.projection == "fitted", **sizes
        )
