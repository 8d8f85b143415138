"""The JSON forms: an object, an array of objects, columns and rows, and an object a line."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from pydantic_core import from_json

from aloof.formats.cells import excerpt
from aloof.formats.table import ReadOptions, Table, check_size, ragged_row
from aloof.model import limits
from aloof.model.errors import InvalidInput, TooLarge, Unreadable

_FILLED_LINE = re.compile(r"\S[^\n]*")
_PLACE = re.compile(r" at line (\d+) column (\d+)$")
_COLUMNAR_EXAMPLE = 'Send {"columns": ["time", "cpu"], "rows": [[1772366400, 0.93]]}.'


def read_json(text: str, options: ReadOptions) -> Table:
    _refuse_hopeless(text)
    try:
        document = from_json(text)
    except ValueError as error:
        if str(error).startswith("trailing characters") and _starts_with_object_line(text):
            return read_ndjson(text, options)
        raise _unreadable(error) from None
    if isinstance(document, list):
        return _from_objects(document, options)
    if isinstance(document, dict) and list in (type(document.get("columns")), type(document.get("rows"))):
        return _from_rows(document, options)
    return _from_objects([document], options)


def read_ndjson(text: str, options: ReadOptions) -> Table:
    _refuse_hopeless(text)
    points: list[Any] = []
    lines: list[int] = []
    line, counted_to = 1, 0
    for found in _FILLED_LINE.finditer(text):
        line += text.count("\n", counted_to, found.start())
        counted_to = found.end()
        try:
            points.append(from_json(found[0]))
        except ValueError as error:
            raise _unreadable(error, row=len(points), line=line) from None
        lines.append(line)
        if len(points) > limits.ROWS:
            break
    return _from_objects(points, options, lines)


def _starts_with_object_line(text: str) -> bool:
    first_line = text.lstrip().partition("\n")[0].rstrip()
    return first_line.startswith("{") and first_line.endswith("}")


def _refuse_hopeless(text: str) -> None:
    """Parsed JSON can take twenty times the room of its text, so count first, with slack for punctuation in strings."""
    if len(text) > limits.ROWS and (
        text.count("{") + text.count("[") > 3 * limits.ROWS or text.count(",") > 2 * limits.CELLS
    ):
        raise TooLarge(
            f"The body holds more than {limits.ROWS:,} rows or {limits.CELLS:,} cells.", "Send smaller batches."
        )


def _unreadable(error: ValueError, row: int | None = None, line: int | None = None) -> Unreadable:
    cause = str(error)
    if place := _PLACE.search(cause):
        cause, line = f"{cause[: place.start()]} at column {place[2]}", line or int(place[1])
    return Unreadable(f"This is not valid JSON: {cause}.", "Correct it, or check the Content-Type.", row=row, line=line)


def _from_objects(points: list[Any], options: ReadOptions, lines: Sequence[int] | None = None) -> Table:
    names: dict[str, object] = {}
    for row, point in enumerate(points):
        if not isinstance(point, dict):
            raise InvalidInput(
                f"A point is an object, and this is {'a list' if isinstance(point, list) else excerpt(point)}.",
                'Name each value, as in {"cpu": 0.93}, or send {"columns": [...], "rows": [[...]]}.',
                row=row,
                line=lines[row] if lines else None,
            )
        names.update(point)
        if len(names) > limits.FIELDS:
            break
    check_size(len(points), len(names))  # Before sparse objects are spread into full columns.
    if len(points) == 1:
        columns = [[cell] for cell in names.values()]
    else:
        columns = [[point.get(name) for point in points] for name in names]
    return Table(list(names), columns, len(points), options, lines=lines)


def _from_rows(document: dict[str, Any], options: ReadOptions) -> Table:
    names, rows = document.get("columns"), document.get("rows")
    if other := next((key for key in document if key not in ("columns", "rows")), None):
        raise InvalidInput(f'{excerpt(other)} has no meaning beside "columns" and "rows".', _COLUMNAR_EXAMPLE)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InvalidInput('"columns" is not a list of names.', _COLUMNAR_EXAMPLE)
    if not isinstance(rows, list):
        raise InvalidInput('"rows" is not a list of rows.', _COLUMNAR_EXAMPLE)
    width = len(names)
    check_size(len(rows), width)
    for row, values in enumerate(rows):
        if type(values) is not list:
            raise InvalidInput("The row is not a list of values.", _COLUMNAR_EXAMPLE, row=row)
        if len(values) != width:
            raise ragged_row(len(values), width, row)
    cells = list(chain.from_iterable(rows))
    return Table(names, [cells[at::width] for at in range(width)], len(rows), options)
