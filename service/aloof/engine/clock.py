"""An entity's own time, on which durations are measured. Late, repeated and future times do not disturb it."""

from aloof.engine.jit import kernel
from aloof.engine.window import NO_TIME
from aloof.model.arrays import Ints
from aloof.model.times import DAY, MINUTE

SKEW = 5 * MINUTE
"""A time further ahead of its arrival is not believed by itself."""

# The places in a clock.
ELAPSED = 0  # Since the first point.
NEWEST = 1  # The time of the point that last moved it.
PREVIOUS = 2  # The time from which the next step of a sender that runs ahead is measured.
WAS_AHEAD = 3  # Whether that time was ahead of its arrival.


@kernel
def step_to(clock: Ints, time: int, arrived: int) -> int:
    """How far a point moves the clock. A sender whose own clock runs ahead moves it by the steps between its points."""
    if clock[NEWEST] == NO_TIME:
        return 0
    if time <= arrived + SKEW:
        return max(0, int(time - clock[NEWEST]))
    step = int(time - clock[PREVIOUS])
    return step if 0 < step <= (DAY if clock[WAS_AHEAD] else SKEW) else 0


@kernel
def keep_time(clock: Ints, time: int, arrived: int) -> None:
    """Doing this twice for a point changes nothing more."""
    step = step_to(clock, time, arrived)
    clock[ELAPSED] += step
    if step or clock[NEWEST] == NO_TIME or time <= arrived + SKEW < clock[NEWEST]:
        clock[NEWEST] = time
    if not clock[PREVIOUS] - SKEW < time < clock[PREVIOUS]:
        clock[PREVIOUS], clock[WAS_AHEAD] = time, time > arrived + SKEW
