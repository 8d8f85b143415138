"""Runs OddBall: each edge is put in the graph, scored there, and taken out again unless it is learnt."""

from math import exp
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.graphs import signs
from aloof.engine.graphs.egonets import Egonets, change
from aloof.engine.graphs.eigenvalues import use_eigenvalues
from aloof.engine.graphs.probe import blame, put
from aloof.engine.graphs.signs import END, HEAVY, NOTES, SCORE, SIGNS, most_unusual, observe, read_signs, strongest
from aloof.engine.jit import inlined, kernel
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.turn import advance, judge, learn, offer
from aloof.engine.window import HEAD, TAIL, Members, Points, Window, count, has_room
from aloof.model.arrays import Bools, Floats
from aloof.model.categories import spelt
from aloof.model.explanations import quoted
from aloof.model.verdicts import OUTLIER, Findings

WARM_UP = 100


class Setup(NamedTuple):
    source: int
    target: int
    weight: int
    """The places of the features. -1 if there are no weights."""
    fixed: float
    """The config's threshold, or 0."""
    history: Floats
    notes: Floats


class EdgeScorer:
    warm_up = WARM_UP

    def __init__(self, names: tuple[str, ...], fixed: float | None, window: Window, state: ScorerState | None) -> None:
        """`names` are those of the source, the target and the weight."""
        source, target, weight = (-1 if at is None else at for at in map(window.legend.place, names))
        history = state["history"].copy() if state else signs.new_history()
        self._window = window
        self._setup = Setup(source, target, weight, float(fixed or 0), history, np.zeros((SIGNS, NOTES)))
        self._build(observing=not state)

    def _build(self, observing: bool) -> None:
        self._room = min(2 * self._window.capacity, self._window.members.size + 1)
        self._graph = Egonets.with_room(self._room)
        _fill(self._window.members, self._graph, self._setup, observing)

    def slide(self, head: int, tail: int) -> None:
        needed = min(self._window.capacity, self._window.members.size + 1)
        if not needed <= self._room <= 8 * needed:
            self._build(observing=False)

    def state(self) -> ScorerState:
        return {"history": self._setup.history.copy()}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def run(self, points: Points, findings: Findings, start: int) -> int:
        reasons = np.empty((min(len(points.times) - start, self._window.capacity), NOTES + 1))
        while True:
            stop = _run(self._window.members, self._graph, self._setup, reasons, points, findings, start)
            wanted = ~np.isnan(findings.score[start:stop]) if points.explain else findings.flags[start:stop] & OUTLIER
            for at in wanted.nonzero()[0].tolist():
                self._window.legend.remarks[start + at] = self._remark(points.values[start + at], reasons[at])
            if stop - start < len(reasons) or stop == len(points.times):
                return stop
            start = stop

    def _remark(self, values: Floats, reason: Floats) -> dict[str, Any]:
        score, end, found, expected, neighbours, link, sign = reason.tolist()
        ends = [str(spelt(values.item(at), self._window.legend.texts)) for at in self._setup[:2]]
        if not score:
            return {"summary": f"nothing stands out about {quoted(ends[0])} or {quoted(ends[1])}"}
        node, far, usual = ends[int(end)], ends[1 - int(end)], _amount(exp(expected))
        if sign == signs.FANNING:
            pattern, detail = "near-star", f"it reaches {exp(found):,.0f} targets, where {usual} would be usual"
        elif sign < HEAVY:
            pattern = "near-star" if sign == signs.SPARSE else "near-clique"
            detail = (
                f"it and its {neighbours:,.0f} neighbours have {exp(found):,.0f} links, where {usual} would be usual"
            )
        else:
            pattern, detail = "heavy edge", f"its link with {quoted(far)} weighs {_amount(link)}, where "
            detail += f"{usual} would be usual for all links around it" if sign == HEAVY else "its others are light"
        return {"node": node, "pattern": pattern, "summary": f"{pattern} at {quoted(node)}: {detail}"}

    def rank(self) -> Ranks:
        ranks, members = Ranks.undefined(len(self._window)), self._window.members
        use_eigenvalues(self._graph)
        _rank(members, self._graph, self._setup, *ranks)
        return ranks


def _amount(number: float) -> str:
    return f"{number:,.0f}" if 100 <= number < 1e15 else f"{number:.3g}"


@inlined
def _edge(members: Members, setup: Setup, slot: int) -> tuple[float, float, float]:
    columns = members.columns
    weight = columns[setup.weight, slot] if setup.weight >= 0 else 1.0
    return columns[setup.source, slot], columns[setup.target, slot], weight


@inlined
def _take_out(members: Members, graph: Egonets, setup: Setup, start: int, stop: int) -> None:
    for slot in range(start, stop):
        source, target, weight = _edge(members, setup, slot)
        change(graph, source, target, weight, -1)


@kernel
def _fill(members: Members, graph: Egonets, setup: Setup, observing: bool) -> None:
    for at in range(count(members)):
        source, target, weight = _edge(members, setup, members.marks[HEAD] + at)
        change(graph, source, target, weight, 1)
        if observing:
            read_signs(graph, source, target, setup.notes)
            observe(setup.history, setup.notes, at)


@kernel
def _rank(members: Members, graph: Egonets, setup: Setup, scores: Floats, evidence: Floats) -> None:
    for at in range(len(scores)):
        source, target, weight = _edge(members, setup, members.marks[HEAD] + at)
        read_signs(graph, source, target, setup.notes)
        scores[at], evidence[at] = setup.notes[strongest(setup.notes), SCORE], abs(weight)


@kernel
def _run(
    members: Members, graph: Egonets, setup: Setup, reasons: Floats, points: Points, findings: Findings, start: int
) -> int:
    """Each row of `reasons` takes the notes on a point's deciding sign, and then which sign that is."""
    marks, notes, stop = members.marks, setup.notes, min(len(points.times), start + len(reasons))
    for row in range(start, stop):
        if not has_room(members, 1):
            return row
        head, values = marks[HEAD], points.values[row]
        advance(members, points, row)
        _take_out(members, graph, setup, head, marks[HEAD])
        if np.isnan(values[setup.source] + values[setup.target]):
            judge(members, findings, row, np.nan, WARM_UP)
            continue
        put(members, values)
        if setup.weight >= 0 and np.isnan(values[setup.weight]):
            members.columns[setup.weight, marks[TAIL]] = 1.0
        source, target, weight = _edge(members, setup, marks[TAIL])
        change(graph, source, target, weight, 1)
        read_signs(graph, source, target, notes)
        sign = strongest(notes)
        findings.score[row] = notes[sign, SCORE]
        if setup.fixed:
            ratio = findings.score[row] / setup.fixed
        else:
            sign, ratio = most_unusual(graph, setup.history, notes)
        if not count(members):  # There is nothing to compare it with.
            findings.score[row] = ratio = np.nan
        judge(members, findings, row, ratio, WARM_UP)
        for note in range(NOTES):
            reasons[row - start, note] = notes[sign, note]
        reasons[row - start, NOTES] = sign
        if sign >= HEAVY and setup.weight >= 0:
            blame(findings, row, setup.weight)
            findings.deviation[row, setup.weight] = notes[sign, signs.LINK]
        else:
            blame(findings, row, setup.target if notes[sign, END] else setup.source)
        if not points.read_only and offer(members, points, findings.flags[row], WARM_UP):
            observe(setup.history, notes, count(members))
            head = marks[HEAD]
            learn(members)
            _take_out(members, graph, setup, head, marks[HEAD])
        else:
            change(graph, source, target, weight, -1)
    return stop
