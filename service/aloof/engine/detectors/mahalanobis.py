"""The squared Mahalanobis distance (1936), with Hotelling's test of a new point."""

from typing import Literal

from aloof.engine.moments.settings import MomentsDetector
from aloof.engine.moments.significance import MAHALANOBIS
from aloof.model.config import StreamConfig


class Mahalanobis(MomentsDetector):
    """How far from the mean is a point, given how the features vary together?"""

    name: Literal["mahalanobis"]
    method = MAHALANOBIS

    def most_features(self) -> int:
        return 512

    def check(self, config: StreamConfig) -> None:
        if config.features.weights:
            raise ValueError("mahalanobis gives the same scores at any weights: remove features.weights, or use zscore")
