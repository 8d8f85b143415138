"""Time zones, as tables that kernels can read.

They come from the tzdata package and never from the system, so that replicas on different hosts agree.
"""

from bisect import bisect_left
from datetime import datetime
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from aloof.model.arrays import Ints
from aloof.model.times import DAY, MINUTE, SECOND

SINCE, OFFSET = 0, 1
"""The rows of a table: when each offset from UTC began, and that offset."""
_SECONDS_PROBED = range(-2_208_988_800, 4_102_444_800, 4 * DAY // SECOND)
"""From 1900 to 2100. No offset has come and gone within four days."""


@cache
def zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text("ascii").split())


@cache
def zone_table(name: str) -> Ints:
    """All entities in a zone share this array."""
    if name == "UTC":
        return np.array([[-(2**62)], [0]])
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        zone = ZoneInfo.from_file(file)

    def offset(second: int) -> int:
        ahead = datetime.fromtimestamp(second, zone).utcoffset()
        return round(ahead.total_seconds()) * SECOND if ahead else 0

    def change_within(seconds: range) -> int:
        return seconds[bisect_left(seconds, True, key=lambda second: offset(second) != offset(seconds[0]))] * SECOND

    probes = [(second, offset(second)) for second in _SECONDS_PROBED]
    changes = [(change_within(range(a, b + 1)), new) for (a, old), (b, new) in pairwise(probes) if new != old]
    return np.array([(-(2**62), probes[0][1]), *changes]).T.copy()


def offsets_at(zone: Ints, times: Any) -> Any:
    """Of one time, or of an array."""
    return zone[OFFSET, zone[SINCE].searchsorted(times, side="right") - 1]


class WallClock(NamedTuple):
    """Reads times that state no offset."""

    zone: Ints
    arrived: int

    def to_utc(self, shown: Any) -> Any:
        """A time that the clocks show twice is the first, unless it arrives at the second. One that they skip has the
        offset from before. So the reading of a point never depends on those sent with it."""
        if self.zone.shape[1] == 1:
            return shown - self.zone.item(OFFSET, 0)
        before, after = offsets_at(self.zone, shown - DAY), offsets_at(self.zone, shown + DAY)
        first, second = shown - before, shown - after
        is_live = abs(second - self.arrived) < 30 * MINUTE
        is_second = (offsets_at(self.zone, second) == after) & (is_live | (offsets_at(self.zone, first) != before))
        return np.where(is_second, second, first)


UTC_CLOCK = WallClock(zone_table("UTC"), 0)
