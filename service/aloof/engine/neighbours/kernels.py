"""Runs any formula over the neighbour graph: scales, searches, scores, judges and learns."""

from typing import NamedTuple

import numpy as np

from aloof.engine.distances import COSINE, GOWER, PLUGIN, call, dimensions, roughen, to_direction
from aloof.engine.explanation import explain, explain_from
from aloof.engine.foresight import ABSENT, PENDING, PLACE_BITS, UNTIL, Foresight, recall
from aloof.engine.graph import Graph, link_probe, remeasure, row_of, search
from aloof.engine.index import TREES, expect, leaf_near
from aloof.engine.jit import direct, inlined, inner, kernel
from aloof.engine.neighbours.formula import Aids, Score
from aloof.engine.neighbours.subspace import turn
from aloof.engine.order import select
from aloof.engine.projection import project
from aloof.engine.scaling import UNCHANGED, Scaling, basis_if_due, may_fall_due, measure
from aloof.engine.settling import gap_around, settle
from aloof.engine.threshold import Threshold, observe
from aloof.engine.turn import advance, judge, learn, offer, place
from aloof.engine.window import HEAD, LEFT, TAIL, Members, Points, count, has_room, is_frozen
from aloof.model.arrays import Floats, Ints, Slots
from aloof.model.verdicts import SCORED, Findings


class Rules(NamedTuple):
    """See `Formula`."""

    k: int
    least_members: int
    warm_up: int
    distances: int
    sample: int
    shortest: float


@inlined
def _embed(members: Members, graph: Graph, aids: Aids, scaling: Scaling, slot: int) -> None:
    point, is_angle = aids.whole.points[slot], aids.whole.metric == COSINE
    for feature in range(len(scaling.weights)):
        point[feature] = members.columns[feature, slot]
        if is_angle or aids.whole.metric == PLUGIN:
            point[feature] = (point[feature] - scaling.centres[feature]) * scaling.weights[feature]
    if is_angle:
        to_direction(point)
    if len(aids.projection):
        project(point, aids.whole.origin, aids.whole.weights, aids.projection, graph.space.points[slot])
    if len(aids.notes):
        aids.notes[slot, 0] = 0.0


@inner
def _reproject(members: Members, graph: Graph, aids: Aids, scaling: Scaling, scratch: Floats, shrink: float) -> None:
    """Follow a change of scale. A `shrink` of 0 starts from nothing."""
    head, tail, space = members.marks[HEAD], members.marks[TAIL], graph.space
    if shrink == 0.0:
        for slot in range(head, tail):
            _embed(members, graph, aids, scaling, slot)
        if space.own.embed:
            call(space.own.embed, (space, members.marks, head, tail))
    sample = scratch[: min(tail - head, 31)]
    for axis in range(len(space.origin) if tail > head else 0):
        for at in range(len(sample)):
            sample[at] = space.points[head + at * (tail - head) // len(sample), axis]
        space.origin[axis] = select(sample, len(sample) // 2)
    remeasure(graph, shrink)
    aids.memo[0] = np.nan


@inner
def _rescale(
    members: Members, graph: Graph, aids: Aids, scaling: Scaling, scratch: Floats, basis: int, afresh: bool
) -> None:
    least = measure(scaling, members, basis, scratch)
    if len(aids.turning.start) and count(members) > 2:
        for slot in range(members.marks[HEAD], members.marks[TAIL] if afresh or aids.whole.metric == COSINE else 0):
            _embed(members, graph, aids, scaling, slot)
        # A random projection may stretch, and so seem the better. It goes while the window is small.
        may_keep = scaling.tolerance > 0.0 and least == UNCHANGED and count(members) > 64 and not afresh
        if turn(aids.whole, basis, members.marks[TAIL] - basis, aids.turning, aids.projection, may_keep):
            least = 0.0
    metric, tally, first = aids.whole.metric, aids.whole.own.tally, members.marks[LEFT]
    if len(tally):
        tally[0], tally[1], least = first + basis - members.marks[HEAD], first + count(members), 0.0
    elif metric == GOWER:
        least = min(least, 1.0)  # What is clipped does not grow.
    # Their distances may shrink by any factor.
    is_unbounded = metric in (COSINE, PLUGIN) or len(aids.projection) > 0
    _reproject(members, graph, aids, scaling, scratch, 0.0 if afresh or (is_unbounded and least > 0.0) else least)


@inlined
def _follow_window(
    members: Members, graph: Graph, aids: Aids, scaling: Scaling, scratch: Floats, read_only: bool
) -> None:
    basis = basis_if_due(members, scaling.due, read_only)
    if basis >= 0:
        _rescale(members, graph, aids, scaling, scratch, basis, False)


@kernel
def rebuild(members: Members, graph: Graph, aids: Aids, scaling: Scaling, scratch: Floats, basis: int) -> None:
    """Make the graph from the window, scaled by the members from `basis` on or, at -1, as the stream would."""
    if basis < 0:
        basis = basis_if_due(members, scaling.due, False)
    if basis >= 0:
        _rescale(members, graph, aids, scaling, scratch, basis, True)
    else:
        _reproject(members, graph, aids, scaling, scratch, 0.0)


@inlined
def _apply(score: Score, graph: Graph, aids: Aids, slot: int) -> tuple[float, float]:
    aids.evidence[0], aids.chosen[0] = np.nan, 0
    found = min(score(graph, aids, slot), 1e300)
    return found, found if np.isnan(aids.evidence[0]) else min(aids.evidence[0], 1e300)


@inlined
def _list_of(graph: Graph, aids: Aids, slot: int) -> tuple[Slots, int]:
    return (aids.nearest, aids.chosen[0]) if aids.chosen[0] else (graph.neighbours[row_of(graph, slot)], graph.k)


@inlined
def _calibrate(
    graph: Graph, nearest: int, evidence: float, rules: Rules, threshold: Threshold, scratch: Floats
) -> None:
    # Copies score 0, which would make an outlier of every rare value. A few steps between values stand in.
    evidence = evidence if evidence > 0.0 else 3 * rules.distances * gap_around(graph, nearest)
    neighbourhoods = float(rules.sample) if rules.sample else (graph.marks[TAIL] - graph.marks[HEAD]) / rules.k
    observe(threshold, evidence, neighbourhoods ** (1 / dimensions(graph.space)), scratch)


@kernel
def score_members(
    graph: Graph,
    aids: Aids,
    score: Score,
    rules: Rules,
    threshold: Threshold,
    scratch: Floats,
    slots: Ints,
    ranks: Floats,
    calibrate: bool,
) -> None:
    graph.reached[0] = -1
    for at, slot in enumerate(slots):
        if graph.linked:
            settle(graph, slot)
        elif not rules.sample:
            search(graph, slot)
        ranks[0, at], ranks[1, at] = _apply(score, graph, aids, slot)
        if calibrate:
            _calibrate(graph, _list_of(graph, aids, slot)[0][0], ranks[1, at], rules, threshold, scratch)


@direct
@kernel
def line_up(
    members: Members, graph: Graph, aids: Aids, scaling: Scaling, values: Floats, ahead: Foresight, run: int
) -> None:
    """Put the points to come beyond the probe, and order each run by place. One that lacks a value waits its turn."""
    head, tail, space, query = members.marks[HEAD], members.marks[TAIL], graph.space, graph.scratch.query
    expect(graph.tree, head, tail, len(ahead.order))
    search(graph, tail - 1)  # Any search sees to the tree.
    ahead.marks[UNTIL], graph.widened.noted[0] = tail, 0
    for point in range(len(ahead.order)):
        slot, ahead.stops[point] = tail + 1 + point, PENDING
        for feature in range(values.shape[1]):
            is_missing = np.isnan(values[point, feature])
            members.columns[feature, slot] = 0.0 if is_missing else values[point, feature]
            ahead.stops[point] = ABSENT if is_missing else ahead.stops[point]
        _embed(members, graph, aids, scaling, slot)
        roughen(space, slot)
        for axis in range(len(query)):
            query[axis] = space.rough[axis, slot]
        key = (
            point // run << 32 | leaf_near(graph.tree, space.norm, query) if run > 1 and graph.tree.marks[TREES] else 0
        )
        ahead.order[point] = key << PLACE_BITS | point


@direct
@kernel
def run(
    members: Members,
    graph: Graph,
    aids: Aids,
    score: Score,
    rules: Rules,
    scaling: Scaling,
    threshold: Threshold,
    scratch: Floats,
    points: Points,
    findings: Findings,
    ahead: Foresight,
    start: int,
    stop: int,
) -> int:
    """Stops where the window is out of room or, with foresight, where the scale may change."""
    own, is_learning = graph.space.own, points.learning and not points.read_only
    for row in range(start, stop):
        if not has_room(members, 1):
            return row
        advance(members, points, row)
        if len(ahead.order) and may_fall_due(members, scaling.due, is_learning and not is_frozen(members)):
            return row
        if members.age:
            _follow_window(members, graph, aids, scaling, scratch, points.read_only)
        probe, evidence, nearest = members.marks[TAIL], np.nan, 0
        placed = place(members, points.values[row], scaling.weights, scratch)
        if placed:
            _embed(members, graph, aids, scaling, probe)
            if own.embed:
                call(own.embed, (graph.space, members.marks, probe, probe + 1))
            roughen(graph.space, probe)
            if not rules.sample and not (len(ahead.order) and recall(graph, ahead, row - start)):
                search(graph, probe)
            if count(members) >= rules.least_members:
                findings.score[row], evidence = _apply(score, graph, aids, probe)
                neighbours, length = _list_of(graph, aids, probe)
                if aids.whole.metric >= COSINE or own.amend:
                    explain(members, neighbours[:length], scaling.weights, findings, row)
                    if own.amend:
                        call(own.amend, (own, scaling.weights, probe, neighbours[:length], findings, row))
                else:  # Their rows have just been measured, and are in the cache.
                    explain_from(members, aids.whole.points.T, neighbours[:length], scaling.weights, findings, row)
                nearest = neighbours[0]
        level = threshold.level[0]
        ratio = findings.score[row] / level if threshold.fixed else evidence / max(level, rules.shortest)
        judge(members, findings, row, ratio if level == level else np.nan, rules.warm_up)
        if points.read_only or not placed:
            continue
        learnt = offer(members, points, findings.flags[row], rules.warm_up)
        if points.learning and not np.isnan(evidence) and (learnt or not findings.flags[row] & SCORED):
            _calibrate(graph, nearest, evidence, rules, threshold, scratch)
        if learnt:
            graph.distinct[probe, 0], graph.distinct[probe, 1], graph.distinct[probe, 2] = -1, 0, -1
            if graph.linked:
                link_probe(graph)
            learn(members)
            _follow_window(members, graph, aids, scaling, scratch, points.read_only)
    return stop
