"""Says what was expected of a point, and which features are to blame."""

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.engine.series.checks import LEVEL_OFF_HOURS, NOVEL_LEVEL, ROW_OFF_HOURS, STUCK
from aloof.engine.series.novelty import distances_from
from aloof.engine.series.profile import DAYS_FOUND, habit
from aloof.engine.series.state import LEVEL, ROW, SPAN, Series, bit_of, block_of
from aloof.engine.turn import show_neighbour
from aloof.engine.window import HEAD, TAIL, Members
from aloof.model.verdicts import NEIGHBOURS_SHOWN, Findings


@inlined
def _expectation(series: Series, feature: int) -> tuple[float, float, float]:
    """The value expected and its usual range: by the trend, the time of day if that holds, or the window."""
    gauge, reading = series.gauges[feature], series.readings[feature]
    if gauge.slope != 0.0 and reading.held and reading.check != NOVEL_LEVEL and not series.tracks[feature].echo:
        expected = reading.before + gauge.slope * SPAN / 2
        return expected, expected - 3 * gauge.step_noise, expected + 3 * gauge.step_noise
    if series.profile.looked[DAYS_FOUND] >= 2:
        low, high = habit(series.profile, feature, ROW)
        if low <= reading.before <= high or reading.check in (ROW_OFF_HOURS, LEVEL_OFF_HOURS):
            quietest, busiest = habit(series.profile, feature, LEVEL)
            expected = min(max((quietest + busiest) / 2, low), high)
            return expected, min(low, expected - 2 * gauge.step_noise), max(high, expected + 2 * gauge.step_noise)
    return gauge.middle[ROW], gauge.usual_low, gauge.usual_high


@inlined
def explain(series: Series, findings: Findings, row: int) -> None:
    share, worst, blame = findings.share[row], 1e-300, 0.0
    for feature in range(len(share)):
        worst = max(worst, series.readings[feature].severity)
    for feature in range(len(share)):
        reading = series.readings[feature]
        expected, findings.low[row, feature], findings.high[row, feature] = _expectation(series, feature)
        seen = reading.views[LEVEL if reading.check in (NOVEL_LEVEL, LEVEL_OFF_HOURS) else ROW]
        findings.expected[row, feature] = expected
        findings.deviation[row, feature] = 0.0 if reading.check == STUCK else seen - expected
        share[feature] = (reading.severity / worst) ** 2
        blame += share[feature]
    for feature in range(len(share)):
        share[feature] = share[feature] / blame if blame > 0.0 else 1 / len(share)


@inner
def nearest_normal(members: Members, series: Series, stop: int, findings: Findings, row: int) -> int:
    """Show the nearest members before `stop` that were no outliers, and return the nearest, or -1."""
    head, nearest = members.marks[HEAD], -1
    gaps = series.scratch[: stop - head]
    distances_from(members.columns, series.weights, members.marks[TAIL], head, gaps)
    for rank in range(NEIGHBOURS_SHOWN):
        found, least = -1, np.inf
        for at in range(len(gaps)):
            if gaps[at] < least and not series.strange[block_of(members, head + at)] & bit_of(members, head + at):
                found, least = at, gaps[at]
        if found >= 0:
            show_neighbour(members, members.columns, findings, row, rank, head + found)
            gaps[found], nearest = np.inf, head + found if rank == 0 else nearest
    return nearest
