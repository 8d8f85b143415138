"""Puts an explanation right for metrics that do not take every field as a plain number."""

import numpy as np

from aloof.engine.distances import AXIS, BY_EQUALITY, FACTOR, GOWER, HAVERSINE, PERIOD, Own
from aloof.engine.jit import formula, inlined
from aloof.engine.metrics.sphere import LATITUDE, LONGITUDE
from aloof.engine.scaling import turned
from aloof.model.arrays import Floats, Slots
from aloof.model.verdicts import Findings


@inlined
def _expect_angle(
    column: Floats, period: float, probe: int, neighbours: Slots, findings: Findings, row: int, field: int
) -> None:
    """In the turn nearest to the probe, so that above and below keep their meaning."""
    anchor, offset, least, most = column[neighbours[0]], 0.0, 0.0, 0.0
    for neighbour in neighbours:
        step = turned(column[neighbour] - anchor, period)
        offset, least, most = offset + step / len(neighbours), min(least, step), max(most, step)
    deviation = findings.deviation[row, field] = turned(column[probe] - anchor - offset, period)
    expected = findings.expected[row, field] = column[probe] - deviation
    findings.low[row, field], findings.high[row, field] = expected + (least - offset), expected + (most - offset)


@formula
def amend(own: Own, weights: Floats, probe: int, neighbours: Slots, findings: Findings, row: int) -> float:
    share, blame, ring = findings.share[row], 0.0, 1.0
    for field in range(len(share)):
        if own.table[AXIS, field] == LATITUDE:
            ring = np.cos(np.radians(own.columns[field, probe]))
    for field in range(len(share)):
        column, factor, axis = own.columns[field], own.table[FACTOR, field], own.table[AXIS, field]
        if own.table[PERIOD, field]:
            _expect_angle(column, own.table[PERIOD, field], probe, neighbours, findings, row, field)
        gap = abs(findings.deviation[row, field])
        if own.table[BY_EQUALITY, field]:
            gap = 0.0
            for neighbour in neighbours:
                gap += (column[neighbour] != column[probe]) * factor / len(neighbours)
        elif own.metric == HAVERSINE:
            gap *= ring if axis == LONGITUDE else 1.0 if axis == LATITUDE else 0.0
        else:
            gap = min(gap * weights[field], factor if own.metric == GOWER else 1e150)
        share[field] = gap * gap
        blame += share[field]
    for field in range(len(share)):
        share[field] = share[field] / blame if blame > 0.0 else 1 / len(share)
    return 0.0
