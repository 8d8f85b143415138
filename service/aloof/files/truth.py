"""Which rows are really anomalies: from a column, a list of 0 and 1, or windows of time."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aloof.files.measures import Span, runs
from aloof.files.recording import Recording
from aloof.files.source import Source
from aloof.formats.cells import excerpt, label_text
from aloof.formats.json_bodies import parse_json
from aloof.formats.read import looks_like_json
from aloof.formats.table import DateOrder
from aloof.formats.times import read_time
from aloof.model.arrays import Bools, Ints
from aloof.model.batch import field_key
from aloof.model.errors import AloofError, InvalidInput, Unreadable
from aloof.model.zones import WallClock

_MEANINGS = {"0": False, "1": True, "0,0": False, "1,0": True, "false": False, "true": True, "no": False, "yes": True}
_REMEDY = "Mark an anomaly with 1, true or yes, and every other row with 0, false or no."


class Truth(NamedTuple):
    anomalous: Bools
    periods: list[tuple[int, int]] | None = None
    """The windows of time that it came from, if any."""

    def windows(self, rows: Ints, times: Ints) -> list[Span]:
        """Among these rows of one entity."""
        return runs(self.anomalous[rows]) if self.periods is None else _spans(self.periods, times[rows])


def truth_in_column(recording: Recording, name: str) -> Truth:
    """The recording was read with this column excluded, so that it travels."""
    known = recording.fields.get(field_key(name))
    stored = "id" if known and known.role == "id" else known.name if known else name
    cells = (cell for batch in recording.batches for cell in batch.carried.get(stored, [None] * len(batch)))
    try:
        return Truth(_flags(cells, name))
    except AloofError as error:
        raise recording.locate(error, error.row or 0) from None


def truth_in_file(recording: Recording, source: Source, path: Path) -> Truth:
    try:
        text = path.read_bytes().decode("utf-8-sig")
        if not looks_like_json(text):
            cells = [line.strip().strip('"') for line in io.StringIO(text, newline=None) if line.strip()]
            has_header = cells and cells[0][:1].isalpha() and _meaning(cells[0]) is None
            return _by_row(recording, cells[1:] if has_header else cells)
        entry = parse_json(text)
        if isinstance(entry, dict):
            entry = entry[_key_for(source, list(entry))]
        if isinstance(entry, list) and entry and all(isinstance(cell, int | float) for cell in entry):
            return _by_row(recording, entry)
        return _by_time(recording, _periods(entry, source.options.date_order, recording.clock))
    except UnicodeError:
        raise Unreadable(f"The labels in {path} are not UTF-8 text.", "Save them as UTF-8.") from None
    except AloofError as error:
        raise InvalidInput(f"Its labels in {path}:", str(error)) from None


def _meaning(cell: object) -> bool | None:
    return _MEANINGS.get((label_text(cell) or "").lower())


def _flags(cells: Iterable[object], field: str | None = None) -> Bools:
    flags = []
    for row, cell in enumerate(cells):
        if (flag := cell == 1 if cell in (0, 1) else _meaning(cell)) is None:
            cause = "The label is missing." if cell is None else f"{excerpt(cell)} is not a label."
            raise InvalidInput(cause, _REMEDY, row=row, field=field)
        flags.append(flag)
    return np.array(flags, np.bool_)


def _by_row(recording: Recording, cells: list[str]) -> Truth:
    if len(flags := _flags(cells)) != len(recording):
        raise InvalidInput(f"There are {len(flags):,} labels for {len(recording):,} rows.", "Give one for each row.")
    return Truth(flags)


def _key_for(source: Source, keys: list[str]) -> str:
    """The longest key that ends the file's path, else the only one with its name."""
    parts = source.path.absolute().parts
    if endings := [key for key in keys if parts[-len(Path(key).parts) :] == Path(key).parts]:
        return max(endings, key=len)
    namesakes = [key for key in keys if Path(key).name == source.path.name or source.name != str(source.path)]
    if len(namesakes) != 1:
        raise InvalidInput("No one key names this file.", "Key each list of windows by the end of its file's path.")
    return namesakes[0]


def _periods(entry: object, order: DateOrder | None, clock: WallClock) -> list[tuple[int, int]]:
    if not isinstance(entry, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in entry):
        raise InvalidInput("These are not windows.", 'Write [["2026-03-01 12:00", "2026-03-01 13:00"], ...].')
    periods = sorted((read_time(start, order, clock), read_time(end, order, clock)) for start, end in entry)
    if any(end < start for start, end in periods):
        raise InvalidInput("A window ends before it starts.", "Write each as [start, end].")
    return periods


def _by_time(recording: Recording, periods: list[tuple[int, int]]) -> Truth:
    times = recording.times()
    if not recording.is_timed:
        raise InvalidInput("Windows need times, and the rows have none.", "Name their column in features.time.")
    anomalous = np.zeros(len(recording), np.bool_)
    for rows in recording.entities().values():
        for first, last in _spans(periods, times[rows]):
            anomalous[rows[first : last + 1]] = True
    return Truth(anomalous, periods)


def _spans(periods: list[tuple[int, int]], times: Ints) -> list[Span]:
    """As in NAB, a window ends at the first row that has its end time. Windows that overlap become one."""
    spans: list[Span] = []
    for start, end in periods:
        if len(inside := np.flatnonzero((times >= start) & (times <= end))):
            at_end = inside[times[inside] == end]
            spans.append((int(inside[0]), int(at_end[0] if len(at_end) else inside[-1])))
    merged: list[Span] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return merged
