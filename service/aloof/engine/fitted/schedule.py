"""When to fit again. Members are counted from the first that the window ever had, so the log alone decides."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.window import LEFT, STREAK, Members, count, is_frozen
from aloof.model.arrays import Floats, Ints

WARM_UP = 100
LIFETIME = 8
"""In windows: the longest that a fit stands."""
LEAST_PAUSE = 8
"""Points between two checks, however small the window."""
SURPRISE = 4.5
"""In standard errors."""
NEVER = 2**62

# The places in a schedule.
FIRST, END = 0, 1  # The members that were fitted: none, if there is no fit.
DUE_LEFT, DUE_END = 2, 3  # The next check comes when so many members have left, or have come.
STALE = 4  # A check refits for certain when so many have come.
OUTLIERS = 5  # Learnt since the last check.
PLACES = 6


@inlined
def wants_fit(members: Members, enough: int) -> bool:
    held = count(members)
    return held >= 2 and (held >= enough or members.marks[STREAK] >= WARM_UP or is_frozen(members))


@inlined
def is_due(members: Members, schedule: Ints, wanted: bool) -> bool:
    left, fitted = members.marks[LEFT], schedule[END] > schedule[FIRST]
    if not (wanted and fitted):
        return bool(wanted != fitted)
    if is_frozen(members):
        return bool(schedule[FIRST] != left or schedule[END] != left + count(members))
    return bool(left >= schedule[DUE_LEFT] or left + count(members) >= schedule[DUE_END])


def next_check(members: Members, left: int, end: int) -> tuple[int, int, int]:
    """The first member to look at now, which leaves out those that will expire by the next check, and when that is."""
    eighth = (end - left) // 8
    first, due_left = max(left, end + eighth - members.size), NEVER
    if members.age:
        # In round steps, or read-only points with times of their own would each take a fit.
        step = 1 << max(0, eighth.bit_length() - 1)
        first = max(first, left + -left % step)
        due_left = max(first + 1, left + LEAST_PAUSE)
    return first, due_left, end + max(eighth, LEAST_PAUSE)


def moments_of(columns: Floats) -> Floats:
    """Each feature's mean, variance and kurtosis."""
    gaps = columns - columns[:, :1]  # So that a constant's mean is exact.
    shifts = gaps.mean(axis=1, keepdims=True)
    gaps -= shifts
    gaps *= gaps
    variances = gaps.mean(axis=1, keepdims=True)
    gaps *= 1 / np.maximum(variances, 1e-300)
    gaps *= gaps
    return np.array([columns[:, 0] + shifts[:, 0], variances[:, 0], gaps.mean(axis=1)])


def has_moved(then: Floats, now: Floats, members: int) -> bool:
    """Whether two sets of moments differ by more than two samples of this size do.

    The later one sets the noise. So a spike that comes is no move, and a fit that holds one ends when it has gone.
    """
    _, variances, kurtoses = now
    means_apart, variances_apart, _ = np.abs(then - now)
    noise = SURPRISE * np.sqrt(2 / members)
    shifted = means_apart > noise * np.sqrt(variances)
    return bool((shifted | (variances_apart > noise * variances * np.sqrt(np.maximum(kurtoses - 1, 1)))).any())


def too_many(outliers: int, members: int, usual_share: float) -> bool:
    """Of the last eighth of the members."""
    return outliers > 2 + members / 8 * (0.01 + 2 * usual_share)
