"""The settings that the three tests share."""

from typing import Annotated, ClassVar

from pydantic import Field

from aloof.engine.moments.scorer import MomentsScorer
from aloof.engine.moments.significance import Significance
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.window import Window
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig

Alpha = Annotated[float, Field(ge=1e-30, le=0.5, description="A point whose p-value is below this is an outlier.")]


class MomentsDetector(Detector):
    method: ClassVar[int]
    alpha: Alpha = 1e-7

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        return MomentsScorer(Significance(self.method, self.alpha, len(factors)), config, window, factors, state)
