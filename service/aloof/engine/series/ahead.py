"""Asks for the memory that a series' next point will need. In a fleet, waiting for it takes longer than scoring."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.pins import fetch_at
from aloof.engine.series.profile import DAYS, LOOKED_AT, SLOTS, WEEK
from aloof.engine.series.state import RUN, Series, block_of
from aloof.engine.window import TAIL, Members

_RECENT = 72
"""Cells that the search for a near value mostly ends within."""


@inlined
def fetch(array: np.ndarray, first: int, cells: int) -> None:
    """Cells outside the array do no harm."""
    fetch_at(np.int64(array.ctypes.data) + first * array.itemsize, cells * array.itemsize)  # type: ignore[arg-type]


@inlined
def fetch_small(members: Members, series: Series) -> None:
    fetch(members.marks, 0, len(members.marks))
    fetch(members.skips, 0, 24)
    fetch(members.latest, 0, 1)
    fetch(series.gauges, 0, 1)
    fetch(series.tracks, 0, 1)
    fetch(series.readings, 0, 1)
    fetch(series.clock, 0, len(series.clock))
    fetch(series.due, 0, 1)
    fetch(series.factors, 0, 1)
    fetch(series.weights, 0, 1)
    fetch(series.profile.looked, 0, 3)
    fetch(series.profile.cells, SLOTS * DAYS, 1)
    fetch(series.profile.days, 4 * WEEK, 4)


@inlined
def fetch_recent(members: Members, series: Series) -> None:
    """Of the first feature. It reads what `fetch_small` has asked for."""
    tail, profile = members.marks[TAIL], series.profile
    block, cell = block_of(members, tail), profile.looked[LOOKED_AT]
    fetch(members.columns, tail - _RECENT, _RECENT + 1)
    fetch(members.ticks, tail, 1)
    fetch(series.levels, block - _RECENT, _RECENT + 1)
    fetch(series.strange, block, 1)
    for kind in range(RUN + 1):
        fetch(series.peaks, kind * len(series.strange) + block, 1)
    fetch(profile.cells, cell % (SLOTS * DAYS), 1)
    fetch(profile.cells, (cell - SLOTS) % (SLOTS * DAYS), 1)
    fetch(profile.ranges, 4 * (cell % (SLOTS * DAYS)), 4)
