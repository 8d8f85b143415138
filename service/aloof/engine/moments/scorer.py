"""Tests each point against the window's moments, and then moves them on."""

from typing import NamedTuple

import numpy as np

from aloof.engine.explanation import find_nearest
from aloof.engine.jit import direct, inlined, inner, kernel
from aloof.engine.moments.distance import Ruler, calibrate, dimensions, distance
from aloof.engine.moments.running import Moments, measure, update
from aloof.engine.moments.significance import GRUBBS, MAHALANOBIS, NO_LIMITS, Limits, Significance
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.turn import advance, judge, learn, offer, place, show_neighbour
from aloof.engine.window import HEAD, TAIL, Members, Points, Window, count, has_room
from aloof.model.arrays import Bools, Floats, Ints, Slots
from aloof.model.config import StreamConfig
from aloof.model.verdicts import NEIGHBOURS_SHOWN, OUTLIER, Findings

WARM_UP = 30


class Trial(NamedTuple):
    method: int
    fixed: float
    """The score at which severity is 1, or 0 to go by the critical value."""
    warm_up: int
    ruler: Ruler
    scratch: Floats
    """One place a slot."""
    nearest: Slots
    nearest_gaps: Floats


class MomentsScorer:
    def __init__(
        self, test: Significance, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None
    ) -> None:
        self._test, self._window, self._limits = test, window, NO_LIMITS
        jointly = test.method == MAHALANOBIS and test.features < config.window.size
        self.warm_up = max(WARM_UP, 3 * test.features * jointly)
        buffers = np.empty(window.capacity), np.empty(NEIGHBOURS_SHOWN, np.int32), np.empty(NEIGHBOURS_SHOWN)
        fixed = float(config.alerting.threshold or 0)
        self._trial = Trial(test.method, fixed, self.warm_up, Ruler.of(factors), *buffers)
        self._moments = Moments.blank(test.features, jointly)
        if state and state["pivots"].shape == self._moments.pivots.shape:
            for name, array in self._moments._asdict().items():
                array[:] = state[name]
        else:
            self._measure(np.empty(0))

    def state(self) -> ScorerState:
        return {name: array.copy() for name, array in self._moments._asdict().items()}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def slide(self, head: int, tail: int) -> None:
        if len(self._trial.scratch) != self._window.capacity:
            self._trial = self._trial._replace(scratch=np.empty(self._window.capacity))

    def run(self, points: Points, findings: Findings, start: int) -> int:
        members, tested = self._window.members, np.empty((len(points.times), 3), np.int64)
        while True:
            learnt = members, self._moments, self._trial, self._limits
            start, explained, wanted = _run(*learnt, points, findings, start, tested)
            if explained:
                rows, held, spanned = tested[:explained].T
                findings.p_value[rows] = self._test.p_values(findings.p_value[rows], held, spanned)
            if wanted < 0:
                return start
            self._limits = self._test.limits(len(self._window), wanted)

    def rank(self) -> Ranks:
        """Each member is part of the moments that it is measured by, as in the textbooks."""
        if (held := len(self._window)) < 2:
            return Ranks.undefined(held)
        self._measure(distances := np.empty(held))
        scores = distances**2 * (held / (held - 1)) if self._test.method == MAHALANOBIS else distances
        return Ranks(scores, scores)

    def _measure(self, distances: Floats) -> None:
        span = self._window.span
        _measure(self._moments, self._trial.ruler, self._window.members.columns, span.start, span.stop, distances)


@kernel
def _measure(moments: Moments, ruler: Ruler, columns: Floats, first: int, last: int, distances: Floats) -> None:
    """Work the moments out afresh, and then as many members' distances as there is room for."""
    measure(moments, columns, first, last, ruler.gaps)
    calibrate(ruler, moments, last - first)
    for at in range(len(distances)):
        distances[at] = distance(ruler, moments, last - first, columns, first + at)[0]


@inlined
def _score(method: int, gap: float, held: int) -> float:
    if method == MAHALANOBIS:
        return gap * gap * (held / (held - 1))
    if method == GRUBBS:  # The point moves the mean and adds to the spread.
        pull = held / (held + 1)
        return float(gap * pull * np.sqrt(held / (held - 1 + pull * gap * gap)))
    return gap


@inlined
def _explain(moments: Moments, ruler: Ruler, reach: float, findings: Findings, row: int) -> None:
    """The usual range extends to the distance `reach`."""
    features, total = len(ruler.gaps), 0.0
    for feature in range(features):
        total += ruler.blame[feature]
    each, rest = (1 / total, 0.0) if total > 1e-300 else (0.0, 1 / features)
    for feature in range(features):
        mean, margin = moments.origins[feature] + moments.offsets[feature], reach / ruler.weights[feature]
        findings.expected[row, feature], findings.deviation[row, feature] = mean, ruler.gaps[feature]
        findings.low[row, feature], findings.high[row, feature] = mean - margin, mean + margin
        findings.share[row, feature] = ruler.blame[feature] * each + rest


@inner
def _show_nearest(members: Members, trial: Trial, findings: Findings, row: int) -> None:
    for rank in range(find_nearest(members, trial.ruler.weights, trial.scratch, trial.nearest, trial.nearest_gaps)):
        show_neighbour(members, members.columns, findings, row, rank, trial.nearest[rank])


@inlined
def _follow_expiry(members: Members, moments: Moments, head: int, gaps: Floats) -> None:
    """One member at a time, so that the bits do not depend on how many went at once."""
    for first in range(head + 1, members.marks[HEAD] + 1):
        update(moments, members.columns, first, members.marks[TAIL], False, gaps)


@direct
@kernel
def _run(
    members: Members,
    moments: Moments,
    trial: Trial,
    limits: Limits,
    points: Points,
    findings: Findings,
    start: int,
    tested: Ints,
) -> tuple[int, int, int]:
    """Returns the first row not done, the rows of `tested` in use, and the dimensions that it lacks limits for, or -1.

    A point to be explained gets its distance in place of its p-value, and its row, members and dimensions in `tested`.
    """
    ruler, explained = trial.ruler, 0
    for row in range(start, len(points.times)):
        if not has_room(members, 1):
            return row, explained, -1
        head = members.marks[HEAD]
        advance(members, points, row)
        _follow_expiry(members, moments, head, ruler.gaps)
        head, held = members.marks[HEAD], count(members)
        spanned, at = dimensions(moments, held), held - limits.fewest
        if held >= 2 and not (spanned == limits.dimensions and 0 <= at < len(limits.distances)):
            return row, explained, spanned
        calibrate(ruler, moments, held)
        placed = place(members, points.values[row], ruler.weights, trial.scratch)
        ratio = unweighted = np.nan
        if placed and held >= 2:
            gap, unweighted = distance(ruler, moments, held, members.columns, members.marks[TAIL])
            score = findings.score[row] = _score(trial.method, gap, held)
            if not trial.fixed:
                ratio, reach = gap / limits.distances[at], limits.distances[at]
            elif trial.method == MAHALANOBIS:
                ratio, reach = np.sqrt(score / trial.fixed), np.sqrt(trial.fixed)
            else:
                ratio, reach = score / trial.fixed, trial.fixed
            _explain(moments, ruler, reach / members.sensitivity, findings, row)
        judge(members, findings, row, ratio, trial.warm_up)
        if not np.isnan(ratio) and (points.explain or findings.flags[row] & OUTLIER):
            _show_nearest(members, trial, findings, row)
            findings.p_value[row] = unweighted
            tested[explained, 0], tested[explained, 1], tested[explained, 2] = row, held, spanned
            explained += 1
        if placed and not points.read_only and offer(members, points, findings.flags[row], trial.warm_up):
            learn(members)
            update(moments, members.columns, head, members.marks[TAIL], True, ruler.gaps)
            _follow_expiry(members, moments, head, ruler.gaps)
    return len(points.times), explained, -1
