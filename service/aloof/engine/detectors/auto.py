"""The default detector."""

from typing import Literal

from aloof.engine.records_scorer import RecordsScorer
from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.series.scorer import SeriesScorer
from aloof.engine.window import Window
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig


class Auto(Detector):
    """Chooses the method by the stream's kind, and needs no settings."""

    name: Literal["auto"]

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        if config.kind == "series":
            return SeriesScorer(config, window, factors, state)
        return RecordsScorer(config, window, factors, state)
