"""What an entity asks of a detector."""

from abc import abstractmethod
from typing import Protocol

import numpy as np

from aloof.engine.window import Points, Window
from aloof.model.arrays import Bools, Floats
from aloof.model.config import DetectorConfig, StreamConfig
from aloof.model.verdicts import Findings

ScorerState = dict[str, np.ndarray]


class Scorer(Protocol):
    """A detector's state for one entity. It shares the entity's window, and moves it on."""

    warm_up: int

    def run(self, points: Points, findings: Findings, start: int) -> int:
        """Score and learn rows from `start` on, while the window has room. Returns the first row not done."""

    def slide(self, head: int, tail: int) -> None:
        """Follow the window, whose members have just moved from these slots to its start."""

    def rank(self) -> Floats:
        """Score each member against the others. May leave the scorer unfit for anything else."""

    def state(self) -> ScorerState:
        """A copy of all that cannot be worked out from the window."""

    def without(self, kept: Bools) -> ScorerState | None:
        """The state for a window that has lost the members not `kept`, or None to start afresh from that window."""


class Detector(DetectorConfig):
    """A detector's settings, which know how to make its scorer."""

    @abstractmethod
    def scorer(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> Scorer:
        """`factors` are the features' weights. With no state, the scorer takes what it can from the window."""

    def check(self, config: StreamConfig) -> None:
        """Raise ValueError if the rest of the config does not suit this detector."""
