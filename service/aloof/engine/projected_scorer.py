"""Runs any detector on a projection of the features.

The detector has a window of its own, which holds the members' images and moves in step with the entity's.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aloof.engine.explanation import explain, find_nearest
from aloof.engine.jit import direct, kernel
from aloof.engine.projection import STEADY, matrix_for, project
from aloof.engine.scaling import METHODS, Scaling, measure
from aloof.engine.scorer import Detector, Ranks, ScorerState, run_through
from aloof.engine.threads import one_thread
from aloof.engine.window import LEFT, SEEDING, SKIPS, TAIL, Members, Points, Window, advance, count, learn, offer, place
from aloof.model.arrays import Bools, Floats, Slots
from aloof.model.config import StreamConfig
from aloof.model.verdicts import OUTLIER, Findings

EXPLAINED_BY = 10
_INNER = "inner."


class Buffers(NamedTuple):
    gaps: Floats
    neighbours: Slots
    distances: Floats


class ProjectedScorer:
    def __init__(
        self, detector: Detector, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None
    ) -> None:
        assert config.features.project
        self._detector, self._step, self._window = detector, config.features.project, window
        scale = "auto" if detector.name == "auto" else "none"
        features = config.features.model_copy(update={"scale": scale, "weights": {}, "project": None})
        self._config = config.model_copy(update={"features": features})
        centres, due = np.zeros(len(factors)), np.zeros(1, np.int64)
        self._scaling = Scaling(METHODS.index(config.features.scale), factors, centres, factors.copy(), due, STEADY)
        self._buffers = Buffers(np.empty(window.capacity), np.empty(EXPLAINED_BY, np.int32), np.empty(EXPLAINED_BY))
        self._matrix, self._usual = np.empty((0, 0)), np.full((3, len(factors)), np.nan)
        if state:
            centres[:], self._scaling.weights[:], due[:] = state["centres"], state["weights"], state["due"]
            self._matrix, self._usual = state["matrix"], state["usual"]
            self._restart({name.removeprefix(_INNER): it for name, it in state.items() if name.startswith(_INNER)})
        else:
            self._fit(afresh=True)

    def state(self) -> ScorerState:
        own = {name: getattr(self._scaling, name).copy() for name in ("centres", "weights", "due")}
        inner = {_INNER + name: array for name, array in self._inner.state().items()}
        return {**own, "matrix": self._matrix, "usual": self._usual, **inner}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def slide(self, head: int, tail: int) -> None:
        self._buffers = self._buffers._replace(gaps=np.empty(self._window.capacity))

    def rank(self) -> Ranks:
        self._fit(afresh=True)
        return self._inner.rank()

    def run(self, points: Points, findings: Findings, start: int) -> int:
        # A missing value comes from the window, which therefore has to be up to date for that row.
        breaks = iter((start + np.flatnonzero(np.isnan(points.values[start:]).any(axis=1))).tolist())
        members, next_break = self._window.members, start
        while start < len(points.times) and (rows := self._rows_ahead()):
            while next_break <= start:
                next_break = next(breaks, len(points.times))
            span = slice(start, start := min(start + rows, next_break))
            some = points._replace(values=points.values[span], times=points.times[span], seqs=points.seqs[span])
            images = np.empty((len(some.times), self._matrix.shape[1]))
            _project_points(members, some, self._scaling, self._matrix, self._buffers.gaps, images)
            found = Findings.blank(*images.shape)
            run_through(self._images, self._inner, some._replace(values=images), found, 0)
            self._window.legend.remarks |= {span.start + at: it for at, it in self._images.legend.remarks.items()}
            self._images.legend.remarks.clear()
            for name in ("score", "severity", "flags", "progress", "p_value"):
                getattr(findings, name)[span] = getattr(found, name)
            learnt = self._scaling.weights, self._usual, self.warm_up
            _keep_step(members, some, *learnt, self._buffers, findings.part(span))
            if self._learnt >= self._scaling.due[0]:
                self._fit(afresh=False)
        return start

    @property
    def _learnt(self) -> int:
        return int(self._window.members.marks[LEFT]) + len(self._window)

    def _rows_ahead(self) -> int:
        """For which the window has room, and the projection stands."""
        members = self._window.members
        room = min(self._window.capacity - 1 - members.marks[TAIL], len(members.skips) - members.marks[SKIPS])
        is_frozen = self._config.learn == "none" and not members.marks[SEEDING] and not members.age and self._learnt
        return int(room if is_frozen else min(room, self._scaling.due[0] - self._learnt))

    def _fit(self, afresh: bool) -> None:
        """Each time that half as many points have been learnt as the window then held."""
        members, span, scaling = self._window.members, self._window.span, self._scaling
        scaling.due[0], before = self._learnt + max(1, len(self._window) // 2), scaling.weights.copy()
        columns = members.columns[:, span]
        if columns.size:
            measure(scaling._replace(tolerance=0.0 if afresh else STEADY), members, span.start, self._buffers.gaps)
            self._usual = np.quantile(columns[:, :: 1 + len(self._window) // 1024], [0.5, 0.01, 0.99], axis=1)
        kept = None if afresh or (before != scaling.weights).any() else self._matrix
        most = self._config.window.size, self._detector.most_features()
        with one_thread("numpy"):
            matrix = matrix_for(self._step, columns, scaling.weights, kept, *most)
        if matrix is not kept:
            self._matrix = matrix
            self._restart(None)

    def _restart(self, state: ScorerState | None) -> None:
        window = self._window.state()
        images = np.empty((len(window.ticks), self._matrix.shape[1]))
        _project_rows(np.ascontiguousarray(window.columns.T), self._scaling, self._matrix, images)
        self._images = Window(self._config, replace(window, columns=images.T, latest=np.zeros(images.shape[1])))
        self._inner = self._detector.scorer(self._config, self._images, np.ones(images.shape[1]), state)
        self.warm_up = self._inner.warm_up


@kernel
def _project_rows(rows: Floats, scaling: Scaling, matrix: Floats, images: Floats) -> None:
    for row in range(len(images)):
        project(rows[row], scaling.centres, scaling.weights, matrix, images[row])


@kernel
def _project_points(
    members: Members, points: Points, scaling: Scaling, matrix: Floats, scratch: Floats, images: Floats
) -> None:
    """Only the first point may miss values."""
    _project_rows(points.values, scaling, matrix, images)
    advance(members, points, 0)
    placed, filled = place(members, points.values[0], scaling.weights, scratch), members.columns[:, members.marks[TAIL]]
    project(filled, scaling.centres, scaling.weights, matrix, images[0])
    for axis in range(0 if placed else images.shape[1]):
        images[0, axis] = np.nan


@direct
@kernel
def _keep_step(
    members: Members, points: Points, weights: Floats, usual: Floats, warm_up: int, buffers: Buffers, findings: Findings
) -> None:
    """Explain the verdicts in the features as sent, and learn what the detector has learnt."""
    for row in range(len(points.times)):
        advance(members, points, row)
        if not place(members, points.values[row], weights, buffers.gaps):
            continue
        if count(members) and (points.explain or findings.flags[row] & OUTLIER):
            found = find_nearest(members, weights, buffers.gaps, buffers.neighbours, buffers.distances)
            explain(members, buffers.neighbours[:found], weights, findings, row)
        else:
            for feature in range(len(weights)):
                findings.expected[row, feature] = usual[0, feature]
                findings.low[row, feature], findings.high[row, feature] = usual[1, feature], usual[2, feature]
        if not points.read_only and offer(members, points, findings.flags[row], warm_up):
            learn(members)
