"""An ensemble's members, grouped by the neighbour state that they can share."""

from collections.abc import Sequence

import numpy as np

from aloof.engine.detectors.base import DistanceDetector
from aloof.engine.ensemble.panel import Panel
from aloof.engine.jit import COMPILING
from aloof.engine.legend import Legend
from aloof.engine.nested.base import prefixed, take_remarks, under
from aloof.engine.scorer import Detector, ScorerState, run_through
from aloof.engine.window import Points, Window, WindowState
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig
from aloof.model.verdicts import Findings, Remarks


class Single:
    def __init__(
        self, detector: Detector, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None
    ) -> None:
        self.window, self._scorer = window, detector.scorer(config, window, factors, state)
        self.warm_up, self.state, self.rank = self._scorer.warm_up, self._scorer.state, self._scorer.rank

    def vote(self, points: Points, findings: Findings) -> tuple[Floats, Floats]:
        run_through(self.window, self._scorer, points, findings, 0)
        return findings.score[None], findings.severity[None]


def sharing(detectors: Sequence[Detector], features: int, window: int) -> list[list[int]]:
    """Those with one metric and one k go together, but only one of a group can keep notes on the lists."""
    groups: dict[object, list[int]] = {}
    noting = set()
    for at, detector in enumerate(detectors):
        key: object = at
        if COMPILING and isinstance(detector, DistanceDetector):
            formula = detector.formula(features, window)
            space = formula.k, detector.model_dump_json(include=DistanceDetector.model_fields.keys() - {"name"})
            if not (formula.sample or formula.dimensions or (formula.notes and space in noting)):
                key = space
                noting |= {space} if formula.notes else set()
        groups.setdefault(key, []).append(at)
    return list(groups.values())


class Voters:
    """Each group has its own copy of the window."""

    def __init__(
        self,
        detectors: Sequence[Detector],
        config: StreamConfig,
        members: WindowState,
        legend: Legend,
        factors: Floats,
        state: ScorerState | None,
    ) -> None:
        self._legend, self._places = legend, sharing(detectors, len(factors), config.window.size)
        self._groups: list[Single | Panel] = []
        for places in self._places:
            chosen, window = (
                [detectors[at] for at in places],
                Window(config, members, Legend(legend.features, legend.texts)),
            )
            own = (state and under("_".join(map(str, places)), state)) or None
            setting = config.model_copy(update={"detector": chosen[0]}), window, factors, own
            shared = [it for it in chosen if isinstance(it, DistanceDetector)]
            self._groups.append(Panel(shared, *setting) if len(shared) > 1 else Single(chosen[0], *setting))
        self.warm_up = max(group.warm_up for group in self._groups)
        self.group_of = np.empty(len(detectors), np.int64)
        for at, places in enumerate(self._places):
            self.group_of[places] = at

    def state(self) -> ScorerState:
        state: ScorerState = {}
        for places, group in zip(self._places, self._groups, strict=True):
            state |= prefixed("_".join(map(str, places)), group.state())
        return state

    def vote(self, points: Points) -> tuple[Floats, Floats, list[tuple[Findings, Remarks]]]:
        """Scores and severities by detector and point, and all that each group found."""
        scores, severities = np.empty((2, len(self.group_of), len(points.times)))
        found = []
        for places, group in zip(self._places, self._groups, strict=True):
            findings, group.window.legend.texts = Findings.blank(*points.values.shape), self._legend.texts
            scores[places], severities[places] = group.vote(points, findings)
            found.append((findings, take_remarks(group.window)))
        return scores, severities, found
