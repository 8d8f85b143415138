"""The settings that every neighbour detector has."""

from abc import abstractmethod
from typing import Literal

from pydantic import Field

from aloof.engine.neighbour_scorer import Formula, NeighbourScorer
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.window import Window
from aloof.model import limits
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig


class NeighbourDetector(Detector):
    k: int = Field(20, ge=1, le=limits.NEIGHBOURS, description="How many neighbours a point is compared with.")
    metric: Literal["euclidean", "manhattan", "chebyshev", "minkowski", "cosine"] = "euclidean"
    p: float | None = Field(None, gt=0, description="The power of the `minkowski` metric. Default: 2.")

    @abstractmethod
    def formula(self) -> Formula: ...

    def check(self, config: StreamConfig) -> None:
        if self.p is not None and self.metric != "minkowski":
            raise ValueError(f"detector.p belongs to the metric minkowski, and this metric is {self.metric}")
        if config.window.size < (needed := self.k + self.formula().linked):
            raise ValueError(f"{self.name} with k = {self.k} needs a window.size of at least {needed}")
        if config.window.size * self.k > limits.LINKS:
            raise ValueError(f"window.size times detector.k is at most {limits.LINKS:,}")

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        return NeighbourScorer(self.formula(), self.k, self.metric, self.p or 2.0, config, window, factors, state)
