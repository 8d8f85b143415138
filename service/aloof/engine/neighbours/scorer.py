"""Holds an entity's neighbour graph, scale and threshold."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from aloof.engine.distances import AXIS, BY_EQUALITY, COSINE, EUCLIDEAN, HAVERSINE, Space
from aloof.engine.foresight import Foresight
from aloof.engine.graph import BLOCK, STANDING, Graph, look_around
from aloof.engine.index import Index
from aloof.engine.jit import address_of, as_argument
from aloof.engine.lanes import WIDTH
from aloof.engine.lists import row_length, rows, slid_rows
from aloof.engine.metrics.plugins import plugin_named
from aloof.engine.metrics.spaces import plain_space, scaling_for, space_for, tally_for
from aloof.engine.neighbours import kernels
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.neighbours.scouts import MOST_POINTS, NOTHING, Scouts, list_length, refill_lists, reordered
from aloof.engine.neighbours.subspace import Turning
from aloof.engine.projection import STEADY, random_matrix
from aloof.engine.scaling import Scaling
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.sieve import Scratch
from aloof.engine.threshold import CALIBRATION, REMEMBERED, Threshold
from aloof.engine.widened import Widened
from aloof.engine.window import LEARN_NONE, LEFT, Points, Window, slid
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.config import StreamConfig
from aloof.model.verdicts import Findings


class NeighbourScorer:
    def __init__(
        self,
        formula: Formula,
        metric: str,
        p: float,
        config: StreamConfig,
        window: Window,
        factors: Floats,
        state: ScorerState | None,
        position: Sequence[str] | None = None,
    ) -> None:
        self._window, fixed = window, config.alerting.threshold
        self.warm_up = formula.least_members + (0 if fixed else CALIBRATION)
        self._rules = kernels.Rules(
            formula.k, formula.least_members, self.warm_up, formula.distances, formula.sample, float(formula.shortest)
        )
        # With an age, a point that is only scored may change the scale, and the next must find no trace of that.
        tolerance = STEADY if formula.dimensions and metric != "cosine" and not config.window.age else 0.0
        self._scaling = scaling_for(metric, config.features, window, factors)._replace(tolerance=tolerance)
        space = space_for(metric, p, position, window, self._scaling, 0 if formula.dimensions else window.capacity)
        self._plugin = plugin_named(metric) if space.own.plugin else None  # It lasts even if its name is given anew.
        if space.metric == HAVERSINE and np.count_nonzero(space.own.table[AXIS]) < 2:
            self._rules = self._rules._replace(least_members=2**62)  # With no position, there is no score.
        self._threshold = threshold_for(formula, space, len(factors), fixed)
        self._graph, self._aids = _empty(formula, space, window, self._scaling)
        for name, array in self._kept().items():
            if state and state[name].shape == array.shape:  # A window of another size may do without a projection.
                array[:] = state[name]
        if fixed:
            self._threshold.level[0] = fixed
        self._scratch = np.empty(max(window.capacity, REMEMBERED))
        self._scouts, self._without_lists = Scouts(), len(window)
        self._score: Any = as_argument(formula.score, self._graph, self._aids, 0)
        kernels.rebuild(window.members, self._graph, self._aids, self._scaling, self._scratch, -1)
        if state is None and not fixed and self._can_rank:
            # So that a change of detector or features needs no new warm-up.
            self._score_members(np.linspace(0, len(window) - 1, 4 * CALIBRATION).astype(np.int64), calibrate=True)

    @property
    def _can_rank(self) -> bool:
        return len(self._window) >= max(self._rules.k + 1, self._rules.least_members)

    def _kept(self) -> ScorerState:
        scaling, threshold, tally = self._scaling, self._threshold, self._graph.space.own.tally
        return {
            **({"counted": tally[:2]} if len(tally) else {}),
            "centres": scaling.centres,
            "weights": scaling.weights,
            "due": scaling.due,
            "level": threshold.level,
            "scores": threshold.scores,
            "counts": threshold.counts,
            "projection": self._aids.projection,
        }

    def state(self) -> ScorerState:
        return {name: array.copy() for name, array in self._kept().items()}

    @property
    def arrays(self) -> tuple[Graph, Aids]:
        return self._graph, self._aids

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def _score_members(self, slots: Ints, calibrate: bool) -> Ranks:
        scoring, ranks = (self._graph, self._aids, self._score, self._rules), np.empty((2, len(slots)))
        kernels.score_members(*scoring, self._threshold, self._scratch, slots, ranks, calibrate)
        return Ranks(*ranks)

    def run(self, points: Points, findings: Findings, start: int) -> int:
        self._refill_for(points, len(points.times) - start)
        while left := len(points.times) - start:
            turn, ahead = left, NOTHING
            if left > 1 and not self._rules.sample:
                turn, ahead = self._scouts.next_turn(self._graph, left, partial(self._steady, points))
            score = partial(self._score_rows, points, findings, ahead, start, turn)
            if ahead is not NOTHING:
                values, run = points.values[start:], reordered(self._graph)
                kernels.line_up(self._window.members, *self.arrays, self._scaling, values, ahead, run)
                start += self._scouts.alongside(self._graph, ahead, score)
                continue
            self._scouts.rested_for(scored := score())
            start += scored
            if scored < turn:
                break
        return start

    def _score_rows(self, points: Points, findings: Findings, ahead: Foresight, start: int, count: int) -> int:
        scoring = self._graph, self._aids, self._score, self._rules, self._scaling, self._threshold, self._scratch
        return kernels.run(self._window.members, *scoring, points, findings, ahead, start, start + count) - start

    def _refill_for(self, points: Points, count: int) -> None:
        """A point needs up to k squared lists. Points that are only scored may be the last that this copy sees."""
        if self._without_lists > 0:
            self._without_lists -= (needed := count * self._graph.k ** (1 if points.read_only else 2))
            if 4 * needed >= len(self._window) and count > 1:
                refill_lists(self._graph)
                self._without_lists = 0

    def _steady(self, points: Points) -> int:
        """How many points fit beyond the probe, and are likely to come before the scale next changes."""
        window = self._window
        room: int = window.capacity - 1 - window.span.stop
        if points.read_only or not points.learning or window.members.learn == LEARN_NONE:
            return room
        return min(room, int(self._scaling.due[1] - window.members.marks[LEFT]) - len(window))

    def rank(self) -> Ranks:
        span, scaling = self._window.span, self._scaling._replace(tolerance=0.0)
        if not self._can_rank:
            return Ranks.undefined(len(self._window))
        kernels.rebuild(self._window.members, self._graph, self._aids, scaling, self._scratch, span.start)
        refill_lists(self._graph)
        return self._score_members(np.arange(span.start, span.stop), calibrate=False)

    def slide(self, head: int, tail: int) -> None:
        graph, aids, capacity = self._graph, self._aids, self._window.capacity
        move, padded, space = (head, tail, capacity), (head, tail, capacity + WIDTH), graph.space
        space = space._replace(
            points=slid_rows(space.points, *move),
            rough=slid(space.rough, *padded, axis=1),
            slack=slid(space.slack, *move),
        )
        if (own := space.own).exact:
            tally = tally_for(capacity, own.tally[:2]) if len(own.tally) else own.tally
            space = space._replace(own=own._replace(columns=self._window.members.columns, tally=tally))
        whole = aids.whole._replace(points=slid(aids.whole.points, *move)) if len(aids.projection) else space
        graph = graph._replace(space=space, distinct=slid(graph.distinct, 0, 0, capacity))
        graph.distinct[: tail - head] = -1
        aids = aids._replace(whole=whole)
        if graph.linked:
            graph = graph._replace(standing=slid(graph.standing, *move), radii=slid(graph.radii, *move))
            lists: dict[str, Any] = {
                name: slid_rows(getattr(graph, name), *move) for name in ("neighbours", "distances")
            }
            graph = graph._replace(gates=slid(graph.gates, *padded), **lists)
            graph = graph._replace(dues=np.full(capacity // BLOCK + 1, -1, np.int32))
            graph.neighbours[: tail - head] -= head
            graph.standing["oldest"][: tail - head] -= head
        if len(aids.notes):
            graph = graph._replace(changed=slid(graph.changed, *move))
            aids = aids._replace(notes=slid(aids.notes, *move), by_slot=np.full(capacity, np.nan))
        graph.tree.slide(head)
        graph.reached[0] = -1
        if len(graph.scratch.picked) != 2 * capacity + 1:
            graph = graph._replace(**_for_searching(space, capacity, graph.k, graph.linked))
            self._scratch = np.empty(max(capacity, REMEMBERED))
        self._graph, self._aids = graph, aids


def threshold_for(formula: Formula, space: Space, features: int, fixed: float | None) -> Threshold:
    floor = formula.floor * (1 + 2 / max(1, space.own.dimensions or features))
    return Threshold.untrained(fixed, floor)._replace(trims=not space.own.table[BY_EQUALITY].any())


def _for_searching(space: Space, capacity: int, k: int, is_linked: bool) -> dict[str, Any]:
    axes = 0 if space.own.scan else len(space.rough)
    return {
        "scratch": Scratch.sized(capacity, axes, list_length(k, is_linked)),
        "tree": Index.sized(capacity, axes),
        "widened": Widened.sized(min(capacity // 16, MOST_POINTS) * is_linked, axes),
    }


def _empty(formula: Formula, space: Space, window: Window, scaling: Scaling) -> tuple[Graph, Aids]:
    whole, weights, capacity, k = space, space.weights, window.capacity, formula.candidates or formula.k
    if formula.dimensions:
        origin = whole.origin if whole.metric == COSINE else scaling.centres
        whole = whole._replace(points=np.zeros((capacity, len(weights))), origin=origin)
        space = plain_space(EUCLIDEAN, 2.0, EUCLIDEAN, np.ones(formula.dimensions), capacity)
    lists, length = (capacity, row_length(k)) if formula.linked else (1, k)
    graph = Graph(
        k=k,
        linked=formula.linked,
        marks=window.members.marks,
        space=space,
        **_for_searching(space, capacity, k, formula.linked),
        neighbours=rows(lists, length, np.int32),
        distances=rows(lists, length, np.float64),
        standing=np.zeros(lists, STANDING),
        radii=np.zeros(lists),
        gates=np.zeros((capacity + WIDTH) * formula.linked, np.float32),
        dues=np.full(lists // BLOCK + 1, -1, np.int32),
        changed=np.ones(lists if formula.notes else 0, np.uint8),
        distinct=np.zeros((capacity, 3), np.int32),
        unsettled=np.empty(16 * k, np.int32),
        scans=np.empty((0, 0), np.float32),
        reached=np.array([-1]),
    )
    graph = graph._replace(look_around=address_of(look_around, graph, 0, 0))
    projection = random_matrix(len(weights), formula.dimensions).copy() if formula.dimensions else np.empty((0, 0))
    noted = capacity if formula.notes else 0
    return graph, Aids(
        settings=np.array(formula.settings, np.float64),
        evidence=np.zeros(1),
        nearest=np.zeros(k, np.int32),
        chosen=np.zeros(2, np.int64),
        votes=np.zeros(formula.votes),
        work=np.zeros((formula.work_rows, len(weights) + 1)),
        by_slot=np.full(noted, np.nan),
        notes=np.zeros((noted, formula.notes)),
        memo=np.full(3, np.nan),
        projection=projection,
        turning=Turning.of(projection if formula.fitted else projection[:, :0]),
        whole=whole,
    )
