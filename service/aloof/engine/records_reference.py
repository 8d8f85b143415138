"""Chooses the members that records are compared with, and each feature's unit.

Outliers that come in groups hide among each other's neighbours. So members are first ordered by how far into the tails
of their features they lie, as in ECOD (Li et al., 2022), and the last quarter, the fringe, is thinned out.

Nothing here is random, and no function is used whose last bit depends on the CPU.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.records_relations import residual_map
from aloof.engine.settling import FLAT_GAP
from aloof.model.arrays import Floats, Ints

NEIGHBOURS = 10
FRINGE = 0.25
"""Well above any usual share of outliers."""
SMALLEST_GROUP = 0.1
"""A group in the fringe keeps NEIGHBOURS of its members, and so looks normal, if it is this share of the window."""
FAR = 1.5
"""A value this many times the 10% to 90% range from the median counts as twice as rare, and it grows as a square."""
SAMPLE = 2048
"""More of the core than this costs time and changes little."""


class Reference(NamedTuple):
    order: Ints
    """Every member, the most ordinary first."""
    core: Ints
    fringe: Ints
    """What is kept of each part."""
    medians: Floats
    spreads: Floats
    """Standard deviations in the core."""
    units: Floats
    steps: Floats
    """The least change that each feature is known to make."""
    residuals: Floats
    """See `residual_map`. It takes and gives amounts in the features' own units."""


def evenly(members: Ints, most: int) -> Ints:
    """The middle one of each of so many equal runs."""
    kept = min(most, len(members))
    return members[(2 * np.arange(kept) + 1) * len(members) // (2 * kept or 1)]


def choose(columns: Floats, factors: Floats) -> Reference:
    """`columns` has one row a feature and one column a member."""
    rarity, medians, steps, least_units = np.zeros(columns.shape[1]), *np.empty((3, len(columns)))
    for feature, column in enumerate(columns):
        values, places, copies = np.unique(column, return_inverse=True, return_counts=True)
        up_to, tenth = np.cumsum(copies), len(column) // 10
        low, medians[feature], high = np.repeat(values, copies)[[tenth, len(column) // 2, -1 - tenth]]
        offsets = np.abs(values - medians[feature])
        least_units[feature], steps[feature] = _least_unit_and_step(offsets, copies, medians[feature], high > low)
        tails = np.minimum(up_to, len(column) - up_to + copies)
        # Ranks alone would leave a glitch in one feature of many in the core.
        far = np.minimum(offsets / (FAR * max(high - low, least_units[feature])), 1e100)
        rarity += factors[feature] * (far * far - _rough_log2(tails))[places]
    order = np.argsort(rarity, kind="stable")
    core, fringe = np.split(order, [len(order) - int(FRINGE * len(order))])
    core, fringe = evenly(core, SAMPLE), evenly(fringe, round(NEIGHBOURS * FRINGE / SMALLEST_GROUP))
    centred = np.ascontiguousarray(columns[:, core]) - medians[:, None]
    centred -= centred.mean(axis=1, keepdims=True)
    spreads = centred.std(axis=1)
    units = np.maximum(spreads, least_units)
    # A feature with little weight has as little say about the others.
    residuals = residual_map(centred * (factors / factors.max() / units)[:, None])
    residuals = residuals / units[: len(residuals), None] * units
    return Reference(order, core, fringe, medians, spreads, units, steps, residuals)


def _least_unit_and_step(offsets: Floats, copies: Ints, median: float, varies: bool) -> tuple[float, float]:
    """The core of a count, a flag or a feature that is mostly zero can have next to no spread."""
    size, differs = abs(median) if abs(median) > 1e-100 else 1.0, offsets > 1e-100
    if not differs.any():
        return size, FLAT_GAP * size
    if varies:
        step = offsets[differs].min()
    else:
        others = np.sort(np.repeat(offsets[differs], copies[differs]))
        step = others[len(others) // 2]
        if len(others) < NEIGHBOURS:  # They may all be glitches.
            step = min(step, size)
    return step, step


def _rough_log2(counts: Ints) -> Floats:
    """Straight between powers of two, and so exact in binary. It is too large by 2."""
    fractions, exponents = np.frexp(counts)
    logarithms: Floats = exponents + 2 * fractions
    return logarithms
