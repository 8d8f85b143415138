"""Runs a spatial formula over the network: scores, judges, learns and scales."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner, kernel
from aloof.engine.scaling import Scaling, measure
from aloof.engine.spatial import network as net
from aloof.engine.spatial.network import NOBODY, SENSORS, UNLISTED, UNNAMED, Network, owner_of, probe_of, slot_of
from aloof.engine.spatial.oddness import CHANGE, GAP, Comparison, Habits, compare, explain, median_of, note
from aloof.engine.threshold import Threshold, observe
from aloof.engine.turn import advance, judge, learn, offer, show_neighbour
from aloof.engine.window import HEAD, LEFT, TAIL, Members, Points, count, has_room
from aloof.model.arrays import Floats, Ints, Slots
from aloof.model.verdicts import NEIGHBOURS_SHOWN, SCORED, Findings

Score = Callable[[Floats, Floats], float]
"""A formula of the mean distance from a sensor's reading to its neighbours', and of that mean without the largest.

Each has the point's own first, and then each neighbour's.
"""


class Learnt(NamedTuple):
    scaling: Scaling
    habits: Habits
    threshold: Threshold


class Work(NamedTuple):
    sensors: Slots
    """The point's neighbours and, in a second row, those of one of them."""
    slots: Slots
    means: Floats
    trimmed: Floats
    compared: Comparison
    newest: Members
    """Room for the readings that count, in the form that `measure` takes."""
    scratch: Floats


@inner
def _differences(columns: Floats, readings: Ints, weights: Floats, slot: int, around: Slots) -> tuple[float, float]:
    """See `Score`."""
    rest, largest = 0.0, 0.0
    for neighbour in around:
        squares = 0.0
        for feature in readings:
            squares += min(abs(columns[feature, slot] - columns[feature, neighbour]) * weights[feature], 1e150) ** 2
        distance = np.sqrt(squares)
        rest, largest = rest + min(distance, largest), max(distance, largest)
    return (rest + largest) / len(around), rest / (len(around) - 1) if len(around) > 1 else largest


@inner
def _assess(
    members: Members,
    network: Network,
    score: Score,
    learnt: Learnt,
    work: Work,
    slot: int,
    row: int,
    held: int,
    without: int,
) -> tuple[float, float]:
    """The score and the oddness of a slot whose neighbours are in `work`.

    They are the first `held` from the network's `row`. Their own lists leave out the sensor `without`.
    """
    columns, readings, weights = members.columns, network.layout.readings, learnt.scaling.weights
    around, their_reach = work.slots[0][:held], 0.0
    work.means[0], work.trimmed[0] = _differences(columns, readings, weights, slot, around)
    for rank in range(held):
        sensor = work.sensors[0, rank]
        theirs = work.slots[1][: net.nearest(members, network, sensor, without, work.sensors[1], work.slots[1])]
        work.means[rank + 1], work.trimmed[rank + 1] = _differences(columns, readings, weights, around[rank], theirs)
        their_reach += np.sqrt(network.distances[sensor, len(theirs) - 1]) / held
    # A sensor far from the rest may differ from them by more than they do among themselves.
    remoteness = max(1.0, np.sqrt(network.distances[row, held - 1]) / their_reach) if their_reach else 1.0
    compared, oddest = work.compared, 0.0
    for feature in readings:
        middle, gap, oddness = compare(columns[feature], slot, around, remoteness, learnt.habits, feature, work.scratch)
        oddness *= learnt.scaling.factors[feature]
        compared.middles[feature], compared.gaps[feature], compared.oddness[feature] = middle, gap, oddness
        oddest = max(oddest, oddness)
    return min(score(work.means[: held + 1], work.trimmed[: held + 1]), 1e300), oddest


@inlined
def _calibrate(network: Network, learnt: Learnt, work: Work, oddness: float) -> None:
    for feature in network.layout.readings:
        if work.compared.gaps[feature] > 0.0:
            note(learnt.habits, GAP, feature, work.compared.gaps[feature], work.scratch)
    observe(learnt.threshold, oddness, 1.0, work.scratch)


@kernel
def rescale(members: Members, network: Network, scaling: Scaling, work: Work) -> None:
    """Scale by each sensor's newest reading."""
    held = 0
    for slot in range(members.marks[HEAD], members.marks[TAIL]):
        if owner_of(members, network, slot) != NOBODY:
            for feature in network.layout.readings:
                work.newest.columns[feature, held] = members.columns[feature, slot]
            held += 1
    work.newest.marks[TAIL] = held
    if held:
        measure(scaling, work.newest, 0, work.scratch)
    scaling.due[0] = members.marks[LEFT] + count(members) + max(held // 8, count(members) // 64)


@kernel
def rebuild(members: Members, network: Network) -> None:
    head = members.marks[HEAD]
    for slot in range(head, members.marks[TAIL]):
        net.report(network, net.locate(network, members.columns, slot), members.marks[LEFT] + slot - head)


@kernel
def score_members(
    members: Members,
    network: Network,
    score: Score,
    learnt: Learnt,
    work: Work,
    sensors: Ints,
    ranks: Floats,
    calibrate: bool,
) -> None:
    """The network has two sensors or more."""
    for at, sensor in enumerate(sensors):
        held = net.nearest(members, network, sensor, NOBODY, work.sensors[0], work.slots[0])
        slot = slot_of(members, network, sensor)
        ranks[0, at], ranks[1, at] = _assess(members, network, score, learnt, work, slot, sensor, held, NOBODY)
        if calibrate:
            _calibrate(network, learnt, work, ranks[1, at])


@inner
def _place(members: Members, network: Network, values: Floats) -> tuple[bool, int]:
    """Put a point in the probe. Returns whether it has a position and a reading, and which sensor it is."""
    layout, columns, probe = network.layout, members.columns, members.marks[TAIL]
    for feature in range(len(values)):
        columns[feature, probe] = UNNAMED if feature == layout.sensor and np.isnan(values[feature]) else values[feature]
    sensor, has_reading, has_position = net.locate(network, columns, probe), False, True
    for feature in layout.readings:
        has_reading |= not np.isnan(values[feature])
    for feature in layout.position:
        has_position &= not np.isnan(values[feature])
    if not has_position and sensor != NOBODY:  # It is known by name, and is where it was.
        for feature in layout.position:
            columns[feature, probe] = columns[feature, slot_of(members, network, sensor)]
        has_position = net.locate(network, columns, probe) == sensor
    is_possible = not layout.on_globe or abs(columns[layout.position[0], probe]) <= 90.0
    return has_reading and has_position and is_possible, sensor


@inlined
def _fill_in(members: Members, readings: Ints, around: Slots, scratch: Floats) -> None:
    """A missing reading is the neighbours' median. That of the nearest alone could be a fault, which would spread."""
    for feature in readings:
        column = members.columns[feature]
        if np.isnan(column[members.marks[TAIL]]):
            middle = median_of(column, around, scratch) if len(around) else members.latest[feature]
            column[members.marks[TAIL]] = middle


@kernel
def run(
    members: Members,
    network: Network,
    score: Score,
    learnt: Learnt,
    work: Work,
    warm_up: int,
    points: Points,
    findings: Findings,
    start: int,
) -> int:
    columns, readings, threshold = members.columns, network.layout.readings, learnt.threshold
    for row in range(start, len(points.times)):
        if not has_room(members, 1):
            return row
        advance(members, points, row)
        net.sweep(members, network)
        probe, oddness = members.marks[TAIL], np.nan
        placed, sensor = _place(members, network, points.values[row])
        if placed:
            network.radii[probe_of(network)] = UNLISTED
            lister = sensor if net.is_in_place(network, sensor) else probe_of(network)
            held = net.nearest(members, network, lister, sensor, work.sensors[0], work.slots[0])
            around = work.slots[0][:held]
            _fill_in(members, readings, around, work.scratch)
            if network.marks[SENSORS] - (sensor != NOBODY) >= 2:
                findings.score[row], oddness = _assess(
                    members, network, score, learnt, work, probe, lister, held, sensor
                )
                explain(columns, probe, around, readings, work.compared, findings, row)
                for rank in range(min(held, NEIGHBOURS_SHOWN)):
                    show_neighbour(members, columns, findings, row, rank, around[rank])
        judge(
            members, findings, row, (findings.score[row] if threshold.fixed else oddness) / threshold.level[0], warm_up
        )
        if points.read_only or not placed:
            continue
        is_learnt = offer(members, points, findings.flags[row], warm_up)
        if points.learning and not np.isnan(oddness) and (is_learnt or not findings.flags[row] & SCORED):
            _calibrate(network, learnt, work, oddness)
        if is_learnt:
            for feature in readings[: len(readings) if sensor != NOBODY else 0]:
                change = abs(columns[feature, probe] - columns[feature, slot_of(members, network, sensor)])
                note(learnt.habits, CHANGE, feature, change, work.scratch)
            number = members.marks[LEFT] + count(members)
            net.report(network, sensor, number)
            learn(members)
            net.sweep(members, network)
            if number >= learnt.scaling.due[0]:
                rescale(members, network, learnt.scaling, work)
    return len(points.times)
