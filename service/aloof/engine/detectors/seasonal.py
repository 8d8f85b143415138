"""Each value against the same phase of earlier cycles."""

from typing import Annotated, Literal

from pydantic import Field

from aloof.engine.scorer import Detector, Scorer, ScorerState
from aloof.engine.seasonal.cycle import POINT
from aloof.engine.seasonal.scorer import SeasonalScorer
from aloof.engine.window import Window
from aloof.model.arrays import Floats
from aloof.model.config import Duration, StreamConfig, either
from aloof.model.times import duration

Period = Annotated[int, Field(ge=2, le=10**9)] | Duration
Periods = Annotated[
    Period | Annotated[list[Period], Field(min_length=1, max_length=4)],
    either('a duration such as "1d", a count of 2 points or more, or a list of up to four, as in ["1d", "1w"]'),
]


class Seasonal(Detector):
    """How far is a point's furthest feature from what is usual at this time of the day, the week or another cycle?"""

    name: Literal["seasonal"]
    period: Periods | None = Field(
        None, description="A duration, a count of points, or a list of either. Default: discovered."
    )

    def _stated(self) -> list[int | str]:
        return self.period if isinstance(self.period, list) else [self.period] if self.period else []

    def _lengths(self) -> list[int]:
        return sorted({duration(period) if isinstance(period, str) else period * POINT for period in self._stated()})

    def check(self, config: StreamConfig) -> None:
        if len(set(map(type, self._stated()))) > 1:
            raise ValueError("detector.period lists either durations or counts of points, and not both")
        lengths = self._lengths()
        if any(lengths[-1] % length or lengths[-1] > 168 * length for length in lengths):
            raise ValueError("each detector.period has to go into the longest a whole number of times, at most 168")

    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        counted = any(isinstance(period, int) for period in self._stated())
        return SeasonalScorer(self._lengths(), counted, config, window, factors, state)
