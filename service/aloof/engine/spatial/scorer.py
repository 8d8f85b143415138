"""Holds an entity's network of sensors, its scale and its threshold."""

import numpy as np

from aloof.engine.jit import as_argument
from aloof.engine.scaling import METHODS, Scaling
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.spatial import kernels
from aloof.engine.spatial.kernels import Learnt, Score, Work
from aloof.engine.spatial.network import NOBODY, Layout, Network
from aloof.engine.spatial.oddness import FLOOR, Comparison, Habits
from aloof.engine.spatial.summary import summary_of
from aloof.engine.threshold import CALIBRATION, REMEMBERED, Threshold
from aloof.engine.window import LEFT, Points, Window
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.config import StreamConfig
from aloof.model.verdicts import OUTLIER, REPLACED, Findings


class SpatialScorer:
    def __init__(
        self,
        score: Score,
        k: int,
        layout: Layout,
        config: StreamConfig,
        window: Window,
        factors: Floats,
        state: ScorerState | None,
    ) -> None:
        self._k, self._layout, self._window, fixed = k, layout, window, config.alerting.threshold
        self._score, self.warm_up = as_argument(score, *np.empty((2, 1))), k + 1 + (0 if fixed else CALIBRATION)
        method, centres = METHODS.index(config.features.scale), np.zeros(len(factors))
        scaling = Scaling(method, factors, centres, factors.copy(), np.zeros(1, np.int64))
        self._learnt = Learnt(scaling, Habits.unknown(len(factors)), Threshold.untrained(fixed, FLOOR))
        self._learnt.threshold.level[0] = FLOOR
        for name, array in (state or {}).items():
            self._kept()[name][:] = array
        if fixed:
            self._learnt.threshold.level[0] = fixed
        self._build()
        if not state:  # So that a change of detector or features needs no new warm-up.
            self._score_sensors(self._sensors()[-REMEMBERED:], calibrate=True)

    def _room_needed(self) -> int:
        return min(self._window.capacity, self._window.members.size)

    def _build(self) -> None:
        members, k, self._room = self._window.members, self._k, self._room_needed()
        self._network = Network.empty(self._layout, k, self._room, members.marks.item(LEFT))
        kernels.rebuild(members, self._network)
        features = len(members.latest)
        sensors, slots = np.zeros((2, 2, k), np.int32)
        means, trimmed = np.empty((2, k + 1))
        newest = members._replace(columns=np.zeros((features, self._room)), marks=members.marks.copy())
        scratch = np.empty(max(self._room, REMEMBERED, k))
        self._work = Work(sensors, slots, means, trimmed, Comparison(*np.zeros((3, features))), newest, scratch)

    def _kept(self) -> ScorerState:
        scaling, habits, threshold = self._learnt
        of_threshold = {"level": threshold.level, "scores": threshold.scores, "counts": threshold.counts}
        return {"weights": scaling.weights, "due": scaling.due, **habits._asdict(), **of_threshold}

    def state(self) -> ScorerState:
        return {name: array.copy() for name, array in self._kept().items()}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def slide(self, head: int, tail: int) -> None:
        if self._room < self._room_needed():
            self._build()

    def run(self, points: Points, findings: Findings, start: int) -> int:
        scoring, legend = (self._network, self._score, self._learnt, self._work), self._window.legend
        done = kernels.run(self._window.members, *scoring, self.warm_up, points, findings, start)
        wanted = np.isfinite(findings.score[start:done]) if points.explain else findings.flags[start:done] & OUTLIER
        for row in (start + wanted.nonzero()[0]).tolist():
            legend.remarks[row] = {"summary": summary_of(points.values[row], findings, row, self._layout, legend)}
        return done

    def _sensors(self) -> Ints:
        """In the order of their newest readings."""
        newest = self._network.newest
        return np.argsort(newest)[np.count_nonzero(newest == NOBODY) :]

    def _score_sensors(self, sensors: Ints, calibrate: bool) -> Floats:
        members, network, ranks = self._window.members, self._network, np.full((2, len(sensors)), np.nan)
        kernels.rescale(members, network, self._learnt.scaling, self._work)
        if len(sensors) > 1:
            kernels.score_members(members, network, self._score, self._learnt, self._work, sensors, ranks, calibrate)
        return ranks

    def rank(self) -> Ranks:
        sensors, ranks = self._sensors(), Ranks.undefined(len(self._window))
        places = self._network.newest[sensors] - self._window.members.marks[LEFT]
        ranks.evidence[:] = REPLACED
        ranks.scores[places], ranks.evidence[places] = self._score_sensors(sensors, calibrate=False)
        return ranks
