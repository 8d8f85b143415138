"""Cuts a batch into runs for the inner scorers, and has the entity's window learn what they have learnt."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aloof.engine.explanation import explain, find_nearest
from aloof.engine.jit import direct, kernel
from aloof.engine.scorer import Scorer, ScorerState
from aloof.engine.turn import advance, judge, learn, offer, place
from aloof.engine.window import TAIL, Members, Points, Window, count
from aloof.model.arrays import Bools, Floats, Slots
from aloof.model.config import StreamConfig
from aloof.model.verdicts import OUTLIER, Findings, Remarks

EXPLAINED_BY = 10
NOTHING = np.empty(0)

MakeScorer = Callable[[StreamConfig, Window, Floats, ScorerState | None], Scorer]


class Buffers(NamedTuple):
    gaps: Floats
    neighbours: Slots
    distances: Floats


def prefixed(prefix: str, state: ScorerState) -> ScorerState:
    return {f"{prefix}.{name}": array for name, array in state.items()}


def under(prefix: str, state: ScorerState) -> ScorerState:
    return {name.partition(".")[2]: array for name, array in state.items() if name.partition(".")[0] == prefix}


def copy_verdicts(found: Findings, findings: Findings) -> None:
    for name in ("score", "severity", "flags", "progress", "p_value"):
        getattr(findings, name)[:] = getattr(found, name)


def take_remarks(window: Window) -> Remarks:
    remarks, window.legend.remarks = window.legend.remarks, {}
    return remarks


class NestedScorer(ABC):
    warm_up: int

    def __init__(self, window: Window, weights: Floats) -> None:
        """`weights` find the member from which a missing value is taken."""
        self._window, self._weights = window, weights
        self._essential: list[int] = []
        """Features that cannot be borrowed. A point without one is neither scored nor learnt."""
        self._buffers = Buffers(np.empty(window.capacity), np.empty(EXPLAINED_BY, np.int32), np.empty(EXPLAINED_BY))

    @abstractmethod
    def _score(self, points: Points, findings: Findings) -> Remarks:
        """Each point has all its values, or none. This has to call `_keep_step`."""

    def _rows_ahead(self, points: Points) -> int:
        """The most that `_score` can take now."""
        return len(points.times)

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def slide(self, head: int, tail: int) -> None:
        self._buffers = self._buffers._replace(gaps=np.empty(self._window.capacity))

    def run(self, points: Points, findings: Findings, start: int) -> int:
        # A missing value comes from the window, which therefore has to be up to date for that row.
        breaks = iter((start + np.flatnonzero(np.isnan(points.values[start:]).any(axis=1))).tolist())
        next_break = start
        while start < len(points.times) and (room := self._window.room(len(points.times) - start)):
            while next_break <= start:
                next_break = next(breaks, len(points.times))
            span = slice(start, start := min(start + room, start + self._rows_ahead(points), next_break))
            some = points._replace(values=points.values[span].copy(), times=points.times[span], seqs=points.seqs[span])
            if np.isnan(some.values[0, self._essential]).any():
                some.values[0] = np.nan
            _fill_first(self._window.members, some, self._weights, self._buffers.gaps)
            remarks = self._score(some, findings.part(span))
            self._window.legend.remarks |= {span.start + at: remark for at, remark in remarks.items()}
        return start

    def _keep_step(self, points: Points, findings: Findings, usual: Floats = NOTHING, ratios: Floats = NOTHING) -> None:
        """With `ratios`, it judges the points. With `usual` middles, lows and highs, it explains them."""
        tasks = usual.reshape(3, -1), ratios
        _keep_step(self._window.members, points, self._weights, self.warm_up, self._buffers, *tasks, findings)


@direct
@kernel
def _fill_first(members: Members, points: Points, weights: Floats, scratch: Floats) -> None:
    advance(members, points, 0)
    for feature in range(len(weights) if place(members, points.values[0], weights, scratch) else 0):
        points.values[0, feature] = members.columns[feature, members.marks[TAIL]]


@direct
@kernel
def _keep_step(
    members: Members,
    points: Points,
    weights: Floats,
    warm_up: int,
    buffers: Buffers,
    usual: Floats,
    ratios: Floats,
    findings: Findings,
) -> None:
    for row in range(len(points.times)):
        advance(members, points, row)
        if len(ratios):
            judge(members, findings, row, ratios[row], warm_up)
        if not place(members, points.values[row], weights, buffers.gaps):
            continue
        if usual.size and count(members) and (points.explain or findings.flags[row] & OUTLIER):
            found = find_nearest(members, weights, buffers.gaps, buffers.neighbours, buffers.distances)
            explain(members, buffers.neighbours[:found], weights, findings, row)
        else:
            for feature in range(usual.shape[1]):
                findings.expected[row, feature] = usual[0, feature]
                findings.low[row, feature], findings.high[row, feature] = usual[1, feature], usual[2, feature]
        if not points.read_only and offer(members, points, findings.flags[row], warm_up):
            learn(members)
