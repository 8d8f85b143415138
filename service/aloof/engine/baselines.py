"""Changes of level that have been reported, so that neither their aftermath nor the way back opens another incident."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aloof.engine.levels import Move
from aloof.model.arrays import Floats
from aloof.model.incidents import Incident
from aloof.model.times import DAY

REMEMBERED = 4
LEARNING_POINTS = 512
"""For this long after a change, a detector may still find ordinary values at the new level strange."""


class Baseline(Struct, frozen=True):
    incident: Incident
    feature: str
    """The one most to blame."""
    moves: dict[str, Move]
    seq: int
    elapsed: int
    """The point, and the time on the entity's clock, at which it was reached or left."""
    learning: bool = True

    @property
    def is_left(self) -> bool:
        return self.incident.returned is not None

    def reviewed(self, level: float, seq: int, elapsed: int, time: int, window_size: int) -> "Baseline | None":
        """Itself if nothing has changed. None once the way back would be news: after a day, and two windows."""
        age = seq - self.seq
        if self.is_left:
            return self if age < LEARNING_POINTS else None
        if self.moves[self.feature].is_undone(level):
            return replace(self, incident=replace(self.incident, returned=time, end_seq=seq), seq=seq, elapsed=elapsed)
        if self.learning and age >= LEARNING_POINTS:
            return replace(self, learning=False)
        return self if age < 2 * window_size or elapsed - self.elapsed < DAY else None

    def familiar(self, move: Move) -> tuple[float, ...]:
        """Values between which an outlier is no news."""
        ends = (move.after - move.margin, move.after + move.margin) if self.learning else (move.after,)
        return move.before - move.margin, move.before + move.margin, *((move.midpoint,) if self.is_left else ends)


def band_of(baselines: list[Baseline], features: tuple[str, ...]) -> Floats:
    """By feature, the lowest and highest familiar value. NaN for none."""
    band = np.full((2, len(features)), np.nan)
    for baseline in baselines:
        for name, move in baseline.moves.items():
            at, values = features.index(name), baseline.familiar(move)
            band[:, at] = np.fmin(band[0, at], min(values)), np.fmax(band[1, at], max(values))
    return band
