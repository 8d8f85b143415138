"""Runs any detector on a projection of the features. It is explained in the features as they were sent."""

import numpy as np
from msgspec.structs import replace

from aloof.engine.jit import kernel
from aloof.engine.nested.base import NestedScorer, copy_verdicts, prefixed, take_remarks, under
from aloof.engine.projection import STEADY, matrix_for, project
from aloof.engine.scaling import METHODS, Scaling, measure
from aloof.engine.scorer import Detector, Ranks, ScorerState, run_through
from aloof.engine.threads import one_thread
from aloof.engine.window import LEFT, SEEDING, Points, Window
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig
from aloof.model.verdicts import Findings, Remarks


class ProjectedScorer(NestedScorer):
    def __init__(
        self, detector: Detector, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None
    ) -> None:
        assert config.features.project
        super().__init__(window, factors.copy())
        self._detector, self._step = detector, config.features.project
        scale = "auto" if detector.name == "auto" else "none"
        features = config.features.model_copy(update={"scale": scale, "weights": {}, "project": None})
        self._config = config.model_copy(update={"features": features})
        centres, due = np.zeros(len(factors)), np.zeros(1, np.int64)
        self._scaling = Scaling(METHODS.index(config.features.scale), factors, centres, self._weights, due, STEADY)
        self._matrix, self._usual = np.empty((0, 0)), np.full((3, len(factors)), np.nan)
        if state:
            centres[:], self._weights[:], due[:] = state["centres"], state["weights"], state["due"]
            self._matrix, self._usual = state["matrix"], state["usual"]
            self._restart(under("inner", state))
        else:
            self._fit(afresh=True)

    def state(self) -> ScorerState:
        own = {name: getattr(self._scaling, name).copy() for name in ("centres", "weights", "due")}
        return {**own, "matrix": self._matrix, "usual": self._usual, **prefixed("inner", self._inner.state())}

    def rank(self) -> Ranks:
        self._fit(afresh=True)
        return self._inner.rank()

    def _score(self, points: Points, findings: Findings) -> Remarks:
        images = self._projected(points.values)
        found = Findings.blank(*images.shape)
        run_through(self._images, self._inner, points._replace(values=images), found, 0)
        copy_verdicts(found, findings)
        self._keep_step(points, findings, usual=self._usual)
        remarks = take_remarks(self._images)
        if self._learnt >= self._scaling.due[0]:
            self._fit(afresh=False)
        return remarks

    @property
    def _learnt(self) -> int:
        return int(self._window.members.marks[LEFT]) + len(self._window)

    def _rows_ahead(self, points: Points) -> int:
        is_frozen = self._config.learn == "none" and not self._window.members.marks[SEEDING] and len(self._window)
        return len(points.times) if is_frozen or points.read_only else int(self._scaling.due[0]) - self._learnt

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

    def _projected(self, rows: Floats) -> Floats:
        images = np.empty((len(rows), self._matrix.shape[1]))
        _project_rows(np.ascontiguousarray(rows), self._scaling, self._matrix, images)
        images[np.isnan(rows[:, :1]).any(axis=1)] = np.nan
        return images

    def _restart(self, state: ScorerState | None) -> None:
        images = self._projected((window := self._window.state()).columns.T)
        self._images = Window(self._config, replace(window, columns=images.T, latest=np.zeros(images.shape[1])))
        self._inner = self._detector.scorer(self._config, self._images, np.ones(images.shape[1]), state)
        self.warm_up = self._inner.warm_up


@kernel
def _project_rows(rows: Floats, scaling: Scaling, matrix: Floats, images: Floats) -> None:
    for row in range(len(images)):
        project(rows[row], scaling.centres, scaling.weights, matrix, images[row])
