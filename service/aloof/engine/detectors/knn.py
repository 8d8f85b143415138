"""Distance to the k-th neighbour (Ramaswamy et al., 2000), or to all k (Angiulli and Pizzuti, 2002)."""

from typing import Literal

from aloof.engine.detectors.base import NeighbourDetector
from aloof.engine.graph import Graph
from aloof.engine.jit import formula
from aloof.engine.neighbour_scorer import Formula


@formula
def kth(graph: Graph, row: int) -> float:
    return float(graph.distances[row, graph.k - 1])


@formula
def total(graph: Graph, row: int) -> float:
    distances = 0.0
    for rank in range(graph.k):
        distances += graph.distances[row, rank]
    return distances


@formula
def mean(graph: Graph, row: int) -> float:
    return total(graph, row) / graph.k


class Knn(NeighbourDetector):
    """How far away are a point's nearest neighbours?"""

    name: Literal["knn"]
    aggregate: Literal["kth", "sum", "mean"] = "kth"

    def formula(self) -> Formula:
        score = {"kth": kth, "sum": total, "mean": mean}[self.aggregate]
        return Formula(score, linked=False, distances=self.k if self.aggregate == "sum" else 1)
