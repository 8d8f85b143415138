"""How well scores and flags agree with the truth."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from aloof.model.arrays import Bools, Floats

Span = tuple[int, int]
"""A first and a last row."""

_FALSE_ALARM_COST = 0.11


class NabTally(NamedTuple):
    raw: float = 0.0
    windows: int = 0
    found: int = 0
    false_alarms: int = 0


class Trial(NamedTuple):
    """One detector on the measured rows of one file."""

    truth: Bools
    scores: Floats
    """NaN counts as the lowest."""
    outliers: Bools | None = None
    nab: Sequence[NabTally] = ()

    @property
    def has_both_classes(self) -> bool:
        return 0 < int(self.truth.sum()) < len(self.truth)

    @property
    def places(self) -> Floats:
        """Finite numbers in the order of the scores."""
        return np.unique(np.where(np.isnan(self.scores), -np.inf, self.scores), return_inverse=True)[1].astype(float)


class Measures(NamedTuple):
    """None where the trials leave it undefined."""

    roc_auc: float | None
    average_precision: float | None
    precision_at_n: float | None
    f1: float | None
    false_alarm_rate: float | None
    nab: float | None
    windows_found: int | None
    windows: int | None
    false_alerts: int | None


def measure(trials: Sequence[Trial]) -> Measures:
    """Measures of a ranking are means over the files. Those of flags pool their counts, as SKAB and NAB do."""
    ranked = [(trial.truth, trial.places) for trial in trials if trial.has_both_classes]
    auc, precision, at_n = (
        fmean(of(*pair) for pair in ranked) if ranked else None
        for of in (roc_auc_score, average_precision_score, precision_at_n)
    )
    counts = np.zeros(4, np.int64)
    for trial in trials:
        if trial.outliers is not None:
            counts += np.bincount(2 * trial.truth + trial.outliers, minlength=4)
    quiet, false, missed, hit = counts.tolist()
    f1 = hit / (hit + (false + missed) / 2) if hit + missed else None
    rate = false / (false + quiet) if false + quiet else None
    if not (tallies := [tally for trial in trials for tally in trial.nab]):
        return Measures(auc, precision, at_n, f1, rate, None, None, None, None)
    raw, windows, found, false_alarms = map(sum, zip(*tallies, strict=True))
    nab = 100 * (raw + windows) / (2 * windows) if windows else None
    return Measures(auc, precision, at_n, f1, rate, nab, found, windows, false_alarms)


def precision_at_n(truth: Bools, scores: Floats) -> float:
    """The share of anomalies in the top n rows, n being their number. Rows that tie at the edge count pro rata."""
    n = int(np.count_nonzero(truth))
    edge = np.sort(scores)[-n]
    above = scores > edge
    return float((truth[above].sum() + truth[scores == edge].mean() * (n - above.sum())) / n)


def runs(truth: Bools) -> list[Span]:
    edges = np.flatnonzero(np.diff(truth, prepend=False, append=False)).tolist()
    return [(first, stop - 1) for first, stop in zip(edges[::2], edges[1::2], strict=True)]


def nab_tally(alarms: Bools, windows: Sequence[Span], unscored: int = 0) -> NabTally:
    """The standard profile of Lavin and Ahmad (2015). The windows are in order, and do not overlap."""
    probation = max(min(len(alarms) * 15 // 100, 750), unscored)
    rows = probation + np.flatnonzero(alarms[probation:])
    latest = np.searchsorted([first for first, _ in windows], rows, side="right") - 1
    earned = {at: -1.0 for at, (_, last) in enumerate(windows) if last >= probation}
    costs = []
    for row, at in zip(rows.tolist(), latest.tolist(), strict=True):
        first, last = windows[at] if at >= 0 else (-1, -1)
        if row <= last:
            earned[at] = max(earned[at], _sigmoid(-(last - row + 1) / (last - first + 1)) / _sigmoid(-1))
        else:
            costs.append(_FALSE_ALARM_COST * _sigmoid((row - last) / (last - first) if last > first else math.inf))
    found = sum(reward > 0 for reward in earned.values())
    return NabTally(sum(earned.values()) + sum(costs), len(earned), found, len(costs))


def _sigmoid(place: float) -> float:
    return -1.0 if place > 3 else 2 / (1 + math.exp(5 * place)) - 1
