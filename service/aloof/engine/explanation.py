"""Explains the probe by its neighbours."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.window import TAIL, Members, show_neighbour
from aloof.model.arrays import Floats, Slots
from aloof.model.verdicts import NEIGHBOURS_SHOWN, Findings


@inlined
def explain(members: Members, neighbours: Slots, weights: Floats, findings: Findings, row: int) -> None:
    """Expect what the neighbours have, and share the blame by how far each feature is from that."""
    probe, blame = members.marks[TAIL], 0.0
    expected, low, high, share = findings.expected[row], findings.low[row], findings.high[row], findings.share[row]
    for feature in range(len(expected)):
        column = members.columns[feature]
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
        show_neighbour(members, findings, row, rank, neighbours[rank])
