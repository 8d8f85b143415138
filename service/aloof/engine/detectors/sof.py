"""Spatial Outlier Factor (Huang and Qin, 2004)."""

from typing import Literal

from aloof.engine.jit import formula
from aloof.engine.settling import FLAT_GAP
from aloof.engine.spatial.detector import SpatialDetector
from aloof.engine.spatial.kernels import Score
from aloof.model.arrays import Floats


@formula
def score(means: Floats, trimmed: Floats) -> float:
    if means[0] == 0.0:
        return 1.0  # It reads just what its neighbours do.
    factor = 0.0
    for theirs in means[1:]:
        factor += means[0] / (theirs or min(FLAT_GAP, means[0]))
    return factor / (len(means) - 1)


class Sof(SpatialDetector):
    """How much more does a reading differ from those of the nearest sensors than they do from their own?"""

    general = False

    name: Literal["sof"]
    baseline = 1.0

    def formula(self) -> Score:
        return score
