"""Spatial Local Outlier Measure (Chawla and Sun, 2006)."""

from typing import Literal

from aloof.engine.jit import formula
from aloof.engine.spatial.detector import SpatialDetector
from aloof.engine.spatial.kernels import Score
from aloof.model.arrays import Floats


@formula
def score(means: Floats, trimmed: Floats) -> float:
    k, theirs, balance = len(trimmed) - 1, 0.0, 0
    for distance in trimmed[1:]:
        theirs += distance
    average = (theirs + trimmed[0]) / (k + 1)
    for distance in trimmed:
        balance += int(distance > average) - int(distance < average)
    steadiness = max(abs(balance), 1) / (k - 1) if k > 1 else 1.0
    return float(trimmed[0] * steadiness / (1 + theirs / k))


class Slom(SpatialDetector):
    """How far is a reading from those of the nearest sensors, where these agree with each other?"""

    general = False

    name: Literal["slom"]

    def formula(self) -> Score:
        return score
