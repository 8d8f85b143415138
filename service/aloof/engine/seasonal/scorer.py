"""Holds an entity's cycles, and chooses between them where the config gives no period."""

from collections.abc import Sequence

import numpy as np

from aloof.engine.local_time import if_in_zone, zone_stamp
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.seasonal import kernels
from aloof.engine.seasonal.cycle import INDEX, LAST, POINT, POOLED, WEEK, Cycle, record_all
from aloof.engine.seasonal.discovery import has_days, period_in
from aloof.engine.seasonal.expectation import Work
from aloof.engine.seasonal.kernels import SEARCH_DUE, WARM_UP, Basis
from aloof.engine.seasonal.measures import measure_cycle, measure_level
from aloof.engine.window import LEFT, Points, Window, WindowState
from aloof.model.arrays import Bools, Floats
from aloof.model.config import StreamConfig
from aloof.model.times import DAY, HOUR, MINUTE, SECOND
from aloof.model.verdicts import OUTLIER, Findings
from aloof.model.zones import zone_table

THRESHOLD = 6.0
LEVEL, MAIN, FOUND = range(3)
"""What is in use: no cycle; the periods given, or else days and weeks; or another period that was found."""
_FIRST_SEARCH = 64
_MOST_CELLS_RANKED = 2**18


class SeasonalScorer:
    warm_up = WARM_UP

    def __init__(
        self,
        periods: Sequence[int],
        counted: bool,
        config: StreamConfig,
        window: Window,
        factors: Floats,
        state: ScorerState | None,
    ) -> None:
        self._window, self._timezone, self._work = window, config.timezone, Work.new()
        due, threshold = np.array([0, 2**62 if periods else _FIRST_SEARCH]), config.alerting.threshold or THRESHOLD
        self._basis = Basis(np.zeros((len(factors), 3)), due, factors, float(threshold), bool(periods))
        self._scratch = np.empty(window.capacity)
        self._cycles = [self._empty(()), self._empty(periods or (DAY, WEEK), counted), self._empty(())]
        self._in_use, self._has_days, self._found = MAIN if periods else LEVEL, False, (0, 0, 0)
        if state := if_in_zone(state, config.timezone):
            self._restore(state)
        elif len(window):
            self._record(self._cycles[MAIN], window.state())
        if len(window) and not (state and "level" in state):
            self._measure()
            if not periods:
                self._search()

    def _empty(self, periods: Sequence[int], counted: bool = False, step: int = 1) -> Cycle:
        return Cycle.empty(periods, counted, zone_table(self._timezone), len(self._basis.factors), step)

    def _start_found(self, length: int, counted: int, step: int) -> None:
        self._found = length, counted, step
        self._cycles[FOUND] = self._empty([length] if length else [], bool(counted), max(1, step // 2))

    def _kept(self) -> ScorerState:
        parts = ("marks", "shifts", "units")
        of_cycles = {f"{part}{at}": getattr(self._cycles[at], part) for at in (MAIN, FOUND) for part in parts}
        return {"level": self._basis.level, "due": self._basis.due, **of_cycles}

    def state(self) -> ScorerState:
        cells = {f"cells{at}": self._cycles[at].filled() for at in (MAIN, FOUND)}
        choice = np.array([self._in_use, self._has_days, *self._found], np.int64)
        kept = {name: array.copy() for name, array in self._kept().items()}
        return {"choice": choice, **cells, **kept, **zone_stamp(self._timezone)}

    def _restore(self, state: ScorerState) -> None:
        self._in_use, self._has_days, *found = state["choice"].tolist()
        self._start_found(*found)
        for at in (MAIN, FOUND):
            self._cycles[at].fill(state[f"cells{at}"])
        for name, array in self._kept().items():
            array[...] = state.get(name, 0)

    def without(self, kept: Bools) -> ScorerState | None:
        """The cells that the lost members went into are emptied."""
        state, window = self.state(), self._window.state()
        for at in (MAIN, FOUND):
            cycle, cells = self._cycles[at], state[f"cells{at}"]
            lost = cycle.positions(window.times, window.seqs)[~kept] // cycle.width
            state[f"cells{at}"] = cells[~np.isin(cells[:, INDEX], lost)]
        del state["level"]
        return state

    def slide(self, head: int, tail: int) -> None:
        self._scratch = np.empty(self._window.capacity)

    def run(self, points: Points, findings: Findings, start: int) -> int:
        periods = np.full(len(points.times), -1)
        while True:
            cycles = self._cycles[self._in_use], self._cycles[FOUND if self._in_use == MAIN else MAIN]
            held = self._window.members, self._basis, cycles, self._work, self._scratch
            stop = kernels.score_rows(*held, points, findings, periods, start)
            is_explained = (periods[start:stop] >= 0) & (points.explain | (findings.flags[start:stop] & OUTLIER > 0))
            for row in (start + np.flatnonzero(is_explained)).tolist():
                self._window.legend.remarks[row] = {"period": _spelt(periods.item(row), cycles[0].counted)}
            if self._learnt < self._basis.due[SEARCH_DUE]:
                return stop
            self._search()
            start = stop

    @property
    def _learnt(self) -> int:
        return int(self._window.members.marks[LEFT]) + len(self._window)

    @staticmethod
    def _record(cycle: Cycle, window: WindowState, chosen: Bools | slice = slice(None)) -> None:
        positions = cycle.positions(window.times, window.seqs)[chosen]
        record_all(cycle, positions, np.ascontiguousarray(window.columns[:, chosen]))

    def _measure(self) -> None:
        measure_level(self._window.members, self._basis.level, self._scratch)
        if self._in_use != LEVEL:
            measure_cycle(self._cycles[self._in_use], self._work, self._basis.level, True)

    def _search(self) -> None:
        """A cycle that was found is kept until another is, so that a fault cannot talk the detector out of it."""
        wait = min(max(self._learnt // 8, 32), max(len(self._window), 2048))
        self._basis.due[SEARCH_DUE] = self._learnt + wait
        self._has_days = self._has_days or has_days(self._cycles[MAIN])
        window = self._window.state()
        if len(window.ticks) >= 32 and (period := period_in(window.times, window.seqs, window.columns, self._has_days)):
            length = self._found[0]
            # A change of the clocks in the window blurs a period that follows them.
            is_settled = length and DAY % length == 0 and not period.counted and abs(period.length / length - 1) < 0.02
            if (period.length, period.counted) != self._found[:2] and not is_settled:
                self._start_found(*period[1:])
                self._record(self._cycles[FOUND], window)
        known = [at for at, is_known in ((MAIN, self._has_days), (FOUND, self._found[0])) if is_known]
        for at in known:
            measure_cycle(self._cycles[at], self._work, self._basis.level, True)
        self._in_use = known[-1] if known else LEVEL
        if len(known) == 2:  # Only the days know of weekends, so they win unless they fit clearly worse.
            days, found = (self._cycles[at].units[:, POOLED] for at in known)
            if days.all() and np.count_nonzero(found < 0.7 * days) <= np.count_nonzero(days < 0.7 * found):
                self._in_use = MAIN

    def rank(self) -> Ranks:
        """Each member against the cycles before and after its own."""
        if len(self._window) < 2:
            return Ranks.undefined(len(self._window))
        if not self._basis.is_given:
            self._search()
        window, cycle = self._window.state(), self._cycles[self._in_use]
        positions = cycle.positions(window.times, window.seqs)
        if self._in_use != LEVEL:  # The window may reach further back than the record.
            cells, indexes = cycle.filled(), positions // cycle.width
            size = min(int(np.ptp(indexes)), max(_MOST_CELLS_RANKED, len(indexes))) + 2 * len(cycle.cells)
            cycle = self._cycles[self._in_use] = cycle._replace(cells=np.zeros((size, cells.shape[1])))
            cycle.fill(cells)
            self._record(cycle, window, ~np.isin(indexes, cells[:, INDEX]))
            cycle.marks[LAST] = positions[-1]
        self._measure()
        scores = np.empty(len(positions))
        kernels.rank(self._basis, cycle, self._work, positions, window.columns, scores)
        return Ranks(scores, scores)


def _spelt(period: int, counted: bool) -> str:
    if not period:
        return "none"
    if counted:
        return f"{period / POINT:.10g} points"
    units = (WEEK, "w"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m")
    size, name = next(((size, name) for size, name in units if period % size == 0), (SECOND, "s"))
    return f"{period / size:.6g}{name}"
