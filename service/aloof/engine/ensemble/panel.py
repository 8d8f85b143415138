"""Neighbour detectors that share one graph, as one formula that calls theirs."""

from collections.abc import Sequence

import numpy as np

from aloof.engine.detectors.base import DistanceDetector
from aloof.engine.distances import dimensions
from aloof.engine.graph import Graph, row_of
from aloof.engine.jit import as_argument, direct, formula, kernel
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.neighbours.scorer import threshold_for
from aloof.engine.nested.base import prefixed, under
from aloof.engine.pins import call_at
from aloof.engine.scorer import ScorerState, run_through
from aloof.engine.settling import gap_around
from aloof.engine.threshold import CALIBRATION, REMEMBERED, Threshold, observe
from aloof.engine.window import HEAD, LEARN_ALL, TAIL, Points, Window, WindowState
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig
from aloof.model.verdicts import Findings

MOST_ROWS = 512
"""Points that are scored at a time."""
_KEPT = ("level", "scores", "counts")


@formula
def _vote(graph: Graph, aids: Aids, slot: int) -> float:
    """The settings hold the number of formulas, then each one's address and the ends of its own settings.

    A row of votes holds each one's score and evidence, then the gap around a pile and the window's width.
    """
    settings, votes, is_piled = aids.settings, aids.votes[aids.chosen[1] % MOST_ROWS], False
    for at in range(int(settings[0])):
        own = Aids(*((settings[int(settings[3 * at + 2]) : int(settings[3 * at + 3])],) + aids[1:]))  # noqa: RUF005
        aids.evidence[0] = np.nan
        votes[2 * at] = min(call_at(int(settings[3 * at + 1]), (graph, own, slot)), 1e300)
        votes[2 * at + 1] = votes[2 * at] if np.isnan(aids.evidence[0]) else min(aids.evidence[0], 1e300)
        is_piled |= votes[2 * at + 1] <= 0.0
    votes[-2] = gap_around(graph, graph.neighbours[row_of(graph, slot), 0]) if is_piled else 0.0
    votes[-1] = ((graph.marks[TAIL] - graph.marks[HEAD]) / graph.k) ** (1 / dimensions(graph.space))
    aids.chosen[1] += 1
    aids.evidence[0] = 1.0
    return 1.0


@direct
@kernel
def _judge(
    votes: Floats, at: int, threshold: Threshold, terms: Floats, learning: bool, scratch: Floats, ratios: Floats
) -> None:
    shortest, distances = terms[0], terms[1]
    for row in range(len(votes)):
        evidence, level = votes[row, 2 * at + 1], threshold.level[0]
        ratios[row] = evidence / max(level, shortest) if level == level else np.nan
        if learning:
            observe(threshold, evidence if evidence > 0.0 else 3 * distances * votes[row, -2], votes[row, -1], scratch)


class Panel:
    def __init__(
        self,
        detectors: Sequence[DistanceDetector],
        config: StreamConfig,
        window: Window,
        factors: Floats,
        state: ScorerState | None,
    ) -> None:
        self.window = window
        formulas = self._formulas = [it.formula(len(factors), config.window.size) for it in detectors]
        ends = np.cumsum([1 + 3 * len(formulas), *(len(it.settings) for it in formulas)]).tolist()
        settings: list[float] = [len(formulas)]
        for at, (detector, own) in enumerate(zip(detectors, formulas, strict=True)):
            example = detector.scorer_of(own, config, Window(config, WindowState.empty()), factors[:0], None).arrays
            settings += [as_argument(own.score, *example, 0).__wrapper_address__(), ends[at], ends[at + 1]]
        joint = Formula(
            _vote,
            formulas[0].k,
            linked=any(it.linked for it in formulas),
            settings=(*settings, *(setting for it in formulas for setting in it.settings)),
            work_rows=max(it.work_rows for it in formulas),
            notes=max(it.notes for it in formulas),
            votes=(MOST_ROWS, 2 * len(formulas) + 2),
        )
        self._scorer = detectors[0].scorer_of(joint, config, window, factors, state and under("graph", state))
        self.warm_up = joint.least_members + CALIBRATION
        self._thresholds = [threshold_for(it, self._scorer.arrays[0].space, len(factors), None) for it in formulas]
        for name, array in self._kept().items() if state else ():
            array[:] = state[name]  # type: ignore[index]
        self._ratios(self._take_votes(), learning=True)  # A scorer with no state has just scored some members.

    def _kept(self) -> ScorerState:
        return {f"{at}.{name}": getattr(it, name) for at, it in enumerate(self._thresholds) for name in _KEPT}

    def state(self) -> ScorerState:
        return {name: array.copy() for name, array in self._kept().items()} | prefixed("graph", self._scorer.state())

    def vote(self, points: Points, findings: Findings) -> tuple[Floats, Floats]:
        """The scores, and the severities, by detector and point."""
        run_through(self.window, self._scorer, points, findings, 0)
        scores, ratios = np.full((2, len(self._formulas), len(points.times)), np.nan)
        votes, scored = self._take_votes(), ~np.isnan(findings.score)
        learning = points.learning and not points.read_only and self.window.members.learn == LEARN_ALL
        scores[:, scored], ratios[:, scored] = votes[:, :-2:2].T, self._ratios(votes, learning)
        return scores, ratios * self.window.members.sensitivity

    def _take_votes(self) -> Floats:
        _, aids = self._scorer.arrays
        votes, aids.chosen[1] = aids.votes[: aids.chosen[1]], 0
        return votes

    def _ratios(self, votes: Floats, learning: bool) -> Floats:
        ratios, scratch = np.empty((len(self._formulas), len(votes))), np.empty(REMEMBERED)
        for at, (own, threshold) in enumerate(zip(self._formulas, self._thresholds, strict=True)):
            _judge(votes, at, threshold, np.array([own.shortest, own.distances], float), learning, scratch, ratios[at])
        return ratios
