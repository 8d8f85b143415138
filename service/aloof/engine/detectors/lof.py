"""Local Outlier Factor (Breunig et al., 2000)."""

from typing import Literal

import numpy as np

from aloof.engine.detectors.base import NeighbourDetector
from aloof.engine.graph import Graph, shared_among_copies
from aloof.engine.jit import formula, inlined
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.settling import settle_two_steps


@inlined
def mean_reach(graph: Graph, slot: int) -> float:
    neighbours, distances, total = graph.neighbours[slot], graph.distances[slot], 0.0
    for rank in range(graph.k):
        total += max(distances[rank], graph.standing[np.uint32(neighbours[rank])].k_distance)
    return total / graph.k


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    if graph.distances[slot, graph.k - 1] == 0.0:
        return 1.0  # A point with k copies is exactly as dense as its neighbours.
    settle_two_steps(graph, slot)
    reach, factor = mean_reach(graph, slot), 0.0
    for neighbour in graph.neighbours[slot][: graph.k]:
        factor += reach / mean_reach(graph, neighbour)
    return shared_among_copies(graph, slot, factor / graph.k, 1.0)


class Lof(NeighbourDetector):
    """How much sparser is a point's neighbourhood than those of its neighbours?"""

    baseline = 1.0

    name: Literal["lof"]

    def formula(self, features: int, window: int) -> Formula:
        return Formula(score, self.k, linked=True, floor=2.0)
