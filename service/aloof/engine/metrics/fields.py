"""Metrics that take each field by its kind: as a number, an angle, or a value that is equal or not."""

import numpy as np

from aloof.engine.distances import (
    BY_EQUALITY,
    CHEBYSHEV,
    EUCLIDEAN,
    FACTOR,
    FREQUENCY,
    MANHATTAN,
    MINKOWSKI,
    PERIOD,
    ROUGH_LIMIT,
    Own,
    Space,
)
from aloof.engine.jit import formula, inlined
from aloof.engine.scaling import turned
from aloof.engine.window import HEAD, LEFT
from aloof.model.arrays import Floats, Floats32, Ints

UNSEEN = 1e18
"""The rarity of a value that is new, or that only one member has. It is at the full distance from every other."""
_CELL = 2**32


@inlined
def gap_between(one: float, other: float, period: float) -> float:
    return abs(turned(one - other, period))


@inlined
def _by_rarity(one: float, other: float) -> float:
    """One less the similarity by occurrence frequency (Boriah et al., 2008)."""
    return 1.0 if max(one, other) > UNSEEN / 2 else one * other / (1 + one * other)


@formula
def mixed(own: Own, a: Floats, b: Floats, weights: Floats) -> float:
    """Gower, overlap and frequency. Under the last, a point's rarities follow its values."""
    fields, total, whole = len(weights), 0.0, 0.0
    for field in range(fields):
        factor = own.table[FACTOR, field]
        whole += factor
        if not own.table[BY_EQUALITY, field]:
            total += min(gap_between(a[field], b[field], own.table[PERIOD, field]) * weights[field], factor)
        elif a[field] != b[field]:
            total += factor * (_by_rarity(a[fields + field], b[fields + field]) if own.metric == FREQUENCY else 1.0)
    return total / whole if total else 0.0


@formula
def scan_mixed(space: Space, slot: int, head: int, out: Floats32) -> float:
    own, whole = space.own, 0.0
    out.fill(0.0)
    for factor in own.table[FACTOR]:
        whole += factor
    for field in range(len(space.weights)):
        column, value, period = own.columns[field][head:], own.columns[field, slot], own.table[PERIOD, field]
        share, weight = own.table[FACTOR, field] / whole, space.weights[field] / whole
        if own.metric == FREQUENCY:
            rarities, rarity = space.rough[field][head:], np.float64(space.rough[field, slot])
            for at in range(len(out)):
                out[at] += (column[at] != value) * share * _by_rarity(np.float64(rarities[at]), rarity)
        elif own.table[BY_EQUALITY, field]:
            for at in range(len(out)):
                out[at] += np.float32(share if column[at] != value else 0.0)
        else:
            for at in range(len(out)):
                out[at] += np.float32(min(gap_between(column[at], value, period) * weight, share))
    return 0.0


@inlined
def _cell_of(cells: Ints, column: Floats, value: float) -> int:
    """In a hash table whose cells hold a slot with the value, times _CELL, plus the value's count."""
    bits = np.float64(value + 0.0).view(np.uint64)
    at = np.int64(((bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) % len(cells)
    while cells[at] and column[cells[at] // _CELL] != value:
        at = (at + 1) % len(cells)
    return int(at)


@formula
def note_rarities(space: Space, marks: Ints, start: int, stop: int) -> float:
    """Of the values in these slots, among the members that were last counted. So no count has to be kept."""
    own, fields, shift = space.own, len(space.weights), marks[HEAD] - marks[LEFT]
    first, cells = max(own.tally[0] + shift, marks[HEAD]), own.tally[2:]
    last, is_many = max(own.tally[1] + shift, first), stop - start > 1
    for field in range(fields):
        column = own.columns[field]
        counted = column[first:last]
        if is_many:
            cells.fill(0)
            for slot in range(first, last):
                cell = _cell_of(cells, column, column[slot])
                cells[cell] = (cells[cell] or slot * _CELL) + 1
        for slot in range(start, stop):
            value = column[slot]
            times = cells[_cell_of(cells, column, value)] % _CELL if is_many else 0
            for at in range(0 if is_many else len(counted)):
                times += counted[at] == value
            rarity = np.log(len(counted) / times) if times > 1 else UNSEEN
            space.points[slot, fields + field], space.rough[field, slot] = rarity, rarity
    return 0.0


@formula
def wrapped(own: Own, a: Floats, b: Floats, weights: Floats) -> float:
    """Any Minkowski metric, where some fields are angles."""
    largest, total = 0.0, 0.0
    for field in range(len(weights)):
        gap = gap_between(a[field], b[field], own.table[PERIOD, field]) * weights[field]
        largest, total = max(largest, gap), total + (gap * gap if own.metric == EUCLIDEAN else gap)
    if own.metric == CHEBYSHEV or largest == 0.0:
        return largest
    if own.metric != MINKOWSKI:
        return float(np.sqrt(total)) if own.metric == EUCLIDEAN else total
    total = 0.0
    for field in range(len(weights)):
        total += (gap_between(a[field], b[field], own.table[PERIOD, field]) * weights[field] / largest) ** own.p
    return float(largest * total ** (1 / own.p))


@formula
def scan_wrapped(space: Space, slot: int, head: int, out: Floats32) -> float:
    own = space.own
    out.fill(0.0)
    for field in range(len(space.weights)):
        column, value = own.columns[field][head:], own.columns[field, slot]
        period, weight = own.table[PERIOD, field], space.weights[field]
        for at in range(len(out)):
            gap = np.float32(min(gap_between(column[at], value, period) * weight, ROUGH_LIMIT))
            if space.norm == EUCLIDEAN:
                out[at] += gap * gap
            else:
                out[at] = out[at] + gap if space.norm == MANHATTAN else max(out[at], gap)
    return 0.0
