"""Has its members vote on each point, and judges it by their votes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from aloof.engine.ensemble.combining import Normalise, Scale, greedy
from aloof.engine.ensemble.panel import MOST_ROWS
from aloof.engine.ensemble.voters import Single, Voters
from aloof.engine.legend import Legend
from aloof.engine.nested.base import NestedScorer, prefixed, under
from aloof.engine.scorer import Detector, Ranks, ScorerState
from aloof.engine.threshold import REMEMBERED
from aloof.engine.window import CLOCK, SEEDING, STREAK, Points, Window, WindowState
from aloof.model.arrays import Bools, Floats
from aloof.model.config import StreamConfig
from aloof.model.limits import MAGNITUDE
from aloof.model.replies import Vote
from aloof.model.verdicts import OUTLIER, REPLACED, Findings, Remarks

Combine = Literal["mean", "max", "greedy"]
_EXPLAINING = ("expected", "low", "high", "share", "deviation", "neighbour_seqs", "neighbour_values")


class EnsembleScorer(NestedScorer):
    """The members learn every point that they are told to, so that all windows stay alike."""

    def __init__(
        self,
        detectors: Sequence[Detector],
        normalise: Normalise,
        combine: Combine,
        config: StreamConfig,
        window: Window,
        factors: Floats,
        state: ScorerState | None,
    ) -> None:
        super().__init__(window, factors)
        self._detectors, self._normalise, self._combine, self._config = detectors, normalise, combine, config
        places = map(window.legend.place, config.detector.needs().required)
        self._essential = [place for place in places if place is not None]
        self._baselines = np.array([[detector.baseline] for detector in detectors])
        self._voters = self._convene(window.state(), state and under("voters", state))
        self.warm_up = self._voters.warm_up
        # The scores that the scale rests on, and those that will join them.
        self._basis = state["basis"] if state else self._trial()
        self._later = state["later"] if state else self._basis[:, :0]
        self._fit()

    def state(self) -> ScorerState:
        return {"basis": self._basis, "later": self._later, **prefixed("voters", self._voters.state())}

    @property
    def _is_frozen(self) -> bool:
        return bool(self._config.learn == "none" and not self._window.members.marks[SEEDING] and len(self._window))

    def _members_config(self, learn: str) -> StreamConfig:
        alerting = self._config.alerting.model_copy(update={"threshold": None})
        return self._config.model_copy(update={"learn": learn, "alerting": alerting})

    def _convene(self, members: WindowState, state: ScorerState | None) -> Voters:
        config = self._members_config("none" if self._is_frozen else "all")
        return Voters(self._detectors, config, members, self._window.legend, self._weights, state)

    def _trial(self) -> Floats:
        """Scores of some members against the rest, so that a change of config needs no new warm-up."""
        members = self._window.state()
        if not (tried := np.arange(held := len(members.ticks))[3 :: max(4, held // 256)][:MOST_ROWS]).size:
            return np.empty((len(self._detectors), 0))
        voters = self._convene(members.only(~np.isin(np.arange(held), tried)), None)
        values, now = np.ascontiguousarray(members.columns.T[tried]), int(members.marks[CLOCK])
        scores = self._regular(voters.vote(Points(values, members.times[tried], members.seqs[tried], now, True))[0])
        return scores[:, ~np.isnan(scores).any(axis=0)]

    def _regular(self, scores: Floats) -> Floats:
        regular: Floats = np.clip(scores - self._baselines, 0.0, MAGNITUDE)
        return regular

    def _fit(self) -> None:
        self._scale = Scale(self._normalise, self._basis) if self._basis.size else None
        self._chosen = self._choose(self._basis, self._scale) if self._scale else np.ones(len(self._detectors), bool)

    def _choose(self, scores: Floats, scale: Scale) -> Bools:
        return greedy(scores, scale.of(scores)) if self._combine == "greedy" else np.ones(len(scores), np.bool_)

    def _combined(self, table: Floats, chosen: Bools) -> Floats:
        # Row by row, so that a point's sum does not depend on how many points there are.
        combined: Floats = table.max(axis=0) if self._combine == "max" else sum(table[chosen]) / chosen.sum()
        return combined

    def _rows_ahead(self, points: Points) -> int:
        marks = self._window.members.marks
        if points.read_only or self._is_frozen:
            return MOST_ROWS
        seeding = self.warm_up - int(marks[STREAK]) if self._config.learn == "none" else MOST_ROWS
        until_fit = max(1, self._basis.shape[1] // 4) - self._later.shape[1]
        return 1 if self._config.learn == "inliers" else max(1, min(seeding, until_fit))

    def _score(self, points: Points, findings: Findings) -> Remarks:
        learning, was_frozen = self._learns(points), self._is_frozen
        scores, severities, found = self._voters.vote(points._replace(learning=learning))
        regular, chosen = self._regular(scores), self._chosen
        scaled, findings.score[:], ratios = self._weighed(regular, severities)
        leaders = self._voters.group_of[np.where(chosen[:, None], np.nan_to_num(severities), -1).argmax(axis=0)]
        for at, (theirs, _) in enumerate(found):
            for name in _EXPLAINING if (rows := leaders == at).any() else ():
                getattr(findings, name)[rows] = getattr(theirs, name)[rows]
        self._keep_step(points, findings, ratios=ratios)
        remarks, names = {}, [detector.name for detector in self._detectors]
        for row in np.flatnonzero((findings.flags & OUTLIER > 0) | points.explain).tolist():
            columns = (table.tolist() for table in (scores[:, row], scaled[:, row], severities[:, row], chosen))
            remarks[row] = {**found[leaders[row]][1].get(row, {}), "votes": list(map(Vote, names, *columns))}
        if learning and not points.read_only and not was_frozen:
            self._remember(regular[:, ~np.isnan(regular).any(axis=0)])
        if self._is_frozen and not was_frozen:
            self._voters = self._convene(self._window.state(), self._voters.state())
        return remarks

    def _weighed(self, regular: Floats, severities: Floats) -> tuple[Floats, Floats, Floats]:
        """The members' scores on one scale, the ensemble's, and its ratios to the threshold.

        That scale ends at 1, where it cannot tell an outlier from the edge. So the members' severities decide.
        """
        scaled = self._scale.of(regular) if self._scale else np.full_like(regular, np.nan)
        score, fixed = self._combined(scaled, self._chosen), self._config.alerting.threshold
        ratios = self._combined(severities, self._chosen) / self._config.alerting.sensitivity
        return scaled, score, score / fixed if fixed else np.where(np.isnan(score), np.nan, ratios)

    def _learns(self, points: Points) -> bool:
        """To learn inliers only, the members have to score a point before they are told."""
        if self._config.learn == "all" or points.read_only or self._window.members.marks[STREAK] < self.warm_up:
            return points.learning
        if self._config.learn == "none":
            return points.learning and self._is_frozen  # Frozen members only count the points.
        scores, severities, _ = self._voters.vote(points._replace(read_only=True))
        (ratio,) = self._weighed(self._regular(scores), severities)[2]
        return points.learning and not ratio * self._config.alerting.sensitivity >= 1.0

    def _remember(self, scores: Floats) -> None:
        self._later = np.hstack((self._later, scores))
        if self._later.shape[1] >= max(1, self._basis.shape[1] // 4):
            self._basis = np.ascontiguousarray(np.hstack((self._basis, self._later))[:, -REMEMBERED:])
            self._later = self._later[:, :0]
            self._fit()

    def rank(self) -> Ranks:
        members, legend, ranks = self._window.state(), self._window.legend, []
        for detector in self._detectors:
            config = self._members_config("all").model_copy(update={"detector": detector})
            window = Window(config, members, Legend(legend.features, legend.texts))
            ranks.append(Single(detector, config, window, self._weights, None).rank())
        result, regular = Ranks.undefined(len(members.ticks)), self._regular(np.array([it.scores for it in ranks]))
        if (ranked := ~np.isnan(regular).any(axis=0)).any():
            scale = Scale(self._normalise, regular := np.ascontiguousarray(regular[:, ranked]))
            result.scores[ranked] = self._combined(scale.of(regular), self._choose(regular, scale))
            result.evidence[ranked] = sum(np.argsort(np.lexsort((it.evidence, it.scores)))[ranked] for it in ranks)
        result.evidence[np.any([it.evidence == REPLACED for it in ranks], axis=0)] = REPLACED
        return result
