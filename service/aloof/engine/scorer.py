"""What an entity asks of a detector."""

from abc import abstractmethod
from collections.abc import Collection
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from aloof.engine.window import Points, Window
from aloof.model import limits
from aloof.model.arrays import Bools, Floats
from aloof.model.batch import Batch
from aloof.model.config import DetectorConfig, StreamConfig
from aloof.model.verdicts import Findings

ScorerState = dict[str, np.ndarray]


class Ranks(NamedTuple):
    scores: Floats
    evidence: Floats
    """Orders members with equal scores, such as counts. Higher is stranger."""

    @classmethod
    def undefined(cls, members: int) -> "Ranks":
        return cls(*np.full((2, members), np.nan))


class Scorer(Protocol):
    """A detector's state for one entity. It shares the entity's window, and moves it on."""

    warm_up: int

    def run(self, points: Points, findings: Findings, start: int) -> int:
        """Score and learn rows from `start` on, while the window has room. Returns the first row not done."""

    def slide(self, head: int, tail: int) -> None:
        """Follow the window, whose members have just moved from these slots to its start."""

    def rank(self) -> Ranks:
        """Score each member against the others. May leave the scorer unfit for anything else."""

    def state(self) -> ScorerState:
        """A copy of all that cannot be worked out from the window."""

    def without(self, kept: Bools) -> ScorerState | None:
        """The state for a window that has lost the members not `kept`, or None to start afresh from that window."""


def run_through(window: Window, scorer: Scorer, points: Points, findings: Findings, done: int) -> None:
    while (done := scorer.run(points, findings, done)) < len(points.times):
        slide(window, scorer, len(points.times))


def slide(window: Window, scorer: Scorer, batch: int = 1) -> None:
    span = window.span
    window.slide(batch)
    scorer.slide(span.start, span.stop)


class Detector(DetectorConfig):
    """A detector's settings, which know how to make its scorer."""

    general: ClassVar[bool] = True
    """Whether it scores any numbers with its default settings."""
    baseline: ClassVar[float] = 0.0
    """The score of an ordinary point, if scores are ratios."""

    @abstractmethod
    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        """`factors` are the features' weights. With no state, the scorer takes what it can from the window."""

    def most_features(self) -> int:
        """More are refused, because the cost would explode."""
        return limits.FIELDS

    def wraps_angles(self) -> bool:
        """Whether it honours `features.angles`."""
        return False

    def check_fields(self, keys: Collection[str]) -> None:
        """Raise InvalidInput if it cannot work with a stream that has these features."""

    def check_values(self, batch: Batch) -> None:
        """Raise InvalidInput for a point that means nothing to it."""

    def check(self, config: StreamConfig) -> None:
        """Raise ValueError if the rest of the config does not suit this detector."""
