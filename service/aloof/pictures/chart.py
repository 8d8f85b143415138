"""An entity's history, cut down to what a screen can show. No spike is lost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Labels
from aloof.model.categories import numbered
from aloof.model.history import Run
from aloof.model.incidents import Incident
from aloof.model.limits import MAGNITUDE
from aloof.model.verdicts import OUTLIER, SCORED, UNTIMED

MOST_FEATURES = 12
MOST_CATEGORIES = 50


class Panel(Struct, omit_defaults=True):
    """Of each bucket of points, the lowest, the highest and the strangest. `times` are Unix seconds.

    `outliers` are the places of those that this feature is blamed for. A text has its place in `categories`.
    """

    name: str
    seqs: list[int]
    times: list[float]
    values: list[float | None]
    outliers: list[int]
    low: list[float | None] | None = None
    high: list[float | None] | None = None
    is_rate: bool = False
    categories: list[str] | None = None


class Chart(Struct):
    """`points` counts those in the range. `timed` says whether they state times that make an axis."""

    labels: dict[str, str]
    points: int
    timed: bool
    features: list[str]
    panels: list[Panel]
    severity: Panel | None


@dataclass(frozen=True)
class ChartQuery:
    first_seq: int = 0
    last_seq: int = 2**62
    limit: int = 200_000
    buckets: int = 600
    features: tuple[str, ...] = ()


def chart_of(labels: Labels, runs: Sequence[Run], query: ChartQuery) -> Chart:
    """`runs` are in order."""
    last = min(query.last_seq, max((run.first_seq + len(run) - 1 for run in runs), default=0))
    first = max(query.first_seq, last + 1 - query.limit)
    spans = [slice(max(0, first - run.first_seq), max(0, last + 1 - run.first_seq)) for run in runs]
    parts = [(run, span, table) for run, span in zip(runs, spans, strict=True) if len(table := run.table()[span])]
    if not parts:
        return Chart(dict(labels), 0, False, [], [], None)
    seqs = np.concatenate([run.first_seq + span.start + np.arange(len(table)) for run, span, table in parts])
    times, flags, severities = (
        np.concatenate([it[name] for *_, it in parts]) for name in ("time", "flags", "severity")
    )
    severities[flags & SCORED == 0] = np.nan
    is_outlier, steps = flags & OUTLIER > 0, np.diff(times)

    def panel(name: str, values: Floats, blamed: Ints, band: Sequence[Floats] = ()) -> Panel:
        rows = _telling(
            query.buckets, values, np.where(marked := is_outlier & np.isin(seqs, blamed), severities, np.nan)
        )
        place = seqs[rows].tolist(), (times[rows] / 1e6).tolist()
        return Panel(
            name,
            *place,
            values[rows].tolist(),
            np.flatnonzero(marked[rows]).tolist(),
            *(it[rows].tolist() for it in band),
        )

    blame = _blame([run for run, *_ in parts], first, last)
    names = list(dict.fromkeys(name for run, *_ in reversed(parts) for name in run.features))
    shown = [name for name in query.features if name in names] or sorted(names, key=lambda it: -len(blame.get(it, ())))
    panels = []
    for name in shown[:MOST_FEATURES]:
        values, *band = np.hstack([_columns(run, table, name) for run, _, table in parts])
        panels.append(panel(name, numbered(values), blame.get(name, seqs[:0]), band))
        panels[-1].is_rate = any(name in run.counters for run, *_ in parts)
        if 0 < len(codes := np.unique(values[values > MAGNITUDE])) <= MOST_CATEGORIES:
            texts = {code: text for run, *_ in parts for code, text in run.texts.items()}
            panels[-1].categories = [texts.get(code, "") for code in codes.tolist()]
    # Points that came together and state no time all have the same one.
    timed = bool(len(steps) and (steps >= 0).all() and (steps > 0).mean() > (0.9 if (flags & UNTIMED).any() else 0.5))
    return Chart(dict(labels), len(seqs), timed, names, panels, panel("severity", severities, seqs))


def _columns(run: Run, table: np.ndarray, name: str) -> Floats:
    """What was judged, and its usual range."""
    if name not in run.features:
        return np.full((3, len(table)), np.nan)
    at = run.features.index(name)
    values = table["rates"][:, run.counters.index(name)] if name in run.counters else table["values"][:, at]
    band = np.where(table["flags"] & SCORED, (table["low"][:, at], table["high"][:, at]), np.nan)
    return np.vstack((values, band))


def _blame(runs: Sequence[Run], first: int, last: int) -> dict[str, Ints]:
    found: dict[str, list[Ints]] = {}
    for run in runs:
        seqs, deviations = run.blame()
        for name, column in zip(run.features, deviations.T, strict=True) if len(seqs) else ():
            found.setdefault(name, []).append(seqs[~np.isnan(column) & (first <= seqs) & (seqs <= last)])
    return {name: np.concatenate(seqs) for name, seqs in found.items()}


def _telling(buckets: int, values: Floats, strangeness: Floats) -> Ints:
    if len(values) <= 2 * buckets:
        return np.arange(len(values))
    width = -(-len(values) // buckets)
    table = np.full((3, width * buckets), -np.inf)
    table[:, : len(values)] = np.fmax((values, -values, strangeness), -np.inf)
    rows = table.reshape(3, buckets, width).argmax(axis=2) + width * np.arange(buckets)
    rows[2] = np.where(np.isfinite(table[2, rows[2]]), rows[2], 0)
    return np.unique(np.append(rows, (0, len(values) - 1)).clip(max=len(values) - 1))


def chart_of_trace(incident: Incident) -> Chart:
    """What an incident has kept for when its points have left the history."""
    if not (trace := incident.trace) or not incident.explanation:
        return Chart(dict(incident.labels), 0, False, [], [], None)
    seqs, lead = (
        trace.seqs,
        next((it for it in incident.explanation.features if it.name == trace.feature), None),
    )
    peak = [seqs.index(incident.peak_seq)] if incident.peak_seq in seqs else []
    panel = Panel(trace.feature, seqs, [], numbered(np.array(trace.values)).tolist(), peak)
    if lead:
        panel.low, panel.high = [lead.low] * len(seqs), [lead.high] * len(seqs)
    return Chart(dict(incident.labels), len(seqs), False, [trace.feature], [panel], None)
