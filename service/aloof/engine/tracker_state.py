"""What an entity remembers for the sake of its incidents."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aloof.engine import runs
from aloof.engine.baselines import Baseline
from aloof.engine.levels import TRAIL
from aloof.engine.runs import OPEN, PHASE, SETTLING, TRAILED
from aloof.model.arrays import Floats, Ints
from aloof.model.incidents import Incident, Trace
from aloof.model.replies import Explanation

TRACED = 60, 160
"""The most points of a trace before its incident, and in it."""


class Run(Struct, frozen=True):
    """What the marks do not hold of a group of outliers."""

    first_seq: int
    began: int
    trailed: int
    earlier: Floats
    """The trail before its first outlier, oldest first."""
    explained_seq: int = -1
    explanation: Explanation | None = None
    feature: str = ""
    peak: float | None = None
    """The feature most to blame, and its value at the strangest point."""
    settling: Baseline | None = None
    """Set once the outliers have stopped with the level still away."""
    is_back: bool = False
    """Whether that level was found to be back at the last look."""
    is_stuck: bool = False
    """Whether that feature was to blame for standing still, and not for where it stood."""


class TrackerState(Struct):
    marks: Ints
    peak: Floats
    """One number: the run's highest severity."""
    features: tuple[str, ...]
    trail: Floats
    """A ring of the latest points, learnt or not."""
    opened: int = 0
    run: Run | None = None
    silence: Incident | None = None
    baselines: tuple[Baseline, ...] = ()

    @classmethod
    def new(cls) -> "TrackerState":
        return cls(runs.new_marks(), np.zeros(1), (), np.empty((0, 0)))

    def copy(self) -> "TrackerState":
        return replace(self, marks=self.marks.copy(), peak=self.peak.copy(), trail=self.trail.copy())

    def latest(self, points: int = TRAIL) -> Floats:
        """The end of the trail, oldest first."""
        return self.trail.take(self._places(points, 0), axis=0)

    def trace_of(self, run: Run, seq: int) -> Trace | None:
        """Of a run that ends at this point. The middle of a long one is no longer known."""
        if run.feature not in self.features or not len(self.trail):
            return None
        at, during = self.features.index(run.feature), min(int(self.marks[TRAILED]) - run.trailed, TRACED[1])
        values = np.concatenate((run.earlier[-TRACED[0] :, at], self.latest(during)[:, at]))
        seqs = np.concatenate((run.first_seq + np.arange(-TRACED[0], 0), seq + np.arange(1 - during, 1)))
        return Trace(run.feature, seqs[known := ~np.isnan(values)].tolist(), values[known].tolist())

    def erase(self, points: int, spared: int) -> None:
        """Blank these latest points but for the very last, so that a fault is not the next one's level before."""
        if len(self.trail):
            self.trail[self._places(min(points, TRAIL), spared)] = np.nan

    def _places(self, points: int, spared: int) -> Ints:
        trailed = int(self.marks[TRAILED])
        return np.arange(trailed - points, trailed - spared) % TRAIL

    def fit(self, features: tuple[str, ...], length: int) -> None:
        """To these features, and a trail of this length."""

        def fitted(table: Floats) -> Floats:
            columns = np.full((length, len(features)), np.nan)
            for at, name in enumerate(features if len(table) == length else ()):
                if name in self.features:
                    columns[:, at] = table[:, self.features.index(name)]
            return columns

        def fits(baseline: Baseline | None) -> bool:
            return bool(length and baseline and baseline.moves.keys() <= set(features))

        if (features, length) == (self.features, len(self.trail)):
            return
        if run := self.run:
            settling = run.settling if fits(run.settling) else None
            self.run = replace(run, earlier=fitted(run.earlier), settling=settling)
            self.marks[PHASE] = min(self.marks[PHASE], SETTLING if settling else OPEN)
        self.trail, self.features, self.baselines = fitted(self.trail), features, tuple(filter(fits, self.baselines))
