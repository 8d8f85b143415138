"""Takes a point's readings, and remembers them."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.local_time import offset_at
from aloof.engine.series.profile import CELL, excess, look_at, record
from aloof.engine.series.state import (
    EPISODE,
    LAST_TIME,
    LEEWAY_LEFT,
    LEVEL,
    ROW,
    RUN,
    SPAN,
    STEP,
    Series,
    block_of,
)
from aloof.engine.window import HEAD, NO_TIME, Members, time_of


@inlined
def missed_rows(series: Series, time: int) -> int:
    """How many rows a gap before this time has swallowed; 0 if there was no gap to speak of."""
    last, step = series.clock[LAST_TIME], series.clock[STEP]
    return int((time - last) // step) if last != NO_TIME and step > 0 and time - last > 3 * step else 0


@inlined
def take_readings(members: Members, series: Series, slot: int) -> None:
    time = time_of(members, slot)
    ahead = offset_at(series.profile.zone, time)
    look_at(series.profile, time + ahead)
    missed = missed_rows(series, time)
    # A mean across a long gap is the level of no time of day.
    broken = slot == members.marks[HEAD] or (missed > SPAN // 2 and time - series.clock[LAST_TIME] > CELL)
    broken |= ahead != offset_at(series.profile.zone, series.clock[LAST_TIME])  # Nor is one across a change of clocks.
    for feature in range(len(series.factors)):
        track, reading, value = series.tracks[feature], series.readings[feature], members.columns[feature, slot]
        reading.held, offset = 0 if broken else track.held, 0.0
        for at in range(SPAN - 1 - reading.held, SPAN - 1):
            offset += track.recent[at] - value
        reading.views[ROW], reading.views[LEVEL] = value, value + offset / (reading.held + 1)
        reading.before = value + offset / reading.held if reading.held else series.gauges[feature].middle[ROW]
        reading.run = track.run + 1 if reading.held and value == track.recent[SPAN - 2] else 1
        carried = track.leeway if series.clock[LEEWAY_LEFT] else 0.0
        reading.leeway = carried + 1.5 * missed * abs(series.gauges[feature].slope)
        reading.severity, reading.check, reading.strange, reading.latched, reading.pace = 0.0, 0, 0, 0, 0.0
        for view in (ROW, LEVEL):
            reading.excess[view] = excess(series.profile, feature, view, reading.views[view])


@inlined
def move_on(members: Members, series: Series, slot: int) -> None:
    """Make the readings part of the recent past, whether or not the point is learnt."""
    clock, time = series.clock, time_of(members, slot)
    clock[LEEWAY_LEFT] = 4 * EPISODE if missed_rows(series, time) else max(0, clock[LEEWAY_LEFT] - 1)
    clock[LAST_TIME] = max(clock[LAST_TIME], time)
    for feature in range(len(series.factors)):
        track, reading = series.tracks[feature], series.readings[feature]
        for at in range(SPAN - 2):
            track.recent[at] = track.recent[at + 1]
        track.recent[SPAN - 2], track.held = reading.views[ROW], min(reading.held + 1, SPAN - 1)
        track.run, track.latched, track.leeway = reading.run, reading.latched, reading.leeway
        track.echo = SPAN - 1 if reading.strange else max(0, track.echo - 1)


@inlined
def remember(members: Members, series: Series, slot: int) -> None:
    """Add the readings of a point that is being learnt to its block and to the profile."""
    block = block_of(members, slot)
    fresh = slot == members.marks[HEAD] or block != block_of(members, slot - 1)
    for feature in range(len(series.factors)):
        reading, peaks = series.readings[feature], series.peaks[feature]
        # A level that a strange row has swayed is not kept, or a spike would vouch for a later shift.
        swayed = series.tracks[feature].echo > 0 and slot > members.marks[HEAD]
        series.levels[feature, block] = series.levels[feature, block - fresh] if swayed else reading.views[LEVEL]
        for kind in range(RUN + 1):
            peak = reading.run if kind == RUN else reading.excess[kind // 2] * (-1.0 if kind % 2 else 1.0)
            coarse = (np.float32(peak if peak > 0 else 0).view(np.int32) + 0xFFFF) >> 16
            peaks[kind, block] = max(0 if fresh else peaks[kind, block], coarse)
    time = time_of(members, slot)
    record(series.profile, time + offset_at(series.profile.zone, time), series.readings)
