"""The steps of a point's turn that all detectors share: from moving the clock to learning it."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.window import (
    CLOCK,
    FUTURE,
    HEAD,
    LEARN_ALL,
    LEARN_NONE,
    LEFT,
    NO_TIME,
    PROBE_SEQ,
    PROBE_TIME,
    SEEDING,
    SKIPS,
    STREAK,
    TAIL,
    Members,
    Points,
    count,
    is_frozen,
    skip_of,
    time_of,
)
from aloof.model.arrays import Floats
from aloof.model.limits import MAGNITUDE
from aloof.model.verdicts import OUTLIER, SCORED, Findings


@inlined
def _expire_oldest(members: Members) -> None:
    members.marks[HEAD] += 1
    members.marks[LEFT] += 1


@inlined
def advance(members: Members, points: Points, row: int) -> None:
    """Move the clock to the point's time, and let go of what is then too old."""
    marks, time, clock = members.marks, points.times[row], members.marks[CLOCK]
    if time > points.arrived + FUTURE:
        time = clock if clock != NO_TIME else points.arrived
    else:
        clock = max(clock, time)
    if not points.read_only:
        marks[CLOCK] = clock
    marks[PROBE_TIME], marks[PROBE_SEQ] = time, points.seqs[row]
    if members.age and not is_frozen(members):
        while count(members) and time_of(members, marks[HEAD]) <= clock - members.age:
            _expire_oldest(members)
    if not count(members):
        marks[STREAK] = 0
        marks[SEEDING] = members.learn == LEARN_NONE


@inlined
def place(members: Members, values: Floats, weights: Floats, scratch: Floats) -> bool:
    """Put a point in the probe slot, with what it lacks taken from its nearest member. False if it has no value."""
    head, tail, present = members.marks[HEAD], members.marks[TAIL], 0
    for feature in range(len(values)):
        members.columns[feature, tail] = values[feature]
        present += not np.isnan(values[feature])
    if 0 < present < len(values):
        gaps = scratch[: tail - head]
        for at in range(len(gaps)):
            gaps[at] = 0.0
        for feature in range(len(values)):
            value, weight, column = values[feature], weights[feature], members.columns[feature, head:tail]
            if value > MAGNITUDE:  # Text is equal or not.
                for at in range(len(gaps)):
                    gaps[at] += (column[at] != value) * weight
            elif not np.isnan(value):
                for at in range(len(gaps)):
                    gaps[at] += abs(column[at] - value) * weight
        donor, least = -1, np.inf
        for at in range(len(gaps)):
            if gaps[at] <= least:  # The latest of equals, since what is missing may have drifted.
                donor, least = head + at, gaps[at]
        for feature in range(len(values)):
            if np.isnan(values[feature]):
                members.columns[feature, tail] = (
                    members.columns[feature, donor] if donor >= 0 else members.latest[feature]
                )
    return present > 0


@inlined
def judge(members: Members, findings: Findings, row: int, ratio: float, warm_up: int) -> None:
    """Set the row's severity and flags. `ratio` is its score, or other evidence, over the threshold for that."""
    findings.progress[row] = min(members.marks[STREAK], warm_up)
    severity = ratio * members.sensitivity
    findings.severity[row] = 1e300 if severity > 1e300 else severity
    if members.marks[STREAK] >= warm_up and not np.isnan(severity):
        findings.flags[row] = SCORED | (OUTLIER if severity >= 1.0 else 0)


@inlined
def offer(members: Members, points: Points, flags: int, warm_up: int) -> bool:
    """Count the probe towards warm-up, and say whether it is to be learnt."""
    if not points.learning:
        return False
    members.marks[STREAK] += 1
    if members.learn == LEARN_NONE:
        is_wanted = members.marks[SEEDING] and members.marks[STREAK] <= warm_up
        members.marks[SEEDING] &= members.marks[STREAK] < warm_up
        return bool(is_wanted)
    return members.learn == LEARN_ALL or not flags & OUTLIER


@inlined
def learn(members: Members) -> None:
    for feature in range(len(members.latest)):
        members.latest[feature] = members.columns[feature, members.marks[TAIL]]
    number, used = members.marks[LEFT] + count(members), members.marks[SKIPS]
    ahead, time, skips = members.marks[PROBE_SEQ] - number, members.marks[PROBE_TIME], members.skips
    members.ticks[members.marks[TAIL]] = time & 0xFFFFFFFF
    if not used or skips[used - 1, 1] != ahead or skips[used - 1, 2] != time >> 32:
        skips[used, 0], skips[used, 1], skips[used, 2] = number, ahead, time >> 32
        members.marks[SKIPS] += 1
    members.marks[TAIL] += 1
    if count(members) > members.size:
        _expire_oldest(members)


@inlined
def show_neighbour(members: Members, columns: Floats, findings: Findings, row: int, rank: int, slot: int) -> None:
    number = members.marks[LEFT] + slot - members.marks[HEAD]
    findings.neighbour_seqs[row, rank] = number + members.skips[skip_of(members, slot), 1]
    for feature in range(len(members.latest)):
        findings.neighbour_values[row, rank, feature] = columns[feature, slot]
