"""The settings that neighbour detectors share."""

from abc import abstractmethod
from typing import Literal

from pydantic import Field

from aloof.engine.neighbours.formula import Formula
from aloof.engine.neighbours.scorer import NeighbourScorer
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.window import Window
from aloof.model import limits
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig


class DistanceDetector(Detector):
    metric: Literal["euclidean", "manhattan", "chebyshev", "minkowski", "cosine"] = "euclidean"
    p: float | None = Field(None, gt=0, description="The power of the `minkowski` metric. Default: 2.")

    @abstractmethod
    def formula(self, features: int, window: int) -> Formula: ...

    def check(self, config: StreamConfig) -> None:
        size = config.window.size
        formula = self.formula(limits.FIELDS, size)
        if self.p is not None and self.metric != "minkowski":
            raise ValueError(f"detector.p belongs to the metric minkowski, and this metric is {self.metric}")
        if size < formula.least_members:
            raise ValueError(
                f"{self.name} with k = {formula.k} needs a window.size of at least {formula.least_members}"
            )
        if size * (formula.candidates or formula.k) > limits.LINKS:
            setting = "candidates" if formula.candidates else "k"
            raise ValueError(f"window.size times detector.{setting} is at most {limits.LINKS:,}")

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        formula = self.formula(len(factors), config.window.size)
        return self.scorer_of(formula, config, window, factors, state)

    def scorer_of(
        self, formula: Formula, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None
    ) -> NeighbourScorer:
        """Any formula, over this detector's metric."""
        return NeighbourScorer(formula, self.metric, self.p or 2.0, config, window, factors, state)


class NeighbourDetector(DistanceDetector):
    k: int = Field(20, ge=1, le=limits.NEIGHBOURS, description="How many neighbours a point is compared with.")
