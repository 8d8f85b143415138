"""Scores points, and members, against the cycle in use or else the level."""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import direct, inlined, inner, kernel
from aloof.engine.seasonal.cycle import FIRST, LAST, POOLED, RECORDED, Cycle, position_of, record
from aloof.engine.seasonal.expectation import EXCUSE, LAG, PERIOD, Work, expect, gather, unit_at
from aloof.engine.seasonal.measures import MIDDLE, UNIT, measure_cycle, measure_level
from aloof.engine.turn import advance, judge, learn, offer, place
from aloof.engine.window import (
    CLOCK,
    LEFT,
    PROBE_SEQ,
    PROBE_TIME,
    SEEDING,
    STREAK,
    TAIL,
    Members,
    Points,
    count,
    has_room,
    is_frozen,
)
from aloof.model.arrays import Floats, Ints
from aloof.model.verdicts import OUTLIER, Findings

WARM_UP = 100
USUAL = 3.0
"""The expected range reaches this many units either way."""
LEVEL_DUE, SEARCH_DUE = range(2)


class Basis(NamedTuple):
    """What is kept beside the cycles."""

    level: Floats
    due: Ints
    """In points learnt."""
    factors: Floats
    threshold: float
    is_given: bool
    """Whether the config states the period. The level is then no substitute for it."""


@inlined
def learnt(members: Members) -> int:
    return int(members.marks[LEFT] + count(members))


@inlined
def _peers(cycle: Cycle, work: Work, position: int, both_ways: bool) -> int:
    """How many other cycles can judge this position. One cannot, since it may have been a fault."""
    if not len(cycle.periods) or cycle.units[0, POOLED] == 0.0:
        return 0
    found = gather(cycle, work, position, both_ways)
    knows_longest = cycle.weekdays or work.peers[0, PERIOD] == 0 or work.peers[EXCUSE, LAG] != 0
    return found if found >= 2 and knows_longest else 0


@inlined
def _usual(basis: Basis, cycle: Cycle, work: Work, peers: int, feature: int, value: float) -> tuple[float, float]:
    """The value expected, and the unit."""
    if not peers:
        return basis.level[feature, MIDDLE], basis.level[feature, UNIT]
    expected, spread = expect(cycle, work, peers, feature, value)
    return expected, max(spread, unit_at(cycle.units, feature, expected))


@inlined
def _residual(basis: Basis, feature: int, deviation: float, unit: float) -> float:
    return float(min(abs(deviation) / unit * basis.factors[feature], 1e300))


@inlined
def _score(basis: Basis, cycle: Cycle, work: Work, peers: int, values: Floats, findings: Findings, row: int) -> None:
    share, score, blame = findings.share[row], 0.0, 0.0
    for feature in range(len(values)):
        expected, unit = _usual(basis, cycle, work, peers, feature, values[feature])
        deviation = 0.0 if np.isnan(values[feature]) else values[feature] - expected
        findings.expected[row, feature], findings.deviation[row, feature] = expected, deviation
        findings.low[row, feature], findings.high[row, feature] = expected - USUAL * unit, expected + USUAL * unit
        share[feature] = _residual(basis, feature, deviation, unit)
        score = max(score, share[feature])
    for feature in range(len(share)):
        share[feature] = (share[feature] / score) ** 2 if score > 0.0 else 1.0
        blame += share[feature]
    for feature in range(len(share)):
        share[feature] /= blame
    findings.score[row] = score


@inlined
def _covered(members: Members, cycle: Cycle, position: int) -> float:
    """The share of its warm-up that a given period has behind it. A reference that will freeze needs every phase."""
    longest, shortest = cycle.periods[0], cycle.periods[-1]
    needed = 2 * longest if members.marks[SEEDING] else max(2 * shortest, 0 if cycle.weekdays else longest)
    return float(max(0, position - cycle.marks[FIRST]) / needed) if cycle.marks[RECORDED] else 0.0


@inner
def _learn(members: Members, basis: Basis, cycle: Cycle, spare: Cycle, work: Work, scratch: Floats) -> None:
    marks = members.marks
    for kept in (cycle, spare):
        if len(kept.periods):
            record(kept, position_of(kept, marks[PROBE_TIME], marks[PROBE_SEQ]), members.columns, marks[TAIL])
    learn(members)
    if learnt(members) >= basis.due[LEVEL_DUE] or count(members) == 1:
        measure_level(members, basis.level, scratch)
        basis.due[LEVEL_DUE] = learnt(members) + count(members) // 8
    if len(cycle.periods):
        measure_cycle(cycle, work, basis.level, False)


@direct
@kernel
def score_rows(
    members: Members,
    basis: Basis,
    cycles: tuple[Cycle, Cycle],
    work: Work,
    scratch: Floats,
    points: Points,
    findings: Findings,
    periods: Ints,
    start: int,
) -> int:
    """The first cycle is in use, and the second only recorded. Stops early when a search for periods is due.

    `periods` gets the period that judged each row.
    """
    cycle, marks = cycles[0], members.marks
    for row in range(start, len(points.times)):
        if not has_room(members, 1) or learnt(members) >= basis.due[SEARCH_DUE]:
            return row
        advance(members, points, row)
        placed = place(members, points.values[row], basis.factors, scratch)
        position = position_of(cycle, marks[PROBE_TIME], marks[PROBE_SEQ])
        if len(cycle.periods) and is_frozen(members):  # The last cycles that were learnt serve for good.
            position -= max(0, position - cycle.marks[LAST] - 1) // cycle.periods[0] * cycle.periods[0]
        peers, progress = _peers(cycle, work, position, False), WARM_UP
        if basis.is_given:
            covered = _covered(members, cycle, position)
            if not peers or (marks[SEEDING] and covered < 1.0):
                progress = int(min(covered * WARM_UP, WARM_UP - 1))
        if placed and count(members) and progress == WARM_UP:
            _score(basis, cycle, work, peers, points.values[row], findings, row)
            periods[row] = cycle.periods[work.peers[0, PERIOD]] if peers else 0
        judge(members, findings, row, findings.score[row] / basis.threshold, WARM_UP)
        findings.progress[row] = min(findings.progress[row], progress)
        if placed and not points.read_only:
            if offer(members, points, findings.flags[row], WARM_UP):
                if findings.flags[row] & OUTLIER and not peers:  # A level that has moved is measured sooner.
                    basis.due[LEVEL_DUE] -= 8
                _learn(members, basis, cycle, cycles[1], work, scratch)
            if progress < WARM_UP and marks[PROBE_TIME] >= marks[CLOCK]:
                marks[STREAK] = min(marks[STREAK], progress)
    return len(points.times)


@kernel
def rank(basis: Basis, cycle: Cycle, work: Work, positions: Ints, columns: Floats, scores: Floats) -> None:
    for member in range(len(scores)):
        peers, scores[member] = _peers(cycle, work, positions[member], True), 0.0
        for feature in range(len(columns)):
            expected, unit = _usual(basis, cycle, work, peers, feature, columns[feature, member])
            scores[member] = max(scores[member], _residual(basis, feature, columns[feature, member] - expected, unit))
