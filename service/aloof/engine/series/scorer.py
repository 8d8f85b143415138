"""Runs the checks on each point, and holds their state."""

import threading

import numpy as np

from aloof.engine.jit import direct, inlined, inner, kernel
from aloof.engine.local_time import if_in_zone, zone_stamp
from aloof.engine.scaling import basis_if_due
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.series.checks import NOVEL_ROW, check
from aloof.engine.series.explain import explain, nearest_normal
from aloof.engine.series.gauges import measure
from aloof.engine.series.memory import move_on, remember, take_readings
from aloof.engine.series.novelty import (
    ORDINARY,
    distance_to,
    how_unusual,
    joint_distance,
    third_episode,
    unit_at,
)
from aloof.engine.series.profile import Profile, without_times
from aloof.engine.series.state import (
    GAUGE,
    MEASURED,
    READING,
    ROW,
    ROW_LAG,
    RUN,
    SPAN,
    STRIDE,
    TRACK,
    Series,
    bit_of,
    block_of,
)
from aloof.engine.turn import advance, judge, learn, offer, place
from aloof.engine.window import (
    HEAD,
    LEARN_NONE,
    LEFT,
    NO_TIME,
    TAIL,
    Members,
    Points,
    Window,
    count,
    has_room,
    is_frozen,
    slid,
)
from aloof.model.arrays import Bools, Floats
from aloof.model.config import StreamConfig
from aloof.model.verdicts import OUTLIER, Findings
from aloof.model.zones import zone_table

WARM_UP = 100

_thread = threading.local()
_NO_SCRATCH = np.empty(0)


class SeriesScorer:
    warm_up = WARM_UP

    def __init__(self, config: StreamConfig, window: Window, factors: Floats, state: ScorerState | None) -> None:
        self._window, features, blocks = window, len(factors), _blocks(window.capacity)
        self._timezone, state = config.timezone, if_in_zone(state, config.timezone)
        self._series = Series(
            gauges=np.zeros(features, GAUGE),
            tracks=np.zeros(features, TRACK),
            readings=np.zeros(features, READING),
            profile=Profile.empty(features, zone_table(config.timezone)),
            levels=np.zeros((features, blocks)),
            peaks=np.zeros((features, RUN + 1, blocks), np.int16),
            strange=np.zeros(blocks, np.uint8),
            clock=np.array([NO_TIME, 0, 0, 0]),
            due=np.array([-1, 0]),
            factors=factors,
            weights=np.ones(features),
            sigmas=float(np.sqrt(24 + 2 * np.log(max(1.0, features / 8)))),
            threshold=config.alerting.threshold or 1.0,
            scratch=_NO_SCRATCH,
        )
        for name, array in self._kept().items():
            if state and name in state:
                array[...] = state[name]
        if not state or "gauges" not in state:
            _adopt(window.members, self._with_scratch())
        if len(window):
            _catch_up(window.members, self._with_scratch())

    def _with_scratch(self) -> Series:
        """Entities share their thread's scratch, which is as large as a window."""
        scratch = getattr(_thread, "scratch", _NO_SCRATCH)
        if len(scratch) < self._window.capacity:
            scratch = _thread.scratch = np.empty(self._window.capacity)
        if (series := self._series).scratch is not scratch:
            series = self._series = self.arrays(scratch)
        return series

    def arrays(self, scratch: Floats) -> Series:
        """These stay the scorer's own until the next slide."""
        return Series._make((*self._series[:-1], scratch))

    def _block_span(self, head: int, tail: int) -> tuple[int, int]:
        """Of members that are, or until a slide were, in these slots."""
        offset = (int(self._window.members.marks[LEFT]) - head) % STRIDE
        first = (offset + head) // STRIDE
        return first, (offset + tail - 1) // STRIDE + 1 if tail > head else first

    def _kept(self) -> ScorerState:
        series, span = self._series, self._window.span
        blocks = slice(*self._block_span(span.start, span.stop))
        return {
            "gauges": series.gauges.view(np.int64),
            "tracks": series.tracks.view(np.int64),
            "cells": series.profile.cells,
            "ranges": series.profile.ranges,
            "levels": series.levels[:, blocks],
            "peaks": series.peaks[:, :, blocks],
            "strange": series.strange[blocks],
            "clock": series.clock,
            "due": series.due,
            "weights": series.weights,
        }

    def state(self) -> ScorerState:
        return {name: array.copy() for name, array in self._kept().items()} | zone_stamp(self._timezone)

    def without(self, kept: Bools) -> ScorerState | None:
        """Only the profile knows more than the window. The half hours of the lost members are learnt again."""
        profile, left = self._series.profile, int(self._window.members.marks[LEFT])
        strange = np.unpackbits(self._kept()["strange"], bitorder="little")[left % STRIDE :][: len(kept)][kept]
        lead = (left + len(kept) - len(strange)) % STRIDE if len(strange) else 0
        return {
            "cells": without_times(profile, self._window.state().times[~kept]),
            "ranges": profile.ranges.copy(),
            "strange": np.packbits(np.pad(strange, (lead, 0)), bitorder="little"),
            **zone_stamp(self._timezone),
        }

    def run(self, points: Points, findings: Findings, start: int) -> int:
        return _run(self._window.members, self._with_scratch(), points, findings, start, False)

    def slide(self, head: int, tail: int) -> None:
        series, capacity = self._series, self._window.capacity
        blocks = (*self._block_span(head, tail), _blocks(capacity))
        self._series = series._replace(
            levels=slid(series.levels, *blocks, axis=1),
            peaks=slid(series.peaks, *blocks, axis=2),
            strange=slid(series.strange, *blocks),
        )

    def rank(self) -> Ranks:
        scores = np.full(len(self._window), np.nan)
        if len(scores) > 1:
            _rank(self._window.members, self._with_scratch(), scores)
        return Ranks(scores, scores)


def _blocks(capacity: int) -> int:
    return capacity // STRIDE + 2


@inlined
def _follow_window(members: Members, series: Series, read_only: bool) -> None:
    # A reference is measured to its last point, since no later measurement will make up for any left out.
    learnt = members.marks[LEFT] + count(members)
    behind = members.learn == LEARN_NONE and count(members) > 0 and series.clock[MEASURED] != learnt
    if basis_if_due(members, series.due, read_only) >= 0 or behind:
        measure(members, series)
        series.clock[MEASURED] = learnt


@kernel
def _catch_up(members: Members, series: Series) -> None:
    _follow_window(members, series, False)


@inlined
def _score(members: Members, series: Series, values: Floats, findings: Findings, row: int) -> None:
    score, jointly = 0.0, len(values) > 1
    for feature in range(len(values)):
        gauge, reading = series.gauges[feature], series.readings[feature]
        if np.isnan(values[feature]):  # A stand-in is no evidence, and neither is the level that it goes into.
            reading.run, reading.strange = 1, 1
        else:
            check(members, series, feature)
            score = max(score, reading.severity)
            # A feature that is strange alone, or excused by the time of day, says nothing of how features go together.
            jointly &= not reading.strange and reading.leeway + ROW_LAG * reading.pace <= gauge.step_noise
        # Nor does one that has drifted from a frozen reference.
        jointly &= not is_frozen(members) or gauge.rare_low <= reading.views[ROW] <= gauge.rare_high
    probe = members.marks[TAIL]
    stop = probe - min(ROW_LAG, count(members) // 4)
    if jointly:
        apart = joint_distance(members.columns, series.weights, probe, members.marks[HEAD], stop, series.scratch)
        if apart > score:
            score = min(apart, 1e300)
            _blame_the_mix(members, series, nearest_normal(members, series, stop, findings, row))
    findings.score[row] = score
    explain(series, findings, row)


@inner
def _blame_the_mix(members: Members, series: Series, nearest: int) -> None:
    for feature in range(len(series.factors) if nearest >= 0 else 0):
        reading = series.readings[feature]
        gap = abs(reading.views[ROW] - members.columns[feature, nearest]) * series.weights[feature]
        reading.severity, reading.check = min(gap, 1e300), NOVEL_ROW


@kernel
def score_rows(members: Members, series: Series, points: Points, findings: Findings, start: int, is_shy: bool) -> int:
    """If `is_shy`, it stops at an outlier, which can then be scored again as if for the first time."""
    for row in range(start, len(points.times)):
        if not has_room(members, 1):
            return row
        advance(members, points, row)
        _follow_window(members, series, points.read_only)
        probe = members.marks[TAIL]
        placed = place(members, points.values[row], series.weights, series.scratch)
        if placed:
            take_readings(members, series, probe)
            if count(members):
                _score(members, series, points.values[row], findings, row)
        judge(members, findings, row, findings.score[row] / series.threshold, WARM_UP)
        outlier = findings.flags[row] & OUTLIER
        if outlier and is_shy:
            return row
        if placed and (outlier or points.explain):
            nearest_normal(members, series, probe, findings, row)
        if placed and not points.read_only:
            move_on(members, series, probe)
            if offer(members, points, findings.flags[row], WARM_UP):
                block, bit = block_of(members, probe), bit_of(members, probe)
                earlier = series.strange[block] & (bit - 1) if count(members) else 0
                series.strange[block] = earlier | (bit if outlier else 0)
                remember(members, series, probe)
                learn(members)
                _follow_window(members, series, False)
    return len(points.times)


_run = direct(score_rows)


@kernel
def _adopt(members: Members, series: Series) -> None:
    for slot in range(members.marks[HEAD], members.marks[TAIL]):
        take_readings(members, series, slot)
        move_on(members, series, slot)
        remember(members, series, slot)


@kernel
def _rank(members: Members, series: Series, scores: Floats) -> None:
    """By how novel or rare each row is among all but those next to it."""
    head, tail, apart = members.marks[HEAD], members.marks[TAIL], min(SPAN, count(members) // 4)
    measure(members, series)
    for slot in range(head, tail):
        before, after, score = max(head, slot - apart), min(tail, slot + apart + 1), 0.0
        for feature in range(len(series.factors)):
            gauge, column = series.gauges[feature], members.columns[feature]
            value, earlier, later = column[slot], column[head:before], column[after:tail]
            enough = ORDINARY * gauge.unit[ROW]
            gap, nearest = distance_to(earlier, value, enough, series.scratch)
            if gap > 0.0:
                gap_later, nearest_later = distance_to(later, value, enough, series.scratch)
                gap, nearest = (gap, nearest) if gap <= gap_later else (gap_later, nearest_later)
            unit = unit_at(gauge, ROW, nearest, False, gauge.middle[ROW], series.sigmas)
            severity = max(gap / unit, how_unusual(gauge, value))
            if not gauge.rare_low <= value <= gauge.rare_high:
                severity = max(severity, third_episode(earlier, later, value) / gauge.rare_unit)
            score = max(score, severity * series.factors[feature])
        if len(series.factors) > 1:
            jointly = joint_distance(members.columns, series.weights, slot, head, before, series.scratch)
            if jointly > score:
                jointly = min(
                    jointly, joint_distance(members.columns, series.weights, slot, after, tail, series.scratch)
                )
            score = max(score, jointly)
        scores[slot - head] = min(score, 1e300)
