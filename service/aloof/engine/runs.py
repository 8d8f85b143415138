"""The part of following incidents that is done for every point. It stops wherever something changes."""

from typing import NamedTuple

import numpy as np

from aloof.engine.clock import ELAPSED, NEWEST, PREVIOUS, keep_time, step_to
from aloof.engine.jit import inlined, kernel
from aloof.engine.window import NO_TIME
from aloof.model.arrays import Flags, Floats, Ints
from aloof.model.config import StreamConfig
from aloof.model.times import duration
from aloof.model.verdicts import ALERT, MUTED, OUTLIER, RULE, SCORED

QUIET_POINTS = 16
"""By default, an incident in a series resolves after this many points without an outlier."""

NEVER = 2**62

# The places in `marks`, which start with a clock. A run is a group of outliers, whether or not it has opened yet.
HEARD = 4  # When the last live point arrived. NO_TIME if no silence is being watched for.
SILENT = 5  # Set while a silence is open.
SILENT_AT = 6  # On the clock, of the last silence. Late points may end it, and its gap must not count again.
PHASE = 7
OUTLIERS = 8
QUIET = 9  # Scored points since the run's last outlier.
FIRST_AT, LAST_AT = 10, 11  # On the clock, of its first and last outliers.
LAST_SEQ, LATEST, PEAK_SEQ = 12, 13, 14
TRAILED = 15  # How many points have entered the trail.
CALM_SEQ, REVIEW_SEQ = 16, 17  # No stop of that kind comes before this point.

IDLE, PENDING, OPEN, SETTLING = range(4)

# The places in `terms`.
OPEN_POINTS, OPEN_TIME, RESOLVE_POINTS, RESOLVE_TIME, STALE_TIME = range(5)

# Why `follow` stopped: before its row for GAP and BEGIN, and after it for the rest.
DONE, GAP, BEGIN, RIPE, CALM, REVIEW = range(6)


class Following(NamedTuple):
    marks: Ints
    terms: Ints
    peak: Floats
    trail: Floats
    band: Floats
    """Only read for outliers."""


def new_marks() -> Ints:
    marks = np.zeros(REVIEW_SEQ + 1, np.int64)
    marks[[NEWEST, PREVIOUS, HEARD, SILENT_AT]], marks[REVIEW_SEQ] = NO_TIME, NEVER
    return marks


def terms_of(config: StreamConfig) -> Ints:
    alerting = config.alerting
    resolve_after = alerting.resolve_after
    if resolve_after is None:
        resolve_after = 0 if (config.kind, alerting.open_after) == ("records", 1) else QUIET_POINTS
    stale = duration(alerting.stale_after) if alerting.stale_after else 0
    return np.array([*_points_and_time(alerting.open_after), *_points_and_time(resolve_after), stale])


def _points_and_time(length: int | str) -> tuple[int, int]:
    return (length, 0) if isinstance(length, int) else (1, duration(length))


@inlined
def _is_watched(marks: Ints) -> bool:
    return bool(marks[HEARD] != NO_TIME and marks[SILENT_AT] != marks[ELAPSED])


@inlined
def _ends_gap(marks: Ints, terms: Ints, time: int, arrived: int) -> bool:
    return bool(marks[SILENT] or (_is_watched(marks) and 0 < terms[STALE_TIME] < step_to(marks, time, arrived)))


@inlined
def _is_calm(marks: Ints, terms: Ints, seq: int, quiet: int, elapsed: int) -> bool:
    is_long = quiet >= terms[RESOLVE_POINTS] and elapsed - marks[LAST_AT] >= terms[RESOLVE_TIME]
    return bool(is_long and seq >= marks[CALM_SEQ])


@inlined
def is_at_ease(marks: Ints, terms: Ints, seq: int, time: int, arrived: int) -> bool:
    """Whether only an outlier could stop `follow` at this point."""
    if seq >= marks[REVIEW_SEQ] or _ends_gap(marks, terms, time, arrived):
        return False
    if marks[PHASE] == IDLE:
        return True
    return not _is_calm(marks, terms, seq, marks[QUIET] + 1, marks[ELAPSED] + step_to(marks, time, arrived))


@inlined
def _starts_run(phase: int, band: Floats, blame: Floats, values: Floats, row: int) -> bool:
    """An outlier whose blamed features all lie in the band belongs to a change of level that is already known."""
    if phase in (PENDING, OPEN):
        return False
    for feature in range(values.shape[1]):
        deviation, value = blame[row, feature], values[row, feature]
        if not np.isnan(deviation) and (deviation == 0.0 or not band[0, feature] <= value <= band[1, feature]):
            return True
    return False


@inlined
def _is_ripe(terms: Ints, outliers: int, lasted: int) -> bool:
    return bool(outliers >= terms[OPEN_POINTS] and lasted >= terms[OPEN_TIME])


@kernel
def follow(
    marks: Ints,
    terms: Ints,
    peak: Floats,
    trail: Floats,
    band: Floats,
    flags: Flags,
    severity: Floats,
    blame: Floats,
    values: Floats,
    times: Ints,
    arrived: int,
    first_seq: int,
    start: int,
) -> tuple[int, int]:
    """Returns a row, and why it stopped there. It takes a `Following` apart: numba is slow to type a tuple."""
    for row in range(start, len(flags)):
        seq, outlier = first_seq + row, flags[row] & OUTLIER
        if _ends_gap(marks, terms, times[row], arrived):
            return row, GAP
        if outlier and _starts_run(marks[PHASE], band, blame, values, row):
            return row, BEGIN
        keep_time(marks, times[row], arrived)
        marks[HEARD] = max(marks[HEARD], arrived)
        if len(trail) and (marks[PHASE] != IDLE or not flags[row] & MUTED):
            for feature in range(values.shape[1]):
                trail[marks[TRAILED] % len(trail), feature] = values[row, feature]
            marks[TRAILED] += 1
        if marks[PHASE] == IDLE or not flags[row] & SCORED:
            pass
        elif outlier:
            if not marks[OUTLIERS]:
                marks[FIRST_AT] = marks[ELAPSED]
            marks[OUTLIERS] += 1
            marks[QUIET], marks[LAST_AT], marks[LAST_SEQ] = 0, marks[ELAPSED], seq
            marks[LATEST] = max(marks[LATEST], min(times[row], marks[NEWEST]))
            if severity[row] > peak[0]:
                peak[0], marks[PEAK_SEQ] = severity[row], seq
            if marks[PHASE] == PENDING and _is_ripe(terms, marks[OUTLIERS], marks[ELAPSED] - marks[FIRST_AT]):
                flags[row] |= ALERT
                return row, RIPE
        elif flags[row] & MUTED and flags[row] & RULE and marks[PHASE] != PENDING:
            marks[QUIET], marks[LAST_AT] = 0, marks[ELAPSED]  # A fault that is only muted has not recovered.
        else:
            marks[QUIET] += 1
            if _is_calm(marks, terms, seq, marks[QUIET], marks[ELAPSED]):
                return row, CALM
        if seq >= marks[REVIEW_SEQ] and flags[row] & SCORED:
            return row, REVIEW
    return len(flags), DONE


@kernel
def foretell(
    marks: Ints,
    terms: Ints,
    band: Floats,
    flags: Flags,
    blame: Floats,
    values: Floats,
    times: Ints,
    arrived: int,
    longest_gap: int,
) -> None:
    """Mark each outlier that would open an incident if it came next."""
    for row in range(len(flags)):
        step = step_to(marks, times[row], arrived)
        phase = IDLE if _is_watched(marks) and step > longest_gap else marks[PHASE]
        if not flags[row] & OUTLIER:
            continue
        if _starts_run(phase, band, blame, values, row):
            opens = _is_ripe(terms, 1, 0)
        else:
            opens = phase == PENDING and _is_ripe(terms, marks[OUTLIERS] + 1, marks[ELAPSED] + step - marks[FIRST_AT])
        if opens:
            flags[row] |= ALERT
