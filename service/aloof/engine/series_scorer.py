"""`auto` for a series: has the window held anything like this row, and anything like the mean of the last rows?"""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner, kernel
from aloof.engine.order import copy_into, least_of, quantile
from aloof.engine.scaling import basis_if_due
from aloof.engine.scorer import ScorerState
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
    show_neighbour,
    slid,
)
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.config import StreamConfig
from aloof.model.verdicts import Findings

SPAN = 16
"""The rows in a mean. The latest as many are not compared with, so that a fault cannot vouch for itself."""
WARM_UP = 100
ROW, MEAN = 0, 1


class Series(NamedTuple):
    means: Floats
    """Like the window's columns."""
    recent: Floats
    """The rows before the probe, learnt or not, oldest first. NaN before there were any."""
    weights: Floats
    """By view and feature: one over the distance that makes a row novel."""
    usual: Floats
    """By feature: the low end, middle and high end of the window."""
    due: Ints
    factors: Floats
    threshold: float
    scratch: Floats


class SeriesScorer:
    warm_up = WARM_UP

    def __init__(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> None:
        self._window, features = window, len(factors)
        self._series = Series(
            means=slid(state["means"][:] if state else window.members.columns[:], 0, len(window), window.capacity, 1),
            recent=np.full((features, SPAN - 1), np.nan),
            weights=np.ones((2, features)),
            usual=np.zeros((3, features)),
            due=np.array([-1, 0]),
            factors=factors,
            threshold=config.alerting.threshold or 1.0,
            scratch=np.empty(window.capacity),
        )
        if state:
            for name in _KEPT:
                getattr(self._series, name)[:] = state[name]
        else:
            _adopt(window.members, self._series)

    def state(self) -> ScorerState:
        kept = {name: getattr(self._series, name).copy() for name in _KEPT}
        return {**kept, "means": self._series.means[:, self._window.span].copy()}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def run(self, points: Points, findings: Findings, start: int) -> int:
        return _run(self._window.members, self._series, points, findings, start)

    def slide(self, head: int, tail: int) -> None:
        capacity = self._window.capacity
        means = slid(self._series.means, head, tail, capacity, axis=1)
        self._series = self._series._replace(means=means, scratch=np.empty(capacity))

    def rank(self) -> Floats:
        scores = np.full(len(self._window), np.nan)
        _rank(self._window.members, self._series, scores)
        return scores


_KEPT = ("recent", "weights", "usual", "due")


@inlined
def _take_mean(members: Members, series: Series, slot: int, remember: bool) -> None:
    for feature, recent in enumerate(series.recent):
        value, offset, rows = members.columns[feature, slot], 0.0, 1
        for earlier in recent:
            if not np.isnan(earlier):
                offset, rows = offset + (earlier - value), rows + 1
        series.means[feature, slot] = value + offset / rows
        if remember:
            for at in range(len(recent) - 1):
                recent[at] = recent[at + 1]
            recent[-1] = value


@inner
def _follow_window(members: Members, series: Series, read_only: bool) -> None:
    basis = basis_if_due(members, series.due, read_only)
    if basis < 0:
        return
    features = len(series.factors)
    for view in (ROW, MEAN):
        apart = SPAN if view == MEAN else 1
        for feature in range(features):
            values = (series.means if view == MEAN else members.columns)[feature][basis : members.marks[TAIL]]
            copy = copy_into(series.scratch[: len(values)], values)
            low, middle, high = quantile(copy, 0.001), quantile(copy, 0.5), quantile(copy, 0.999)
            steps = series.scratch[: max(0, len(values) - apart)]
            for at in range(len(steps)):
                steps[at] = abs(values[at + apart] - values[at])
            noise = quantile(steps, 0.5) / 0.954 if len(steps) else 0.0
            unit = max(0.03 ** (1 / features) * (high - low), 1.5 * noise)
            if unit < 1e-100:
                unit = 1e-3 * (abs(middle) if abs(middle) > 1e-90 else 1.0)
            series.weights[view, feature] = series.factors[feature] / unit
            if view == ROW:
                series.usual[0, feature], series.usual[1, feature], series.usual[2, feature] = low, middle, high


@inner
def _distances(columns: Floats, weights: Floats, slot: int, start: int, out: Floats) -> float:
    """Chebyshev distances from a slot to those from `start` on. Returns the least."""
    for feature in range(len(weights)):
        column, value, weight = columns[feature][start : start + len(out)], columns[feature, slot], weights[feature]
        for at in range(len(out)):
            out[at] = max(out[at] if feature else 0.0, abs(column[at] - value) * weight)
    return least_of(out)


@inlined
def _novelty(members: Members, series: Series, slot: int, start: int, stop: int) -> tuple[float, float]:
    """In each view. Leaves the row's distances in the scratch."""
    out = series.scratch[: max(0, stop - start)]
    of_mean = _distances(series.means, series.weights[MEAN], slot, start, out)
    return _distances(members.columns, series.weights[ROW], slot, start, out), of_mean


@inlined
def _explain(members: Members, series: Series, view: int, least: float, findings: Findings, row: int) -> None:
    nearest, probe, blame = 0, members.marks[TAIL], 0.0
    while series.scratch[nearest] > least:
        nearest += 1
    show_neighbour(members, findings, row, 0, members.marks[HEAD] + nearest)
    columns, share = series.means if view == MEAN else members.columns, findings.share[row]
    for feature in range(len(share)):
        margin = series.threshold / series.weights[ROW, feature]
        findings.low[row, feature] = series.usual[0, feature] - margin
        findings.expected[row, feature] = series.usual[1, feature]
        findings.high[row, feature] = series.usual[2, feature] + margin
        findings.deviation[row, feature] = columns[feature, probe] - series.usual[1, feature]
        gap = abs(findings.deviation[row, feature]) * series.weights[view, feature]
        share[feature] = min(gap, 1e150) ** 2
        blame += share[feature]
    for feature in range(len(share)):
        share[feature] = share[feature] / blame if blame > 0.0 else 1 / len(share)


@kernel
def _run(members: Members, series: Series, points: Points, findings: Findings, start: int) -> int:
    for row in range(start, len(points.times)):
        if not has_room(members):
            return row
        advance(members, points, row)
        _follow_window(members, series, points.read_only)
        head, probe = members.marks[HEAD], members.marks[TAIL]
        placed = place(members, points.values[row], series.weights[ROW], series.scratch)
        if placed:
            _take_mean(members, series, probe, not points.read_only)
            if count(members):
                of_row, of_mean = _novelty(members, series, probe, head, probe - min(SPAN, count(members) // 4))
                findings.score[row] = max(of_row, of_mean)
                _explain(members, series, MEAN if of_mean > of_row else ROW, of_row, findings, row)
        judge(members, findings, row, series.threshold, WARM_UP)
        if placed and not points.read_only and offer(members, points, findings.flags[row], WARM_UP):
            learn(members)
            _follow_window(members, series, points.read_only)
    return len(points.times)


@kernel
def _adopt(members: Members, series: Series) -> None:
    for slot in range(members.marks[HEAD], members.marks[TAIL]):
        _take_mean(members, series, slot, True)
    _follow_window(members, series, False)


@kernel
def _rank(members: Members, series: Series, scores: Floats) -> None:
    head, tail, apart = members.marks[HEAD], members.marks[TAIL], min(SPAN, count(members) // 4)
    for slot in range(head, tail if tail - head > 1 else head):
        before = _novelty(members, series, slot, head, slot - apart)
        after = _novelty(members, series, slot, min(slot + apart + 1, tail), tail)
        scores[slot - head] = max(min(before[ROW], after[ROW]), min(before[MEAN], after[MEAN]))
