"""Finds the separator and the header in the first lines of a CSV file."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from aloof.formats.cells import TRUTHS, is_missing
from aloof.formats.numbers import spells_number
from aloof.formats.sorting import TIME_KEYS
from aloof.formats.times import spells_time
from aloof.formats.units import spells_unit
from aloof.model import limits
from aloof.model.batch import field_key
from aloof.model.errors import Unreadable

# The comma comes last: it also turns up in the numbers and names of files that use one of the others.
SEPARATORS = "\t;|,"
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^\w\r\n"])"?[,;\t ]*[\r\n]', re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
HEAD_CHARACTERS = 2**20
_HEAD_RECORDS = 40


class Layout(NamedTuple):
    separator: str
    header_line: int
    units_line: int | None = None


class _Record(NamedTuple):
    line: int
    length: int
    cells: list[str]
    """Without padding, up to the last that is filled."""
    follows_gap: bool


def find_layout(text: str) -> Layout:
    head = text[:HEAD_CHARACTERS]
    declared = _DECLARED_SEPARATOR.match(head)
    separators = [declared[1]] if declared else [mark for mark in SEPARATORS if mark in head] or [","]
    misfits: list[tuple[int, Layout]] = []
    for separator in separators:
        records = list(islice(_records(head, separator), 1 if declared else 0, _HEAD_RECORDS))
        if (at := _header_among(records)) is None:
            continue
        width, rows = len(records[at].cells), records[at + 1 :]
        layout = Layout(separator, records[at].line, rows[0].line if _starts_with_units(rows) else None)
        fitting = sum(len(row.cells) <= width <= row.length for row in rows)
        if declared or (width > 1 and 2 * fitting >= len(rows)):
            return layout
        if separator == "," and records[at].length == 1:
            layout = layout._replace(separator=";")  # Under a lone name, 0,93 is one number.
        misfits.append((width, layout))
    width, layout = max(misfits, key=lambda misfit: misfit[0], default=(0, Layout(",", 1)))
    if width > 1 or len(misfits) == len(separators):
        return layout  # Either one column, or ragged rows that reading will name.
    raise Unreadable(
        "The file has no header: it starts with values.", "Add a first line that names the columns, such as time,cpu."
    )


def lines_of(text: str) -> Iterator[str]:
    """With their ends. Only those that are asked for cost anything."""
    return (line[0] for line in _LINE.finditer(text))


def _records(head: str, separator: str) -> Iterator[_Record]:
    reader = csv.reader(lines_of(head), delimiter=separator, skipinitialspace=True)
    line, follows_gap = 1, False
    try:
        for record in reader:
            cells = [cell.strip() for cell in record[: limits.FIELDS + 1]]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield _Record(line, len(record), cells, follows_gap)
            line, follows_gap = reader.line_num + 1, not cells
    except csv.Error:
        # The full read meets the same fault and reports it; until then the line stands in as a name.
        yield _Record(line, 1, ["unreadable"], follows_gap)


def _is_value(cell: str) -> bool:
    return cell.lower() in TRUTHS or spells_number(cell) or spells_time(cell)


def _names_time(record: _Record) -> bool:
    return any(field_key(cell) in TIME_KEYS for cell in record.cells)


def _is_names(record: _Record) -> bool:
    """Whole numbers pass as names only in a line such as `time,1,2`."""
    values = [cell for cell in record.cells if _is_value(cell)]
    return not values or (all(map(str.isdigit, values)) and field_key(record.cells[0]) in TIME_KEYS)


def _header_among(records: list[_Record]) -> int | None:
    """The first line of names, unless a later one shows it to be a title."""
    header: int | None = None
    widest, has_rows = 0, False
    for at, record in enumerate(records):
        width = len(record.cells)
        if not _is_names(record):
            if _is_value(record.cells[0]) and (width > 1 or header is not None) and width >= widest:
                break  # Surely data, where `Exported,2026-03-01` may still be part of a title.
            has_rows |= header is not None and 1 < width <= len(records[header].cells)
        elif at == 0 or width > widest == 1:
            header = at
        elif width >= widest and _heads_data(record, records[at + 1 : at + 2]):
            may_be_title = header is None or not (has_rows or _names_time(records[header]))
            if width > widest or (may_be_title and (record.follows_gap or _names_time(record))):
                header = at
        widest = max(widest, width)
    return header


def _starts_with_units(rows: list[_Record]) -> bool:
    """Units, each above numbers or times. A host named `a` stands above other names, so its row is data."""
    if rows and len(rows[0].cells) > 1 and set(rows[0].cells) <= {"", "-"}:
        return True  # A dash is how a column with no unit is marked.
    units = {at: cell for row in rows[:1] for at, cell in enumerate(row.cells) if not is_missing(cell)}
    if not units or not all(map(spells_unit, units.values())):
        return False
    below = [row.cells[at] for row in rows[1:] for at in units if at < len(row.cells) and not is_missing(row.cells[at])]
    return bool(below) and (all(map(_is_value, below)) or all(unit[0] in "[(" for unit in units.values()))


def _heads_data(record: _Record, following: list[_Record]) -> bool:
    """A row of labels and gaps has no numbers either, and must not be taken for a header."""
    has_gaps = any(map(is_missing, record.cells[1:] if record.cells[0] == "" else record.cells))
    return not has_gaps and any(row.length >= len(record.cells) and not _is_names(row) for row in following)
