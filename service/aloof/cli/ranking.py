"""`aloof rank`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from aloof.cli.configs import candidates
from aloof.cli.console import counted, progress_bar, refusals, say
from aloof.cli.output import Column, PointColumns, shown, write_columns, write_json
from aloof.cli.session import read_aloud, session
from aloof.files.ranking import holding_all, rank_rows
from aloof.files.recording import Point, Recording
from aloof.model.arrays import Floats, Ints

_FEATURES_SHOWN = 8
_CELLS_AT_ONCE = 200_000


def run(file: str, top: int, every_row: bool, options: dict[str, Any]) -> None:
    ((title, config, states_window),) = candidates(options, "records")
    with session([file], options) as (source,), refusals(source.name):
        recording = read_aloud(source, config)
        with progress_bar("Ranking") as progress:
            config = config if states_window else holding_all(recording, config)
            scores, evidence, notes = rank_rows(recording, config, progress)
        for note in notes:
            say(note)
        ranked = np.count_nonzero(~np.isnan(scores))
        say(f"Ranked {counted(int(ranked), 'row')} with {title}.")
        if ranked < len(recording):
            unranked = counted(len(recording) - int(ranked), "row")
            say(f"No score for {unranked}: without values, outside the window, or with too few others to compare.")
        order = np.lexsort((-evidence, -scores))
        strangest = order[: min(top, ranked)]
        if options["plot"]:
            from aloof.files.plots.ranking import draw_ranking

            draw_ranking(options["plot"], Path(source.name).name, recording, scores, strangest)
        if options["form"] == "json":
            _write_json(recording, scores, order if every_row else strangest)
        else:
            _write_rows(options["form"], recording, scores, order if every_row else strangest)


def _write_json(recording: Recording, scores: Floats, rows: Ints) -> None:
    write_json(b'{"results":[')
    for rank, row in enumerate(rows.tolist(), 1):
        point = {name: part for name, part in recording.point(row)._asdict().items() if part not in (None, {})}
        write_json(b"," * (rank > 1) + msgspec.json.encode({"rank": rank, "score": float(scores[row]), **point}))
    write_json(b"]}\n")


def _write_rows(form: str, recording: Recording, scores: Floats, rows: Ints) -> None:
    features = recording.features()
    too_wide = form == "table" and len(features) > _FEATURES_SHOWN
    columns = PointColumns(recording, [] if too_wide else features, with_carried=True)
    summary = _extremes(recording) if too_wide else None
    at_once = max(1, _CELLS_AT_ONCE // len(features))

    def block(start: int) -> list[Column]:
        chosen = rows[start : start + at_once]
        summaries = [[summary(recording.point(row)) for row in chosen.tolist()]] if summary else []
        return [range(start + 1, start + 1 + len(chosen)), scores[chosen].tolist(), *columns.of(chosen), *summaries]

    header = columns.header(["rank", "score"], ["furthest from the mean"] if too_wide else [])
    write_columns(form, header, map(block, range(0, len(rows), at_once)))


def _extremes(recording: Recording) -> Callable[[Point], str]:
    """Names a row's three most extreme values, in standard deviations."""
    usual = {}
    for name in recording.features():
        values = recording.values(name)
        usual[name] = float(np.nanmean(values)), float(np.nanstd(values)) or 1.0

    def summary(point: Point) -> str:
        present = {name: value for name, value in point.values.items() if isinstance(value, float) and value == value}
        names = sorted(present, key=lambda name: -abs(present[name] - usual[name][0]) / usual[name][1])
        return ", ".join(f"{name}={shown(present[name])}" for name in names[:3])

    return summary
