"""Runs any formula over the neighbour graph: scales, searches, scores, judges and learns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aloof.engine import scaling as scales
from aloof.engine.distances import COSINE, Space, metric_and_norm, roughen, to_direction
from aloof.engine.explanation import explain
from aloof.engine.graph import Graph, gap_around, link_probe, remeasure, search, settle
from aloof.engine.jit import as_argument, inlined, inner, kernel
from aloof.engine.order import select
from aloof.engine.scaling import Scaling, basis_if_due, measure
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.search import Scratch
from aloof.engine.threshold import CALIBRATION, REMEMBERED, Threshold, observe
from aloof.engine.window import (
    HEAD,
    TAIL,
    Members,
    Points,
    Window,
    advance,
    count,
    has_room,
    judge,
    learn,
    offer,
    place,
    slid,
)
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.config import StreamConfig
from aloof.model.verdicts import SCORED, Findings

Score = Callable[[Graph, int], float]


@dataclass(frozen=True)
class Formula:
    score: Score
    """Of the graph and the row that holds a point's list. Higher is stranger."""
    linked: bool
    """Whether it reads the lists of the point's neighbours too."""
    floor: float = 0.0
    """No learnt threshold is lower. With few features, where ratios of distances vary more, it is raised."""
    distances: int = 1
    """How many distances a score adds up. It puts a score of 0, from a pile of copies, on the threshold's scale."""


class NeighbourScorer:
    def __init__(
        self,
        formula: Formula,
        k: int,
        metric: str,
        p: float,
        config: StreamConfig,
        window: Window,
        factors: Floats,
        state: ScorerState | None,
    ) -> None:
        self._formula, self._window = formula, window
        fixed = config.alerting.threshold
        self.warm_up = k + formula.linked + (0 if fixed else CALIBRATION)
        # Angles are taken as they come, unless the config asks for a scale.
        method = "none" if (config.features.scale, metric) == ("auto", "cosine") else config.features.scale
        due = np.array([-1, 0])
        self._scaling = Scaling(scales.METHODS.index(method), factors, np.zeros(len(factors)), factors.copy(), due)
        self._threshold = Threshold.untrained(fixed, formula.floor * (1 + 2 / max(1, len(factors))))
        for name, array in self._kept().items() if state else ():
            array[:] = state[name]  # type: ignore[index]
        if fixed:
            self._threshold.level[0] = fixed
        self._graph = _empty_graph(k, formula.linked, metric, p, window, self._scaling.weights)
        self._scratch = np.empty(max(window.capacity, REMEMBERED))
        self._score: Any = as_argument(formula.score, self._graph, 0)
        _rebuild(window.members, self._graph, self._scaling, self._scratch, -1)
        if state is None and len(window) >= k + 1:
            self._calibrate()

    def _kept(self) -> ScorerState:
        scaling, threshold = self._scaling, self._threshold
        return {
            "centres": scaling.centres,
            "weights": scaling.weights,
            "due": scaling.due,
            "level": threshold.level,
            "scores": threshold.scores,
            "counts": threshold.counts,
        }

    def state(self) -> ScorerState:
        return {name: array.copy() for name, array in self._kept().items()}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def _calibrate(self) -> None:
        """Take the threshold from members' scores, so that a change of detector or features needs no new warm-up."""
        slots = np.linspace(0, len(self._window) - 1, 4 * CALIBRATION).astype(np.int64)
        self._score_members(slots, calibrate=True)

    def _score_members(self, slots: Ints, calibrate: bool) -> Floats:
        scores = np.empty(len(slots))
        distances = self._formula.distances if calibrate else 0
        _score_members(self._graph, self._score, slots, scores, self._threshold, distances, self._scratch)
        return scores

    def run(self, points: Points, findings: Findings, start: int) -> int:
        return _run(
            self._window.members,
            self._graph,
            self._score,
            self._scaling,
            self._threshold,
            self._formula.distances,
            self.warm_up,
            self._scratch,
            points,
            findings,
            start,
        )

    def rank(self) -> Ranks:
        span = self._window.span
        if len(self._window) <= self._graph.k:
            return Ranks.undefined(len(self._window))
        _rebuild(self._window.members, self._graph, self._scaling, self._scratch, span.start)
        scores = self._score_members(np.arange(span.start, span.stop), calibrate=False)
        return Ranks(scores, scores)

    def slide(self, head: int, tail: int) -> None:
        graph, capacity = self._graph, self._window.capacity
        move, space = (head, tail, capacity), graph.space
        space = space._replace(
            points=slid(space.points, *move), rough=slid(space.rough, *move, axis=1), slack=slid(space.slack, *move)
        )
        graph = graph._replace(space=space, distinct=np.full((capacity, 2), -1, np.int32))
        if graph.linked:
            graph = graph._replace(**{name: slid(getattr(graph, name), *move) for name in _BY_LIST})
            graph.neighbours[: tail - head] -= head
            graph.oldest[: tail - head] -= head
        if graph.scans.shape[1] != capacity:
            scratch = Scratch.sized(capacity, graph.neighbours.shape[1])
            graph = graph._replace(scratch=scratch, scans=np.empty((2, capacity), np.float32))
            self._scratch = np.empty(max(capacity, REMEMBERED))
        self._graph = graph


_BY_LIST = ("neighbours", "distances", "lengths", "radii", "gates", "oldest", "k_distances")


def _empty_graph(k: int, linked: bool, metric_name: str, p: float, window: Window, weights: Floats) -> Graph:
    metric, norm = metric_and_norm(metric_name, p)
    if metric == COSINE:
        weights = np.ones(len(weights) + 1)
    capacity, axes = window.capacity, len(weights)
    points, rough = np.zeros((capacity, axes)), np.zeros((axes + -axes % 4, capacity), np.float32)
    # More to spare makes each list dearer to keep; fewer makes expiry leave it short more often.
    lists, length = (capacity, k + max(4, 4 * k // 5)) if linked else (1, k)
    return Graph(
        k=k,
        linked=linked,
        marks=window.members.marks,
        space=Space(metric, p, norm, points, weights, np.zeros(axes), rough, np.zeros(capacity, np.float32)),
        scratch=Scratch.sized(capacity, length),
        neighbours=np.zeros((lists, length), np.int32),
        distances=np.zeros((lists, length)),
        lengths=np.zeros(lists, np.int32),
        radii=np.zeros(lists),
        gates=np.zeros(lists, np.float32),
        oldest=np.zeros(lists, np.int32),
        k_distances=np.zeros(lists),
        distinct=np.zeros((capacity, 2), np.int32),
        scans=np.empty((2, capacity), np.float32),
        reached=np.array([-1]),
    )


@inlined
def _embed(members: Members, space: Space, scaling: Scaling, slot: int) -> None:
    point = space.points[slot]
    for feature in range(len(scaling.weights)):
        point[feature] = members.columns[feature, slot]
        if space.metric == COSINE:
            point[feature] = (point[feature] - scaling.centres[feature]) * scaling.weights[feature]
    if space.metric == COSINE:
        to_direction(point)


@inner
def _reproject(members: Members, graph: Graph, scaling: Scaling, scratch: Floats, shrink: float) -> None:
    """Follow a change of scale. A `shrink` of 0 starts from nothing."""
    head, tail, space = members.marks[HEAD], members.marks[TAIL], graph.space
    if shrink == 0.0:
        for slot in range(head, tail):
            _embed(members, space, scaling, slot)
    sample = scratch[: min(tail - head, 31)]
    for axis in range(len(space.origin) if tail > head else 0):
        for at in range(len(sample)):
            sample[at] = space.points[head + at * (tail - head) // len(sample), axis]
        space.origin[axis] = select(sample, len(sample) // 2)
    remeasure(graph, shrink)


@inner
def _follow_window(members: Members, graph: Graph, scaling: Scaling, scratch: Floats, read_only: bool) -> None:
    basis = basis_if_due(members, scaling.due, read_only)
    if basis >= 0:
        least = measure(scaling, members, basis, scratch)
        # Angles obey no such bound.
        _reproject(members, graph, scaling, scratch, 0.0 if graph.space.metric == COSINE and least > 0.0 else least)


@kernel
def _rebuild(members: Members, graph: Graph, scaling: Scaling, scratch: Floats, basis: int) -> None:
    """Make the graph from the window, scaled by the members from `basis` on or, at -1, as the stream would."""
    if basis < 0:
        basis = basis_if_due(members, scaling.due, False)
    if basis >= 0:
        measure(scaling, members, basis, scratch)
    _reproject(members, graph, scaling, scratch, 0.0)


@inlined
def _calibrate(graph: Graph, row: int, score: float, threshold: Threshold, distances: int, scratch: Floats) -> None:
    # Copies score 0, which would make an outlier of every rare value. A few steps between values stand in.
    score = score if score > 0.0 else 3 * distances * gap_around(graph, graph.neighbours[row, 0])
    across = ((graph.marks[TAIL] - graph.marks[HEAD]) / graph.k) ** (1 / len(graph.space.weights))
    observe(threshold, score, across, scratch)


@kernel
def _score_members(
    graph: Graph, score: Score, slots: Ints, scores: Floats, threshold: Threshold, distances: int, scratch: Floats
) -> None:
    for at, slot in enumerate(slots):
        row = slot
        if graph.linked:
            settle(graph, slot)
        else:
            row = search(graph, slot)
        scores[at] = score(graph, row)
        if distances:
            _calibrate(graph, row, scores[at], threshold, distances, scratch)


@kernel
def _run(
    members: Members,
    graph: Graph,
    score: Score,
    scaling: Scaling,
    threshold: Threshold,
    distances: int,
    warm_up: int,
    scratch: Floats,
    points: Points,
    findings: Findings,
    start: int,
) -> int:
    for row in range(start, len(points.times)):
        if not has_room(members, 1):
            return row
        advance(members, points, row)
        if members.age:
            _follow_window(members, graph, scaling, scratch, points.read_only)
        probe, listed = members.marks[TAIL], 0
        placed = place(members, points.values[row], scaling.weights, scratch)
        if placed:
            _embed(members, graph.space, scaling, probe)
            roughen(graph.space, probe)
            listed = search(graph, probe)
            if count(members) >= graph.k + graph.linked:
                findings.score[row] = min(score(graph, listed), 1e300)
                explain(members, graph.neighbours[listed][: graph.k], scaling.weights, findings, row)
        judge(members, findings, row, findings.score[row] / threshold.level[0], warm_up)
        if points.read_only or not placed:
            continue
        learnt = offer(members, points, findings.flags[row], warm_up)
        if points.learning and not np.isnan(findings.score[row]) and (learnt or not findings.flags[row] & SCORED):
            _calibrate(graph, listed, findings.score[row], threshold, distances, scratch)
        if learnt:
            graph.distinct[probe, 0], graph.distinct[probe, 1] = -1, 0
            if graph.linked:
                link_probe(graph)
            learn(members)
            _follow_window(members, graph, scaling, scratch, points.read_only)
    return len(points.times)
