"""What the detector keeps beside the window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aloof.engine.jit import inlined
from aloof.engine.series.profile import Profile
from aloof.engine.window import HEAD, LEFT, Members
from aloof.model.arrays import Flags, Floats, Ints

SPAN = 16
"""The rows in a level, which is their mean."""
STRIDE = 8
"""Levels change slowly, so the window is summed up in blocks of this many rows."""
ROW_LAG = 4
"""The latest rows are not compared with, so that a fault cannot vouch for itself."""
EPISODE = 32
"""Rows this close together count as one occasion."""

ROW, LEVEL = 0, 1
"""The two views of a feature."""
RUN = 4
"""A block's peaks are, for each view, the most that it rose above and fell below its hour's range; then this."""
LAST_TIME, STEP, LEEWAY_LEFT, MEASURED = range(4)
"""The places in `Series.clock`. The last is how many points had been learnt at the latest measurement."""

# What a measurement of the window finds for each feature. Pairs are by view.
GAUGE = np.dtype(
    [
        ("middle", "<f8", 2),
        ("range", "<f8", 2),
        ("noise", "<f8", 2),
        ("step_noise", "<f8"),
        ("unit", "<f8", 2),  # No smaller distance is novel.
        ("floor", "<f8"),  # The least unit: a step of a count, or a sliver of a constant.
        ("level_floor", "<f8"),
        ("usual_low", "<f8"),
        ("usual_high", "<f8"),
        ("rare_low", "<f8"),  # The range that three separate episodes have reached.
        ("rare_high", "<f8"),
        ("rare_unit", "<f8"),
        ("slope", "<f8"),  # A row; 0 unless a steady trend explains the range.
        ("level_low", "<f8"),
        ("level_high", "<f8"),
        ("wander", "<f8"),  # How far beyond those the level may stray while the window is frozen.
    ]
)

# What has lately happened to each feature, in rows learnt or not.
TRACK = np.dtype(
    [
        ("recent", "<f8", SPAN - 1),  # Oldest first.
        ("held", "<i8"),  # How many of those there are.
        ("run", "<i8"),  # Equal values on end.
        ("echo", "<i8"),  # Rows for which the level still holds a strange one.
        ("latched", "<i8"),
        ("leeway", "<f8"),  # How far a trend went on during a gap.
    ]
)

# What the checks found in each feature of the point being scored.
READING = np.dtype(
    [
        ("views", "<f8", 2),
        ("excess", "<f8", 2),  # Beyond the range of this time of day, signed.
        ("before", "<f8"),  # The level without this point.
        ("held", "<i8"),
        ("leeway", "<f8"),
        ("pace", "<f8"),  # How far a series that has not settled is moving in a row.
        ("run", "<i8"),
        ("severity", "<f8"),
        ("check", "<i8"),
        ("strange", "<i8"),  # Whether the row would be an outlier but for the time of day.
        ("latched", "<i8"),
    ]
)

Table = NDArray[np.void]
Peaks = NDArray[np.int16]
"""The high halves of float32 values that are not negative, rounded up. They sort as the values do."""


class Series(NamedTuple):
    gauges: Table
    tracks: Table
    readings: Table
    profile: Profile
    levels: Floats
    """By feature and block: the level at the block's last row."""
    peaks: Peaks
    """By feature, kind and block."""
    strange: Flags
    """By block, one bit a member: whether it was an outlier."""
    clock: Ints
    due: Ints
    factors: Floats
    weights: Floats
    """One over each feature's unit when features are compared jointly."""
    sigmas: float
    """Noise reaches this many standard deviations about once in a million rows, in any of up to 8 features."""
    threshold: float
    scratch: Floats


@inlined
def block_of(members: Members, slot: int) -> int:
    """Blocks begin at every eighth point learnt, wherever the members lie in their arrays."""
    return int(((members.marks[LEFT] - members.marks[HEAD]) % STRIDE + slot) // STRIDE)


@inlined
def bit_of(members: Members, slot: int) -> int:
    """A slot's place in its block."""
    return int(1 << (members.marks[LEFT] - members.marks[HEAD] + slot) % STRIDE)
