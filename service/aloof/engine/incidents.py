"""Which outliers raise an alert."""

from aloof.engine.jit import kernel
from aloof.model.arrays import Flags
from aloof.model.verdicts import ALERT, OUTLIER

QUIET_POINTS = 16
"""In a series, an outlier alerts only after this many points without one."""


@kernel
def mark_alerts(flags: Flags, quiet: int, needed: int, read_only: bool) -> int:
    """`quiet` counts the points since the last outlier. Returns its new value."""
    for row in range(len(flags)):
        if flags[row] & OUTLIER and quiet >= needed:
            flags[row] |= ALERT
        if not read_only:
            quiet = 0 if flags[row] & OUTLIER else quiet + 1
    return quiet
