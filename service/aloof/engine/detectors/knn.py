"""Distance to the k-th neighbour (Ramaswamy et al., 2000), or to all k (Angiulli and Pizzuti, 2002)."""

from typing import Literal

from aloof.engine.detectors.base import NeighbourDetector
from aloof.engine.graph import Graph, kth_distance, row_of, shared_among_copies
from aloof.engine.jit import formula
from aloof.engine.neighbours.formula import Aids, Formula


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    divisor, total = aids.settings[0], 0.0
    for distance in graph.distances[row_of(graph, slot)][: graph.k if divisor else 0]:
        total += distance
    found = float(total / divisor) if divisor else kth_distance(graph, slot)
    aids.evidence[0] = shared_among_copies(graph, slot, found, 0.0)
    return found


class Knn(NeighbourDetector):
    """How far away are a point's nearest neighbours?"""

    name: Literal["knn"]
    aggregate: Literal["kth", "sum", "mean"] = "kth"

    def formula(self, features: int, window: int) -> Formula:
        divisor = {"kth": 0, "sum": 1, "mean": self.k}[self.aggregate]
        return Formula(score, self.k, settings=(divisor,), distances=self.k if self.aggregate == "sum" else 1)
