"""Distance-based outliers (Knorr and Ng, 1998): the share of the points that lie beyond a radius."""

from typing import Literal

from pydantic import Field

from aloof.engine.detectors.base import NeighbourDetector
from aloof.engine.graph import Graph, count_within, kth_distance, shared_among_copies
from aloof.engine.jit import formula
from aloof.engine.metrics.spaces import TEXT_METRICS
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.window import HEAD, TAIL
from aloof.model import limits


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    aids.evidence[0] = shared_among_copies(graph, slot, kth_distance(graph, slot), 0.0)
    points = graph.marks[TAIL] - graph.marks[HEAD] + (slot == graph.marks[TAIL])
    return float(1 - (count_within(graph, slot, aids.settings[0]) + 1) / points)


class Radius(NeighbourDetector):
    """How few points lie within a radius? One with k of them is no outlier."""

    name: Literal["radius"]
    radius: float | None = Field(
        None, gt=0, le=limits.MAGNITUDE, description="After scaling. Default: half a unit in every feature at once."
    )

    def formula(self, features: int, window: int) -> Formula:
        root = {"manhattan": 1.0, "chebyshev": 0.0}.get(self.metric, 1 / (self.p or 2))
        usual = {"cosine": 0.1, "haversine": 1.0, **dict.fromkeys(TEXT_METRICS, 0.25 / max(1, features))}
        radius = self.radius or usual.get(self.metric, max(1, features) ** min(root, 30) / 2)
        return Formula(score, self.k, settings=(radius,), shortest=radius * (1 + 1e-12))
