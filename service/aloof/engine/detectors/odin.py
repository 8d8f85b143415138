"""Outlier Detection using In-degree Number (Hautamäki et al., 2004)."""

from typing import Literal

from pydantic import Field

from aloof.engine.detectors.base import NeighbourDetector
from aloof.engine.graph import Graph, kth_distance, measure_reached, shared_among_copies
from aloof.engine.jit import formula
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.settling import settle_all, settle_neighbours


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    if kth_distance(graph, slot) == 0.0:  # A point with k copies is as popular as the average.
        aids.evidence[0] = 1.0
        return 1 / (1 + graph.k)
    settle_neighbours(graph, slot)
    degree, beyond = 0, 0.0
    for rank in range(graph.k):
        neighbour, gap = graph.neighbours[slot, rank], graph.distances[slot, rank]
        degree += gap <= kth_distance(graph, neighbour)
        beyond += gap / graph.standing[neighbour].k_distance
    # Many ordinary points are nobody's neighbour. What tells an outlier is by how much it misses.
    aids.evidence[0] = shared_among_copies(graph, slot, beyond / graph.k, 1.0)
    if not aids.settings[0]:
        settle_all(graph)
        degree = 0
        for at in range(measure_reached(graph, slot)):
            other = graph.scratch.picked[at]
            degree += other != slot and graph.scratch.gaps[at] <= kth_distance(graph, other)
    return 1 / (1 + degree)


class Odin(NeighbourDetector):
    """How few points count this one among their nearest neighbours?"""

    name: Literal["odin"]
    mutual: bool = Field(False, description="Count only those that are its own neighbours too.")

    def formula(self, features: int, window: int) -> Formula:
        return Formula(score, self.k, linked=True, floor=2.0, settings=(self.mutual,))
