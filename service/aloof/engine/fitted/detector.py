"""The settings that every fitted detector has."""

from abc import abstractmethod
from typing import Annotated

from pydantic import Field

from aloof.engine.fitted.method import Method
from aloof.engine.fitted.scorer import FittedScorer
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.window import Window
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig

Seed = Annotated[int, Field(ge=0, lt=2**32, description="The seed of each fit's random choices.")]


class Refitted(Detector):
    refit_every: int | None = Field(
        None, ge=1, le=10**12, description="Points learnt between two fits. Default: fit when the window has changed."
    )


class FittedDetector(Refitted):
    @abstractmethod
    def method(self) -> Method: ...

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        return FittedScorer(self.method(), self.refit_every, config, window, factors, state)
