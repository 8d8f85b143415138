"""What other cycles did at a phase, and so what is expected there."""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.engine.seasonal.cycle import (
    BANDS,
    COUNT,
    CYCLES,
    GROUPS,
    HIGHEST,
    LAGS,
    LOWEST,
    MEANS,
    POOLED,
    Cycle,
    centre_of,
    holds,
)
from aloof.model.arrays import Floats, Ints
from aloof.model.times import DAY

SAMPLE = 512
"""The most cells that a measurement looks at."""
BEFORE, AFTER, PERIOD, LAG = range(4)
EXCUSE = CYCLES
"""The row of the lone cycle of a longer period, which can excuse a value but not accuse it."""


class Work(NamedTuple):
    """Room to work in. Nothing in it lasts."""

    peers: Ints
    """For the same phase in each other cycle: the cells on either side, the period's place, and the lag or 0."""
    weights: Floats
    """Of the cell after."""
    votes: Floats
    sample: Floats
    rows: Ints

    @classmethod
    def new(cls) -> "Work":
        peers, rows = np.zeros((CYCLES + 1, 4), np.int64), np.zeros(SAMPLE, np.int64)
        return cls(peers, np.zeros(CYCLES + 1), np.zeros((3, CYCLES)), np.zeros((4, SAMPLE)), rows)


@inlined
def _is_weekend(position: int) -> bool:
    return (position // DAY + 3) % 7 >= 5  # 1970 began on a Thursday.


@inlined
def _nearest_cell(cycle: Cycle, position: int, way: int) -> int:
    """On one side, and within an eighth of the shortest period; or -1."""
    index, size = position // cycle.width, len(cycle.cells)
    row = index % size
    for _ in range(cycle.periods[-1] // (8 * cycle.width) + 2):
        if holds(cycle, row, index) and (centre_of(cycle, row) - position) * way >= 0:
            return row
        index, row = index + way, row + way
        row = 0 if row == size else size - 1 if row < 0 else row
    return -1


@inlined
def locate(cycle: Cycle, work: Work, peer: int, position: int, period: int, lag: int) -> bool:
    """Fill in a row of `work.peers`, if the record knows that cycle at this phase."""
    then = position - lag * cycle.periods[period]
    if cycle.weekdays and cycle.periods[period] == DAY and _is_weekend(then) != _is_weekend(position):
        return False
    before = _nearest_cell(cycle, then, -1)
    after = before if before >= 0 and centre_of(cycle, before) == then else _nearest_cell(cycle, then, 1)
    if min(before, after) < 0:
        before = after = max(before, after)
        if before < 0 or 2 * abs(centre_of(cycle, before) - then) > cycle.width:
            return False
    start, peers = centre_of(cycle, before), work.peers
    peers[peer, BEFORE], peers[peer, AFTER], peers[peer, PERIOD], peers[peer, LAG] = before, after, period, lag
    work.weights[peer] = (then - start) / max(1, centre_of(cycle, after) - start) if after != before else 0.0
    return True


@inner
def gather(cycle: Cycle, work: Work, position: int, both_ways: bool) -> int:
    """Find and count the peers under the longest period that has two, or else under the shortest."""
    found, work.peers[EXCUSE, LAG] = 0, 0
    for period in range(len(cycle.periods)):
        if found and not work.peers[EXCUSE, LAG]:
            locate(cycle, work, EXCUSE, position, period - 1, work.peers[0, LAG])
        found = 0
        for turn in range(2, 2 * LAGS + 2, 1 if both_ways else 2):
            found += locate(cycle, work, found, position, period, -(turn // 2) if turn % 2 else turn // 2)
            if found == CYCLES:
                break
        if found >= 2:
            break
    return found


@inlined
def variance_in(cycle: Cycle, row: int, feature: int) -> float:
    return float(cycle.cells[row, MEANS + len(cycle.units) + feature] / cycle.cells[row, COUNT])


@inlined
def value_of(cycle: Cycle, work: Work, peer: int, feature: int) -> tuple[float, float]:
    """Read between the two cells; and its variance, which is large where a step may lie in or between them."""
    before, after, weight = work.peers[peer, BEFORE], work.peers[peer, AFTER], work.weights[peer]
    start = cycle.cells[before, MEANS + feature]
    rise = cycle.cells[after, MEANS + feature] - start
    within = (1 - weight) * variance_in(cycle, before, feature) + weight * variance_in(cycle, after, feature)
    return start + weight * rise, within + weight * (1 - weight) * rise * rise / 4


@inlined
def _shift_of(cycle: Cycle, work: Work, peer: int, feature: int) -> float:
    lag = work.peers[peer, LAG]
    return float(np.sign(lag) * cycle.shifts[work.peers[peer, PERIOD], abs(lag), feature])


@inlined
def _insert(votes: Floats, kind: int, held: int, vote: float) -> None:
    while held and votes[kind, held - 1] > vote:
        votes[kind, held] = votes[kind, held - 1]
        held -= 1
    votes[kind, held] = vote


@inlined
def _nearer(value: float, one: float, other: float) -> float:
    return other if abs(value - other) < abs(value - one) else one


@inlined
def _middle(votes: Floats, kind: int, found: int, value: float) -> float:
    """Of two in the middle either may have been a fault, so the nearer one counts."""
    return _nearer(value, votes[kind, (found - 1) // 2], votes[kind, found // 2])


@inner
def expect(cycle: Cycle, work: Work, found: int, feature: int, value: float) -> tuple[float, float]:
    """The peers' median, and how far they vary about this phase.

    It is taken with and without the level's moves, and the nearer counts: a move may itself have been a fault.
    """
    votes = work.votes
    for peer in range(found):
        then, variance = value_of(cycle, work, peer, feature)
        _insert(votes, 0, peer, then + _shift_of(cycle, work, peer, feature))
        _insert(votes, 1, peer, then)
        _insert(votes, 2, peer, variance)
    expected = _nearer(value, _middle(votes, 0, found, value), _middle(votes, 1, found, value))
    variance = votes[2, (found - 1) // 2]
    if work.peers[EXCUSE, LAG]:
        then, its_variance = value_of(cycle, work, EXCUSE, feature)
        then = _nearer(value, then + _shift_of(cycle, work, EXCUSE, feature), then)
        if abs(value - then) < abs(value - expected):
            expected, variance = then, max(variance, its_variance)
    return expected, np.sqrt(variance)


@inlined
def band_of(units: Floats, feature: int, expected: float) -> int:
    low, high = units[feature, LOWEST], units[feature, HIGHEST]
    return int(min(max(GROUPS * (expected - low) / (high - low), 0.0), GROUPS - 1.0)) if high > low else 0


@inlined
def unit_at(units: Floats, feature: int, expected: float) -> float:
    return float(max(units[feature, POOLED], units[feature, BANDS + band_of(units, feature, expected)]))
