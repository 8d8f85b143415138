"""Runs any detector on each point together with those before it, so that it sees shapes."""

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from aloof.engine.nested.base import MakeScorer, NestedScorer, copy_verdicts, prefixed, take_remarks, under
from aloof.engine.scorer import Ranks, ScorerState, run_through
from aloof.engine.window import Points, Window
from aloof.model.arrays import Bools, Floats
from aloof.model.config import StreamConfig
from aloof.model.verdicts import OUTLIER, Findings, Remarks


class ShingledScorer(NestedScorer):
    """A shingle has each feature's latest values in turn, oldest first. Before the first point, that one stands in."""

    def __init__(
        self, make: MakeScorer, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None
    ) -> None:
        super().__init__(window, factors)
        self._length, members = config.features.shingle, window.state()
        if state:
            self._recent, columns = state["recent"], state["shingles"][:, len(state["shingles"].T) - len(window) :]
        else:
            self._recent = np.empty((0, len(factors)))
            columns = self._shingles(members.columns.T, read_only=False).T
        self._shingled = Window(config, replace(members, columns=columns, latest=np.zeros(len(columns))))
        inner = state and under("inner", state)
        self._inner = make(config, self._shingled, np.repeat(factors, self._length), inner or None)
        self.warm_up = self._inner.warm_up

    def state(self) -> ScorerState:
        shingles = self._shingled.members.columns[:, self._shingled.span].copy()
        return {"recent": self._recent, "shingles": shingles, **prefixed("inner", self._inner.state())}

    def without(self, kept: Bools) -> ScorerState | None:
        """Shingles made afresh would join the two sides of the hole."""
        return {"recent": self._recent, "shingles": self.state()["shingles"][:, kept]}

    def rank(self) -> Ranks:
        return self._inner.rank()

    def _shingles(self, rows: Floats, read_only: bool) -> Floats:
        before, shingles = self._length - 1, np.full((*rows.shape, self._length), np.nan)
        if len(present := rows[is_present := ~np.isnan(rows).all(axis=1)]):
            past = self._recent if len(self._recent) else np.repeat(present[:1], before, axis=0)
            if read_only:
                shingles[is_present] = present[:, :, None]
                shingles[is_present, :, :before] = past.T if len(self._recent) else present[:, :, None]
            else:
                run = np.vstack((past, present))
                shingles[is_present], self._recent = (
                    sliding_window_view(run, self._length, axis=0),
                    run[-before:].copy(),
                )
        return shingles.reshape(len(rows), rows.shape[1] * self._length)

    def _rows_ahead(self, points: Points) -> int:
        return 2048

    def _score(self, points: Points, findings: Findings) -> Remarks:
        shingles = self._shingles(points.values, points.read_only)
        found, newest = Findings.blank(*shingles.shape), slice(self._length - 1, None, self._length)
        run_through(self._shingled, self._inner, points._replace(values=shingles), found, 0)
        copy_verdicts(found, findings)
        for name in ("expected", "low", "high", "neighbour_values"):
            getattr(findings, name)[:] = getattr(found, name)[..., newest]
        findings.neighbour_seqs[:], by_lag = found.neighbour_seqs, (*points.values.shape, self._length)
        shares = found.share.reshape(by_lag)
        worst = np.nan_to_num(shares).argmax(axis=2)[..., None]
        findings.share[:] = shares.sum(axis=2)
        findings.deviation[:] = np.take_along_axis(found.deviation.reshape(by_lag), worst, axis=2)[..., 0]
        self._keep_step(points, findings)
        remarks = take_remarks(self._shingled)
        for row in np.flatnonzero(findings.flags & OUTLIER).tolist():
            name = " ".join(self._window.legend.features[findings.share[row].argmax()].split())
            summary = f"the last {self._length} values of {name} have an unusual shape"
            remarks[row] = {**remarks.get(row, {}), "summary": summary}
        return remarks
