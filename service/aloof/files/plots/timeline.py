"""A replay over time: the features most to blame with their usual ranges, the incidents, and the severity."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import StrMethodFormatter

from aloof.files.plots.canvas import BLUE, INK, RED, caption, one_a_spot, outline, picture, pixel_columns
from aloof.files.replay import Replay
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.batch import Labels
from aloof.model.incidents import Incident
from aloof.model.times import DAY
from aloof.model.verdicts import OUTLIER, SCORED, Verdicts

_PANELS = 6
_BAND, _SPAN = "#d5e4f4", "#f8c9c4"
_DRAWABLE_DAYS = (-140_000, 140_000)


class _Trace(NamedTuple):
    values: Floats
    """Rates, for a counter."""
    low: Floats
    high: Floats
    blamed: Bools
    """Outliers in which this feature had a fair share."""


class Timeline:
    """Takes what the picture needs from the verdicts as they pass."""

    def __init__(self, replay: Replay) -> None:
        self._replay, rows = replay, len(replay.recording)
        self._traces = {
            name: _Trace._make([*np.full((3, rows), np.nan), np.zeros(rows, np.bool_)])
            for name in replay.recording.features()
        }
        self._blame: dict[tuple[Labels, str], float] = {}
        self._counters: set[str] = set()

    def add(self, start: int, part: Verdicts) -> None:
        findings, rows = part.findings, start + part.rows
        is_outlier, is_scored = findings.flags & OUTLIER > 0, findings.flags & SCORED > 0
        chief_share = findings.share.max(axis=1, initial=0.0)
        self._counters.update(part.counters)
        for at, name in enumerate(part.features):
            trace, share = self._traces[name], findings.share[:, at]
            trace.values[rows] = part.judged[:, at]
            trace.low[rows], trace.high[rows] = np.where(is_scored, [findings.low[:, at], findings.high[:, at]], np.nan)
            trace.blamed[rows] = is_outlier & (share >= chief_share / 2)
            blame = np.nanmax((share * findings.severity)[is_outlier], initial=0.0)
            self._blame[part.labels, name] = max(blame, self._blame.get((part.labels, name), 0.0))

    def draw(self, path: Path, title: str, incidents: Sequence[Incident]) -> None:
        replay, recording = self._replay, self._replay.recording
        worst = set(sorted(self._blame, key=lambda panel: -self._blame[panel])[:_PANELS])
        panels, entities = [panel for panel in self._blame if panel in worst], recording.entities()
        is_series = replay.pipeline.config.kind == "series"
        x, x_name = self._x_axis()
        if len(panels) < len(self._blame):
            title += f" ({len(panels)} of {len(self._blame):,} series shown)"
        heights = [max(1.7, 3.2 / len(panels))] * len(panels) + [1.2]
        with picture(path, title, sum(heights) + 1) as figure:
            *plots, foot = figure.subplots(len(heights), sharex=True, height_ratios=heights)
            for axes, (labels, feature) in zip(plots, panels, strict=True):
                rows, trace = entities[labels], self._traces[feature]
                spans = [rows[[one.first_seq, one.last_seq]] for one in incidents if one.labels == labels]
                _shade(axes, x, spans if is_series else [])
                rows = rows[np.argsort(x[rows], kind="stable")]
                shown = _Trace._make(column[rows] for column in trace)
                _draw_feature(axes, x[rows], shown, is_series)
                subject = f"{feature} per second" if feature in self._counters else feature
                axes.set_title(caption("  ".join([subject, *(f"{name}={value}" for name, value in labels)]), 120))
            _draw_severity(foot, x, np.where(replay.flagged(SCORED), replay.severity, np.nan))
            foot.set_xlabel(x_name)
            if x_name == "row":
                foot.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            else:
                foot.xaxis_date()
            keys = [Line2D([], [], color=RED, marker="o", linestyle="", markersize=5, label="outlier")]
            ranges = [Patch(color=_BAND, label="usual range"), Patch(color=_SPAN, label="incident")]
            figure.legend(handles=[*keys, *(ranges if is_series else [])], loc="outside lower right", ncols=3)

    def _x_axis(self) -> tuple[Floats, str]:
        """Days since 1970, as matplotlib counts them, if every row has a time."""
        times = self._replay.recording.times()
        days = times / DAY
        is_timed = np.ptp(times) > 0 and not (times == self._replay.recording.arrived).any()
        if is_timed and _DRAWABLE_DAYS[0] < days.min() and days.max() < _DRAWABLE_DAYS[1]:
            return days, "time (UTC)"
        return np.arange(len(times), dtype=float), "row"


def _shade(axes: Axes, x: Floats, spans: list[Ints]) -> None:
    bars = [(float(x[span].min()), float(np.ptp(x[span]))) for span in spans]
    axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), color=_SPAN, linewidth=3, zorder=0.6)


def _draw_feature(axes: Axes, x: Floats, trace: _Trace, is_series: bool) -> None:
    values = trace.values
    if is_series:
        kept = outline(x, values)
        axes.plot(x[kept], values[kept], color=BLUE, linewidth=0.7)
        axes.margins(y=0.15)
        axes.set_ylim(axes.get_ylim())  # A wide range must not flatten the values.
        starts = pixel_columns(x)
        low, high = np.fmin.reduceat(trace.low, starts), np.fmax.reduceat(trace.high, starts)
        axes.fill_between(x[starts], low, high, color=_BAND, linewidth=0, alpha=0.7, zorder=0.55)
    else:
        dots = one_a_spot(x, values)
        axes.scatter(x[dots], values[dots], 8, BLUE, alpha=0.5, linewidths=0, rasterized=True)
    x, values = x[trace.blamed], values[trace.blamed]
    dots = one_a_spot(x, values)
    axes.scatter(x[dots], values[dots], 20, RED, edgecolors="white", linewidths=0.3, zorder=3)


def _draw_severity(axes: Axes, x: Floats, severity: Floats) -> None:
    order = np.argsort(x, kind="stable")
    kept = order[outline(x[order], severity[order])]
    axes.plot(x[kept], severity[kept], color=INK, linewidth=0.6)
    axes.axhline(1, color=RED, linewidth=0.9, linestyle="--")
    axes.set_yscale("symlog", linthresh=1, linscale=0.7)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.set_ylim(0, 1.5 * float(np.nanmax(severity, initial=1.5)))
    axes.margins(x=0.01)
    axes.set_title("Severity, where 1 is the threshold")
