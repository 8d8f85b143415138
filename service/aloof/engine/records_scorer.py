"""`auto` for records: how far is a point from its nearest ordinary members?

The model is a function of one run of members, the span. So the span is all the state that there is.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.distances import EUCLIDEAN, FARTHEST, Space, rough_cells, roughen
from aloof.engine.explanation import explain
from aloof.engine.index import Index
from aloof.engine.jit import inlined, inner, kernel
from aloof.engine.records_reference import NEIGHBOURS, SAMPLE, SMALLEST_GROUP, choose, evenly
from aloof.engine.records_threshold import threshold_of
from aloof.engine.scaling import METHODS, Scaling, measure
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.search import aim, nearest
from aloof.engine.sieve import Scratch
from aloof.engine.turn import advance, judge, learn, offer, place
from aloof.engine.window import HEAD, LEFT, TAIL, Members, Points, Window, count, has_room, is_frozen
from aloof.model.arrays import Bools, Floats, Ints, Slots
from aloof.model.config import StreamConfig
from aloof.model.verdicts import Findings

WARM_UP = 100

# The rows of `spans`. Each is a first and a last member, counted from the first that the window ever had.
CHOSEN = 0  # By the last point that was not read-only.
WANTED = 1  # By the point being scored.
FITTED = 2


class Model(NamedTuple):
    space: Space
    """The reference members in order of arrival, and then the probe."""
    slots: Ints
    """Where they are in the window."""
    strange: Bools
    """Which of them are outliers themselves."""
    residuals: Floats
    gaps: Floats
    """Two rows of scratch, one place a feature."""
    scratch: Scratch
    tree: Index
    """Never built: the reference is small."""
    neighbours: Slots
    distances: Floats

    @classmethod
    def of(cls, columns: Floats, slots: Ints, origin: Floats, weights: Floats, residuals: Floats, k: int) -> "Model":
        size, axes = len(slots), len(weights)
        points, rough = np.zeros((size + 1, axes)), rough_cells(axes, size + 1)
        points[:size] = columns[:, slots].T
        space = Space(EUCLIDEAN, 2.0, EUCLIDEAN, points, weights, origin, rough, np.zeros(size + 1, np.float32))
        buffers = Scratch.sized(size, axes, k), Index.sized(0, axes), np.empty(k, np.int32), np.empty(k)
        return cls(space, slots, np.zeros(size, np.bool_), residuals, np.empty((2, axes)), *buffers)


class RecordsScorer:
    def __init__(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> None:
        self._window, self._factors = window, factors
        self._scale, self._fixed = config.features.scale, config.alerting.threshold
        self.warm_up = WARM_UP
        self._spans = np.zeros((3, 2), np.int64)
        if state:
            self._spans[CHOSEN] = state["span"]
        self._model = Model.of(window.members.columns, np.empty(0, np.int64), factors, factors, np.empty((0, 0)), 1)
        self._level = np.nan
        self._scratch = np.empty(window.capacity)

    def state(self) -> ScorerState:
        return {"span": self._spans[CHOSEN].copy()}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def slide(self, head: int, tail: int) -> None:
        self._model.slots[:] -= head
        if len(self._scratch) != self._window.capacity:
            self._scratch = np.empty(self._window.capacity)

    def run(self, points: Points, findings: Findings, start: int) -> int:
        members, spans = self._window.members, self._spans
        while True:
            start = _run(members, self._model, spans, self._level, self.warm_up, self._scratch, points, findings, start)
            if spans[WANTED, 0] == spans[FITTED, 0] and spans[WANTED, 1] == spans[FITTED, 1]:
                return start
            self._fit(*(spans[WANTED] + members.marks[HEAD] - members.marks[LEFT]))
            spans[FITTED] = spans[WANTED]

    def rank(self) -> Ranks:
        span = self._window.span
        if len(self._window) < 2:
            return Ranks.undefined(len(self._window))
        self._fit(span.start, span.stop)
        scores = self._scores(np.arange(span.start, span.stop))
        return Ranks(scores, scores)

    def _fit(self, first: int, last: int) -> None:
        columns = self._window.members.columns
        reference = choose(columns[:, first:last], self._factors)
        slots = first + np.sort(np.concatenate((reference.core, reference.fringe)))
        weights = self._factors / reference.units if self._scale == "auto" else self._configured_weights(first, last)
        k = min(NEIGHBOURS, max(1, int(SMALLEST_GROUP * (last - first))))
        self._model = Model.of(columns, slots, reference.medians, weights, reference.residuals, k)
        _prepare(self._model.space)
        # A change in one feature counts twice in a score.
        step, spread = (min(2 * float((of * weights).max()), FARTHEST) for of in (reference.steps, reference.spreads))
        self._level = self._fixed or threshold_of(self._scores(first + evenly(reference.order, SAMPLE)), step, spread)
        fringe = first + reference.fringe
        self._model.strange[np.searchsorted(slots, fringe)] = self._scores(fringe) >= self._level

    def _configured_weights(self, first: int, last: int) -> Floats:
        members, factors = self._window.members, self._factors
        marks = members.marks.copy()
        marks[TAIL] = last
        scaling = Scaling(METHODS.index(self._scale), factors, np.zeros(len(factors)), factors.copy(), marks[:0])
        measure(scaling, members._replace(marks=marks), first, self._scratch)
        return scaling.weights

    def _scores(self, slots: Ints) -> Floats:
        """Of members, none of which is its own neighbour."""
        model, scores = self._model, np.empty(len(slots))
        rows = np.searchsorted(model.slots, slots)
        rows[model.slots.take(rows, mode="clip") != slots] = len(model.slots)
        _score_members(self._window.members.columns, model, slots, rows, scores)
        return scores


@kernel
def _prepare(space: Space) -> None:
    for row in range(len(space.points)):
        roughen(space, row)


@inner
def _score(columns: Floats, model: Model, slot: int, row: int) -> float:
    """The mean distance to the neighbours, plus the widest gap from their mean in any one feature.

    The second part keeps a fault in one feature from being lost in the noise of the others. A gap is taken both as it
    is and given the other features' gaps.
    """
    space, k = model.space, len(model.neighbours)
    point = space.points[row]
    for feature in range(len(point)):
        point[feature] = columns[feature, slot]
    roughen(space, row)
    field = aim(space, model.scratch, row, (0, 0, len(model.slots)), space.slack[:0], 0)
    nearest(space, model.tree, model.scratch, field, row, model.neighbours, model.distances)
    total, widest = 0.0, 0.0
    for distance in model.distances:
        total += distance
    gaps, residuals = model.gaps[0], model.gaps[1]
    for feature in range(len(point)):
        gap = 0.0
        for neighbour in model.neighbours:
            gap += point[feature] - space.points[np.uint64(neighbour), feature]
        gaps[feature], residuals[feature] = gap, 0.0
    for other in range(len(model.residuals)):
        gap, effects = gaps[other], model.residuals[other]
        for feature in range(len(point)):
            residuals[feature] += gap * effects[feature]
    for feature in range(len(point)):
        widest = max(widest, max(abs(gaps[feature]), abs(residuals[feature])) * space.weights[feature])
    return min((total + widest) / k, FARTHEST)


@kernel
def _score_members(columns: Floats, model: Model, slots: Ints, rows: Ints, scores: Floats) -> None:
    for at in range(len(slots)):
        scores[at] = _score(columns, model, slots[at], rows[at])


@inlined
def _explain(members: Members, model: Model, findings: Findings, row: int) -> None:
    """By the last score's neighbours, less those that are outliers, unless all are."""
    neighbours, normal, kept = model.neighbours, 0, 0
    for neighbour in neighbours:
        normal += not model.strange[neighbour]
    for neighbour in neighbours:
        neighbours[kept] = model.slots[neighbour]
        kept += normal == 0 or not model.strange[neighbour]
    explain(members, neighbours[:kept], model.space.weights, findings, row)


@inlined
def _want_span(members: Members, spans: Ints, read_only: bool) -> None:
    """A span stands until an eighth more has come, and leaves out what will expire by then."""
    left, held, first, last = members.marks[LEFT], count(members), spans[CHOSEN, 0], spans[CHOSEN, 1]
    if is_frozen(members):
        first, last = left, left + held
    elif first < left or left + held > last + (last - first) // 8:
        leaving = held // 8 if members.age else max(0, held + held // 8 - members.size)
        first, last = left + leaving, left + held
    if not read_only:  # Each read-only point has to find things as they stood.
        spans[CHOSEN, 0], spans[CHOSEN, 1] = first, last
    if held >= 2:
        spans[WANTED, 0], spans[WANTED, 1] = first, last


@kernel
def _run(
    members: Members,
    model: Model,
    spans: Ints,
    level: float,
    warm_up: int,
    scratch: Floats,
    points: Points,
    findings: Findings,
    start: int,
) -> int:
    """Stops where the window is out of room, or another span has to be fitted."""
    for row in range(start, len(points.times)):
        if not has_room(members, 1):
            return row
        advance(members, points, row)
        _want_span(members, spans, points.read_only)
        if spans[WANTED, 0] != spans[FITTED, 0] or spans[WANTED, 1] != spans[FITTED, 1]:
            return row
        placed = place(members, points.values[row], model.space.weights, scratch)
        if placed and count(members) >= 2:
            findings.score[row] = _score(members.columns, model, members.marks[TAIL], len(model.slots))
            _explain(members, model, findings, row)
        judge(members, findings, row, findings.score[row] / level, warm_up)
        if placed and not points.read_only and offer(members, points, findings.flags[row], warm_up):
            learn(members)
    return len(points.times)
