"""Explains the probe by its neighbours."""

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.engine.search import insert
from aloof.engine.turn import show_neighbour
from aloof.engine.window import HEAD, TAIL, Members
from aloof.model.arrays import Floats, Slots
from aloof.model.limits import MAGNITUDE
from aloof.model.verdicts import NEIGHBOURS_SHOWN, Findings


@inner
def _compare_category(
    column: Floats, probe: int, neighbours: Slots, findings: Findings, row: int, feature: int
) -> float:
    """Expect what most neighbours have, by Boyer and Moore's vote. Returns the share that differ from the probe."""
    leader, lead, differing = np.nan, 0, 0
    for neighbour in neighbours[::-1]:
        leader = leader if lead else column[neighbour]
        lead += 1 if column[neighbour] == leader else -1
        differing += column[neighbour] != column[probe]
    findings.expected[row, feature], findings.deviation[row, feature] = leader, 0.0
    return differing / len(neighbours)


@inlined
def explain(members: Members, neighbours: Slots, weights: Floats, findings: Findings, row: int) -> None:
    explain_from(members, members.columns, neighbours, weights, findings, row)


@inlined
def explain_from(
    members: Members, columns: Floats, neighbours: Slots, weights: Floats, findings: Findings, row: int
) -> None:
    """Expect what the neighbours have, and share the blame by how far each feature is from that.

    `columns` has the members' values, in whichever layout is quickest to read.
    """
    probe, blame = members.marks[TAIL], 0.0
    expected, low, high, share = findings.expected[row], findings.low[row], findings.high[row], findings.share[row]
    for feature in range(len(expected)):
        column = columns[feature]
        if column[probe] > MAGNITUDE:
            differing = _compare_category(column, probe, neighbours, findings, row, feature)
            share[feature] = (differing * weights[feature]) ** 2
            blame += share[feature]
            continue
        offset, least, most = 0.0, np.inf, -np.inf
        for neighbour in neighbours:
            value = column[np.uint64(neighbour)]
            offset, least, most = offset + (value - column[neighbours[0]]), min(least, value), max(most, value)
        expected[feature], low[feature], high[feature] = column[neighbours[0]] + offset / len(neighbours), least, most
        findings.deviation[row, feature] = column[probe] - expected[feature]
        share[feature] = min(abs(findings.deviation[row, feature]) * weights[feature], 1e150) ** 2
        blame += share[feature]
    for feature in range(len(share)):
        share[feature] = share[feature] / blame if blame > 0.0 else 1 / len(share)
    for rank in range(min(len(neighbours), NEIGHBOURS_SHOWN)):
        show_neighbour(members, columns, findings, row, rank, neighbours[rank])


@inner
def find_nearest(members: Members, weights: Floats, gaps: Floats, slots: Slots, distances: Floats) -> int:
    """For detectors with no search of their own: list the probe's nearest members, and count them.

    It measures the whole window, so it is for the few points that are to be explained. `gaps` has a place a member.
    """
    head, probe, held = members.marks[HEAD], members.marks[TAIL], 0
    for at in range(probe - head):
        gaps[at] = 0.0
    for feature in range(len(weights)):
        column, value = members.columns[feature][head:probe], members.columns[feature, probe]
        for at in range(len(column)):
            gaps[at] += min(abs(column[at] - value) * weights[feature], 1e150) ** 2
    for at in range(probe - head):
        held = insert(slots, distances, held, head + at, gaps[at])
    return held
