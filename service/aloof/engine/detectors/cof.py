"""Connectivity-based Outlier Factor (Tang et al., 2002)."""

from typing import Literal

import numpy as np
from pydantic import Field

from aloof.engine.detectors.base import NeighbourDetector
from aloof.engine.distances import distance
from aloof.engine.graph import Graph, kth_distance, shared_among_copies
from aloof.engine.jit import formula, inner
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.settling import settle_neighbours


@inner
def chaining(graph: Graph, aids: Aids, slot: int) -> float:
    """The weighted mean of the steps that join the neighbours to the point, nearest step first."""
    k, neighbours, steps, total = graph.k, graph.neighbours[slot], aids.by_slot, 0.0
    if graph.changed[slot]:
        for rank in range(k):
            steps[rank] = graph.distances[slot, rank]
        joining = 0
        for step in range(k):
            total += steps[joining] * (k - step)
            joined, steps[joining], least = neighbours[joining], np.nan, np.inf
            for rank in range(k):
                if not np.isnan(steps[rank]):
                    steps[rank] = min(steps[rank], distance(graph.space, joined, neighbours[rank]))
                    joining, least = (rank, steps[rank]) if steps[rank] < least else (joining, least)
        aids.notes[slot, 0], graph.changed[slot] = total * 2 / (k * (k + 1)), False
    return float(aids.notes[slot, 0] or graph.standing[slot].k_distance)


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    if kth_distance(graph, slot) == 0.0:
        return 1.0
    settle_neighbours(graph, slot)
    usual = 0.0
    for neighbour in graph.neighbours[slot][: graph.k]:
        usual += chaining(graph, aids, neighbour)
    return shared_among_copies(graph, slot, chaining(graph, aids, slot) * graph.k / usual, 1.0)


class Cof(NeighbourDetector):
    """How much longer are the steps that chain a point to its neighbours than theirs? It sees lines and curves."""

    baseline = 1.0

    name: Literal["cof"]
    k: int = Field(20, ge=1, le=100, description="How many neighbours. A point's cost grows as the cube of this.")

    def formula(self, features: int, window: int) -> Formula:
        return Formula(score, self.k, linked=True, floor=2.0, notes=1)
