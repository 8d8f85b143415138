"""`aloof rank`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from aloof.cli.configs import candidates
from aloof.cli.console import counted, progress_bar, refusals, say
from aloof.cli.output import PointColumns, Row, shown, write_json, write_rows
from aloof.cli.session import read_aloud, session
from aloof.files.ranking import holding_all, rank_rows
from aloof.files.recording import Point, Recording
from aloof.model.arrays import Floats, Ints

_FEATURES_SHOWN = 8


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

    def cells(rank: int, row: int) -> Row:
        point = recording.point(row)
        return [rank, float(scores[row]), *columns.cells(point), *([summary(point)] if summary else [])]

    header = columns.header(["rank", "score"], ["furthest from the mean"] if too_wide else [])
    write_rows(form, header, (cells(rank, row) for rank, row in enumerate(rows.tolist(), 1)))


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
