"""The inverse of the k-nearest-neighbour density (Loftsgaarden and Quesenberry, 1965)."""

from math import lgamma, log
from typing import Literal

import numpy as np

from aloof.engine.detectors.base import NeighbourDetector
from aloof.engine.graph import Graph, kth_distance
from aloof.engine.jit import formula
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.model.config import StreamConfig


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    log_unit_volume, features = aids.settings[0], aids.settings[1]
    aids.evidence[0] = kth_distance(graph, slot)
    return float(np.exp(log_unit_volume + features * np.log(aids.evidence[0])) / graph.k)


class Density(NeighbourDetector):
    """How much room does each of a point's neighbours have?"""

    name: Literal["density"]

    def check(self, config: StreamConfig) -> None:
        self.require_geometry("volumes")
        super().check(config)

    def formula(self, features: int, window: int) -> Formula:
        features = 2 if self.metric == "haversine" else features
        root = {"manhattan": 1.0, "chebyshev": 0.0}.get(self.metric, min(1 / (self.p or 2), 1e6))
        log_unit_volume = features * (log(2) + lgamma(1 + root)) - lgamma(1 + features * root)
        return Formula(score, self.k, settings=(log_unit_volume, features))
