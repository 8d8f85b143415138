"""The questions that are asked of each feature of a point. Its severity is that of the worst answer."""

from typing import Any

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.series.novelty import (
    ORDINARY,
    distance_to,
    how_unusual,
    lies_between,
    third_episode,
    unit_at,
)
from aloof.engine.series.profile import DAYS_FOUND, HAS_YESTERDAY, from_habit
from aloof.engine.series.state import EPISODE, LEVEL, MEASURED, ROW, ROW_LAG, RUN, SPAN, STRIDE, Peaks, Series, block_of
from aloof.engine.window import HEAD, TAIL, Members, count, is_frozen
from aloof.model.arrays import Floats

NOVEL_ROW, NOVEL_LEVEL, ROW_OFF_HOURS, LEVEL_OFF_HOURS, STUCK = range(5)

SETTLED_LAG = 64
"""Levels are compared with those this long ago, so that a slow climb out of the range adds up."""
RELEASE = 0.15
"""A level that has left a frozen reference is an outlier until its severity falls to this."""


@inlined
def _note(reading: Any, check: int, severity: float) -> None:
    if severity > reading.severity:
        reading.severity, reading.check = severity, check


@inlined
def _highest(peaks: Peaks) -> float:
    most = np.int16(0)
    for at in range(len(peaks)):
        most = max(most, peaks[at])
    return float(np.int32(np.int32(most) << 16).view(np.float32))


@inlined
def _is_settled(series: Series, feature: int) -> bool:
    """In its first two days, and while it has a trend, a series often goes where it has not been."""
    is_grown = series.profile.looked[DAYS_FOUND] >= 2 and series.clock[MEASURED] >= 2 * SETTLED_LAG
    return bool(is_grown and series.gauges[feature].slope == 0.0)


@inlined
def _pace(levels: Floats) -> float:
    """The slower of the last two moves if they go the same way, so that a step or a spike is no pace."""
    step = SPAN // STRIDE
    last, earlier = levels[-1] - levels[-1 - step], levels[-1 - step] - levels[-1 - 2 * step]
    return float(min(abs(last), abs(earlier)) / SPAN) if last * earlier > 0.0 else 0.0


@inlined
def _allowance(reading: Any, rows: int) -> float:
    """How far the series may have gone by itself since the values that it is compared with."""
    return float(reading.leeway + rows * reading.pace)


@inlined
def _novelty(series: Series, feature: int, view: int, past: Floats, lately: float) -> tuple[float, float, float]:
    """The distance to the nearest past value, that value, and the distance that would be novel there."""
    gauge, value = series.gauges[feature], series.readings[feature].views[view]
    unit = gauge.unit[view]
    gap, nearest = distance_to(past, value, ORDINARY * unit, series.scratch)
    if gap > 0.0:
        anchor, settled = gauge.middle[view], _is_settled(series, feature)
        if not settled and abs(nearest - lately) < abs(nearest - anchor):
            anchor = lately
        unit = unit_at(gauge, view, nearest, lies_between(past, value), anchor, series.sigmas)
        if view == LEVEL and not settled:
            unit *= 1.2  # Its noise is measured on few levels, and may be understated.
    return gap, nearest, unit + _allowance(series.readings[feature], 2 * (ROW_LAG if view == ROW else SPAN))


@inlined
def _unless_habit(series: Series, feature: int, view: int, severity: float, gap: float, unit: float) -> float:
    """What happens at this time most days is normal, however rare in the window. Its size may vary by a fifth."""
    if severity <= ORDINARY:
        return severity
    apart = from_habit(series.profile, feature, view, series.readings[feature].views[view])
    return min(severity, apart / max(unit, gap / 5))


@inlined
def _off_hours(series: Series, feature: int, view: int, first: int, stop: int) -> float:
    """The value may be common, but not at this time of day, and it misses by more than any other has."""
    gauge, excess = series.gauges[feature], series.readings[feature].excess[view]
    noise = gauge.step_noise / (np.sqrt(SPAN) if view == LEVEL else 1.0)
    unit = max((0.1 if view == LEVEL else 0.3) * gauge.range[view], 4 * noise) + (
        gauge.level_floor if view == LEVEL else gauge.floor
    )
    if series.profile.looked[DAYS_FOUND] < 2 or abs(excess) <= ORDINARY * unit:
        return 0.0
    if excess * gauge.slope > 0.0 and not series.profile.looked[HAS_YESTERDAY]:
        return 0.0  # A trend has gone further since those days than the record allows for.
    record = _highest(series.peaks[feature, 2 * view + (excess < 0.0)][first:stop])
    return float(abs(excess) / (max(unit, 1.1 * record, record + 2 * noise) + series.readings[feature].leeway))


@inlined
def _check_row(members: Members, series: Series, feature: int, first: int, stop: int) -> None:
    gauge, reading = series.gauges[feature], series.readings[feature]
    past = members.columns[feature][members.marks[HEAD] : members.marks[TAIL] - min(ROW_LAG, count(members) // 4)]
    value = reading.views[ROW]
    gap, _, unit = _novelty(series, feature, ROW, past, reading.before)
    severity = gap / unit
    if max(value - gauge.rare_high, gauge.rare_low - value) > ORDINARY * gauge.rare_unit:
        rare = third_episode(past, past[:0], value)
        severity = max(severity, rare / (gauge.rare_unit + _allowance(reading, 4 * EPISODE)))
        gap, unit = max(gap, rare), min(unit, gauge.rare_unit)
    if gauge.slope != 0.0 and reading.held == SPAN - 1 and not series.tracks[feature].echo:
        # A trend passes through its whole range, so a fall back into that range would look familiar.
        off_trend = abs(value - reading.before - gauge.slope * SPAN / 2)
        room = max(2 * series.sigmas * gauge.noise[ROW], gauge.unit[ROW]) + _allowance(reading, SPAN)
        severity, gap = max(severity, off_trend / room), max(gap, off_trend)
    if is_frozen(members):  # A drift away from the reference is allowed for. A leap is not.
        leap = abs(value - reading.before) / (gauge.rare_high - gauge.rare_low + gauge.rare_unit)
        severity = min(severity, max(gap / (gauge.wander + unit), leap))
    off_hours = _off_hours(series, feature, ROW, first, stop)
    reading.strange = max(severity, off_hours) * series.factors[feature] * members.sensitivity >= series.threshold
    _note(reading, NOVEL_ROW, max(how_unusual(gauge, value), _unless_habit(series, feature, ROW, severity, gap, unit)))
    _note(reading, ROW_OFF_HOURS, off_hours)


@inlined
def _check_level(members: Members, series: Series, feature: int, first: int, stop: int) -> None:
    gauge, track, reading = series.gauges[feature], series.tracks[feature], series.readings[feature]
    past, value, level = series.levels[feature][first:stop], reading.views[ROW], reading.views[LEVEL]
    if is_frozen(members):
        nearest = min(max(level, gauge.level_low), gauge.level_high)
        gap, unit = abs(level - nearest), max(gauge.wander, gauge.floor / 8)
    else:
        gap, nearest, unit = _novelty(series, feature, LEVEL, past, past[-1])
    severity, needed = _unless_habit(series, feature, LEVEL, gap / unit, gap, unit), level
    if is_frozen(members):
        outlier = series.threshold / members.sensitivity / series.factors[feature]
        if track.latched and severity > RELEASE * outlier:
            severity = max(severity, outlier * (1 + 1e-12))
        reading.latched, needed = severity >= outlier, (level + nearest) / 2
    # One strange row sways the level for a while. Only rows that are as far out themselves are to blame for that.
    if not track.echo or (value - needed) * (level - nearest) >= 0.0:
        _note(reading, NOVEL_LEVEL, severity)
    if not track.echo or (value - level) * reading.excess[LEVEL] >= 0.0:
        _note(reading, LEVEL_OFF_HOURS, _off_hours(series, feature, LEVEL, first, stop))


@inlined
def check(members: Members, series: Series, feature: int) -> None:
    """Fill in the severity of the feature's reading."""
    reading, held = series.readings[feature], count(members)
    lag = 0 if is_frozen(members) else SETTLED_LAG if _is_settled(series, feature) else SPAN
    first, stop = block_of(members, members.marks[HEAD]), block_of(members, members.marks[TAIL] - min(lag, held // 4))
    if lag == SPAN and stop - first >= 8:
        pace = _pace(series.levels[feature][first : block_of(members, members.marks[TAIL])])
        reading.pace = max(pace, 2 * abs(series.gauges[feature].slope))
    _check_row(members, series, feature, first, stop)
    if stop - first >= 8:
        if reading.held == SPAN - 1:
            _check_level(members, series, feature, first, stop)
        if reading.run > ORDINARY * SPAN:
            began = block_of(members, members.marks[TAIL] - min(reading.run, held))
            longest = _highest(series.peaks[feature, RUN][first:began])
            if max(longest, reading.run) < held // 2:  # Otherwise it is a flat series.
                _note(reading, STUCK, reading.run / max(SPAN, 4 * longest))
    reading.severity = min(reading.severity * series.factors[feature], 1e300)
