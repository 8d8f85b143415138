"""The JSON forms: an object, an array of objects, columns and rows, and an object a line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from jiter import from_json

from aloof.formats.cells import excerpt
from aloof.formats.nesting import is_too_deep, too_deep
from aloof.formats.scanned import Body
from aloof.formats.table import ReadOptions, Table, check_size, part_rows, ragged_row
from aloof.model import limits
from aloof.model.errors import InvalidInput, TooLarge, Unreadable

_FILLED_LINE = re.compile(r"\S[^\r\n]*")
_PLACE = re.compile(r" at line (\d+) column (\d+)$")
_REPEATED_KEY = re.compile(r'Detected duplicate key "(.*)"', re.DOTALL)
_COLUMNAR_EXAMPLE = 'Write {"columns": ["time", "cpu"], "rows": [[1772366400, 0.93]]}.'


def read_json(text: str, options: ReadOptions) -> Table:
    refuse_hopeless(text)
    if is_ndjson(text):
        return _from_lines(text, options)
    document = parse_json(text)
    if _is_columnar(document):
        return _from_rows(*_names_and_rows(document), options)
    return _from_objects(document if isinstance(document, list) else [document], options)


def read_ndjson(text: str, options: ReadOptions) -> Table:
    refuse_hopeless(text)
    return _from_lines(text, options)


def _from_lines(text: str, options: ReadOptions) -> Table:
    points: list[Any] = []
    lines: list[int] = []
    names: set[str] = set()
    line, counted_to = 1, 0
    for found in _FILLED_LINE.finditer(text):
        line += text.count("\n", counted_to, found.start()) or text.count("\r", counted_to, found.start())
        counted_to = found.end()
        points.append(point := parse_json(found[0], len(points), line))
        lines.append(line)
        if not isinstance(point, dict) or len(point) > limits.FIELDS:
            break
        names.update(point)
        if len(points) > limits.ROWS or len(names) > limits.FIELDS:
            break
    return _from_objects(points, options, lines)


def json_parts(text: str, options: ReadOptions) -> Iterator[Table]:
    """A document of any size, as tables within the limits."""
    document = parse_json(text)
    del text
    if _is_columnar(document):
        names, rows = _names_and_rows(document)
        check_size(0, len(names))
        for start in range(0, len(rows), size := part_rows(len(names))):
            yield _from_rows(names, rows[start : start + size], options)
    else:
        yield from _object_parts(document if isinstance(document, list) else [document], options, None)


def ndjson_parts(source: Iterable[str], options: ReadOptions) -> Iterator[Table]:
    lines: list[int] = []

    def points() -> Iterator[Any]:
        for line, text in enumerate(source, 1):
            if text := text.strip():
                lines.append(line)
                yield parse_json(text, len(lines) - 1, line)

    return _object_parts(points(), options, lines)


def _object_parts(points: Iterable[Any], options: ReadOptions, lines: list[int] | None) -> Iterator[Table]:
    """`lines` grows as the points are read, and is emptied after each part."""
    part: list[Any] = []
    names: set[str] = set()
    most_rows = 1
    for point in points:
        part.append(point)
        if isinstance(point, dict) and not names.issuperset(point):
            names.update(point)
            most_rows = part_rows(len(names))
        if len(part) >= most_rows:
            yield _from_objects(part, options, lines and lines.copy())
            part.clear()
            if lines:
                lines.clear()
    if part:
        yield _from_objects(part, options, lines)


def parse_json(text: str, row: int | None = None, line: int | None = None) -> Any:
    if is_too_deep(encoded := text.encode()):
        raise too_deep("The JSON", row, line)
    try:
        return from_json(encoded, catch_duplicate_keys=True)
    except ValueError as error:
        cause = str(error)
    if place := _PLACE.search(cause):
        cause, line = cause[: place.start()], line or int(place[1])
    if repeated := _REPEATED_KEY.fullmatch(cause):
        field = repeated[1][: limits.NAME_LENGTH]
        raise InvalidInput("An object has this key twice.", "Rename or drop one.", row=row, line=line, field=field)
    cause += f" at column {place[2]}" if place else ""
    raise Unreadable(f"This is not valid JSON: {cause}.", "Correct it, or check the Content-Type.", row=row, line=line)


def is_ndjson(text: str) -> bool:
    """Whether the first line is a whole object, and more follows."""
    if "\n" not in (bare := text.strip()) and "\r" not in bare:  # The pattern is slow on one long line.
        return False
    first = _FILLED_LINE.search(text)
    if first is None or text[first.start()] != "{" or not _FILLED_LINE.search(text, first.end()):
        return False
    try:
        from_json(first[0].encode())
    except ValueError:
        return False
    return True


def refuse_hopeless(text: str | Body) -> None:
    """Parsed JSON can take twenty times the room of its text, so count first, with slack for punctuation in strings."""
    size, brackets, commas = len(text), 3 * limits.ROWS, 2 * limits.CELLS
    if (size > brackets and text.count("{") + text.count("[") > brackets) or (
        size > commas and text.count(",") > commas
    ):
        raise TooLarge(
            f"The body holds more than {limits.ROWS:,} rows or {limits.CELLS:,} cells.", "Send smaller batches."
        )


def _from_objects(points: list[Any], options: ReadOptions, lines: Sequence[int] | None = None) -> Table:
    names: dict[str, object] = {}
    for row, point in enumerate(points):
        if not isinstance(point, dict):
            raise InvalidInput(
                f"A point is an object, and this is {'a list' if isinstance(point, list) else excerpt(point)}.",
                'Name each value, as in {"cpu": 0.93}, or write {"columns": [...], "rows": [[...]]}.',
                row=row,
                line=lines[row] if lines else None,
            )
        if len(point) > limits.FIELDS:  # Before it is copied.
            check_size(0, len(point))
        names.update(point)
        if len(names) > limits.FIELDS:
            break
    check_size(len(points), len(names))  # Before sparse objects are spread into full columns.
    if len(points) == 1:
        columns = [[cell] for cell in names.values()]
    else:
        columns = [[point.get(name) for point in points] for name in names]
    return Table(list(names), columns, len(points), options, lines=lines)


def _is_columnar(document: Any) -> bool:
    return isinstance(document, dict) and list in (type(document.get("columns")), type(document.get("rows")))


def _names_and_rows(document: dict[str, Any]) -> tuple[list[str], list[Any]]:
    names, rows = document.get("columns"), document.get("rows")
    if other := next((key for key in document if key not in ("columns", "rows")), None):
        raise InvalidInput(f'{excerpt(other)} has no meaning beside "columns" and "rows".', _COLUMNAR_EXAMPLE)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InvalidInput('"columns" is not a list of names.', _COLUMNAR_EXAMPLE)
    if not isinstance(rows, list):
        raise InvalidInput('"rows" is not a list of rows.', _COLUMNAR_EXAMPLE)
    return names, rows


def _from_rows(names: list[str], rows: list[Any], options: ReadOptions) -> Table:
    width = len(names)
    check_size(len(rows), width)
    for row, values in enumerate(rows):
        if type(values) is not list:
            raise InvalidInput("The row is not a list of values.", _COLUMNAR_EXAMPLE, row=row)
        if len(values) != width:
            raise ragged_row(len(values), width, row)
    cells = list(chain.from_iterable(rows))
    return Table(names, [cells[at::width] for at in range(width)], len(rows), options)
