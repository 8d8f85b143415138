"""Runs any fitted method: its kernel scores, judges and learns, and stops wherever the fit has to be reviewed."""

from typing import NamedTuple

import numpy as np

from aloof.engine.explanation import explain, find_nearest
from aloof.engine.fitted import fit as fits
from aloof.engine.fitted import schedule as when
from aloof.engine.fitted.fit import Fit, Work, fit_to, outside, pointer_to, score_members, score_slot, watched
from aloof.engine.fitted.method import NO_TARGET, Method, Score
from aloof.engine.fitted.schedule import END, FIRST, OUTLIERS, STALE, WARM_UP
from aloof.engine.jit import inlined, inner, kernel
from aloof.engine.order import copy_into
from aloof.engine.records_reference import NEIGHBOURS
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.turn import advance, judge, learn, offer, place
from aloof.engine.window import HEAD, LEARN_NONE, LEFT, SEEDING, TAIL, Members, Points, Window, has_room
from aloof.model.arrays import Bools, Floats, Ints, Slots
from aloof.model.config import StreamConfig
from aloof.model.verdicts import OUTLIER, Findings

# Why the kernel stopped.
DONE, TO_REVIEW, TO_DROP = range(3)


class Standing(NamedTuple):
    fit: Fit
    moments: Floats
    """Of the members that were fitted."""
    schedule: Ints


class Setup(NamedTuple):
    fixed: float
    """The config's threshold, or 0."""
    enough: int
    """So many members are fitted even during warm-up."""
    expects: bool
    target: int
    gaps: Floats
    neighbours: Slots
    distances: Floats


class FittedScorer:
    def __init__(
        self,
        method: Method,
        refit_every: int | None,
        config: StreamConfig,
        window: Window,
        factors: Floats,
        state: ScorerState | None,
    ) -> None:
        self._method, self._refit_every, self._scale = method, refit_every, config.features.scale
        self._window, self._factors, self._score = window, factors, pointer_to(method)
        self.warm_up = WARM_UP
        enough = min(WARM_UP, config.window.size, refit_every or WARM_UP)
        buffers = np.empty(window.capacity), np.empty(NEIGHBOURS, np.int32), np.empty(NEIGHBOURS)
        self._setup = Setup(float(config.alerting.threshold or 0), enough, method.expects, method.target, *buffers)
        self._standing = self._unfitted()
        if state:
            fit = Fit._make(state[name] for name in Fit._fields)
            self._standing = Standing(fit, state["moments"], state["schedule"].copy())
        # The last fit made, which read-only points would otherwise make again and again.
        self._latest: dict[tuple[int, int], Fit] = {}

    def _unfitted(self) -> Standing:
        return Standing(Fit.none(self._factors), np.empty((3, 0)), np.zeros(when.PLACES, np.int64))

    def state(self) -> ScorerState:
        fit, moments, schedule = self._standing
        arrays = {**fit._asdict(), "moments": moments, "schedule": schedule}
        return {name: array.copy() for name, array in arrays.items()}

    def without(self, kept: Bools) -> ScorerState | None:
        return None

    def slide(self, head: int, tail: int) -> None:
        if len(self._setup.gaps) != self._window.capacity:
            self._setup = self._setup._replace(gaps=np.empty(self._window.capacity))

    def run(self, points: Points, findings: Findings, start: int) -> int:
        members, standing = self._window.members, self._standing
        while True:
            model = standing.fit, self._score, Work.to_suit(standing.fit)
            start, reason = _run(members, *model, standing.schedule, self._setup, points, findings, start)
            if reason == DONE:
                return start
            left = members.marks.item(LEFT)
            end = left + len(self._window)
            standing = self._reviewed(left, end) if reason == TO_REVIEW else self._unfitted()
            if points.read_only:  # Each has to find things as they stood, so this serves only while the window stays.
                standing.schedule[when.DUE_LEFT] = left + 1
            else:
                self._standing = standing

    def _reviewed(self, left: int, end: int) -> Standing:
        members, (fit, moments, schedule) = self._window.members, self._standing
        whole = self._refit_every or (members.learn == LEARN_NONE and not members.marks[SEEDING])
        first, *due = when.next_check(members, left, end)
        if whole:
            first, due = left, [when.NEVER, end + self._refit_every] if self._refit_every else due
        span = slice(members.marks.item(HEAD) + first - left, members.marks.item(TAIL))
        columns, held, fitted = members.columns[:, span], end - first, schedule[END] - schedule[FIRST]
        now = when.moments_of(watched(fit, self._method, columns))
        moved = fitted > 0 and (
            when.has_moved(moments, now, min(held, fitted))
            or when.too_many(schedule[OUTLIERS], held, fit.levels[fits.STRANGE])
        )
        if not (whole or moved or end - left >= 2 * fitted or end >= schedule[STALE]):
            return Standing(fit, moments, np.array([schedule[FIRST], schedule[END], *due, schedule[STALE], 0]))
        if (first, end) not in self._latest:
            self._latest = {(first, end): fit_to(members, span, self._method, self._scale, self._factors)}
        if self._method.strain:
            now = when.moments_of(watched(self._latest[first, end], self._method, columns))
        # A fit made during a change holds some of what went before, which the moments need not show.
        stale = end + (held - held // 7 if moved else when.LIFETIME * (end - left))
        return Standing(self._latest[first, end], now, np.array([first, end, *due, stale, 0]))

    def rank(self) -> Ranks:
        members, span = self._window.members, self._window.span
        if len(self._window) < 2:
            return Ranks.undefined(len(self._window))
        fit = fit_to(members, span, self._method, self._scale, self._factors)
        return score_members(fit, self._method, members.columns, np.arange(span.start, span.stop))


@inlined
def _expect(members: Members, frame: Floats, work: Work, expects: bool, findings: Findings, row: int) -> None:
    """What the formula expected or, if it does not say, the middle of each usual range."""
    probe, blame, share = members.marks[TAIL], 0.0, findings.share[row]
    for feature in range(len(share)):
        expected, weight = frame[fits.MIDDLE, feature], frame[fits.PER_RANGE, feature]
        if expects:
            weight = frame[fits.WEIGHT, feature]
            expected = frame[fits.CENTRE, feature] + work.expected[feature] / weight
        reach, deviation = frame[fits.REACH, feature], members.columns[feature, probe] - expected
        findings.expected[row, feature], findings.deviation[row, feature] = expected, deviation
        findings.low[row, feature], findings.high[row, feature] = expected - reach, expected + reach
        share[feature] = min(abs(deviation) * weight, 1e150) ** 2
        blame += share[feature]
    for feature in range(len(share)):
        share[feature] = share[feature] / blame if blame > 0.0 else 1 / len(share)


@inlined
def _expect_target(members: Members, fit: Fit, work: Work, setup: Setup, findings: Findings, row: int) -> None:
    """The other features are taken as given."""
    for feature in range(len(work.point)):
        findings.expected[row, feature] = findings.low[row, feature] = findings.high[row, feature] = np.nan
        findings.deviation[row, feature], findings.share[row, feature] = np.nan, feature == setup.target
    target, reach = setup.target, setup.fixed or fit.levels[fits.OF_SCORE] * work.scratch[0]
    expected = fit.frame[fits.CENTRE, target] + work.expected[target] / fit.frame[fits.WEIGHT, target]
    findings.expected[row, target] = expected
    findings.deviation[row, target] = members.columns[target, members.marks[TAIL]] - expected
    findings.low[row, target], findings.high[row, target] = expected - reach, expected + reach


@inner
def _explain_by_neighbours(members: Members, frame: Floats, setup: Setup, findings: Findings, row: int) -> bool:
    """Says whether what they have is within the usual ranges. In a run of outliers, they are outliers too."""
    found = find_nearest(members, frame[fits.WEIGHT], setup.gaps, setup.neighbours, setup.distances)
    explain(members, setup.neighbours[:found], frame[fits.WEIGHT], findings, row)
    return bool(outside(frame, findings.expected[row]) < frame[fits.REACH, 0] * frame[fits.PER_RANGE, 0])


@kernel
def _run(
    members: Members,
    fit: Fit,
    score: Score,
    work: Work,
    schedule: Ints,
    setup: Setup,
    points: Points,
    findings: Findings,
    start: int,
) -> tuple[int, int]:
    """Returns the first row not done, and why."""
    has_target = setup.target != NO_TARGET
    for row in range(start, len(points.times)):
        if not has_room(members, 1):
            return row, DONE
        advance(members, points, row)
        wanted = when.wants_fit(members, setup.enough)
        if when.is_due(members, schedule, wanted):
            return row, TO_REVIEW if wanted else TO_DROP
        values, ratio = points.values[row], np.nan
        lacks_target = has_target and np.isnan(values[setup.target])
        placed = not lacks_target and place(members, values, fit.frame[fits.WEIGHT], setup.gaps)
        if placed and wanted:
            if has_target:
                copy_into(work.expected, values)
            findings.score[row], far = score_slot(fit, score, work, members.columns, members.marks[TAIL])
            ratio = max(findings.score[row] / fit.levels[fits.OF_SCORE], far / fit.levels[fits.OF_OUTSIDE])
            ratio /= work.scratch[0] if has_target else 1.0
        judge(members, findings, row, findings.score[row] / setup.fixed if setup.fixed else ratio, WARM_UP)
        if placed and wanted:
            is_outlier = findings.flags[row] & OUTLIER > 0
            usual = (is_outlier or points.explain) and _explain_by_neighbours(members, fit.frame, setup, findings, row)
            if has_target:
                _expect_target(members, fit, work, setup, findings, row)
            elif setup.expects or not (is_outlier and usual):
                _expect(members, fit.frame, work, setup.expects, findings, row)
        if placed and not points.read_only and offer(members, points, findings.flags[row], WARM_UP):
            learn(members)
            schedule[OUTLIERS] += ratio >= 1.0
    return len(points.times), DONE
