"""CSV and its kin, with a header."""

import csv
import io
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TextIO

from aloof.formats.csv_layout import HEAD_CHARACTERS, SEPARATORS, Layout, find_layout, lines_of
from aloof.formats.kernels.csv_cells import scan_lines
from aloof.formats.scanned import Body, Grid, can_scan
from aloof.formats.table import Cells, ReadOptions, Table, check_size, ragged_row
from aloof.model import limits
from aloof.model.errors import AloofError, TooLarge, Unreadable

_BLOCK_CHARACTERS = 2**22


def read_csv(text: str, options: ReadOptions) -> Table:
    _refuse_hopeless(text, layout := find_layout(text))
    reading = _Reading(lines := io.StringIO(text, newline=""), layout, options)
    return next(reading.parts(lines, min(limits.ROWS, limits.CELLS // len(reading.names)) + 1))


def scan_csv(body: Body, options: ReadOptions) -> Table | None:
    """With no object made for a value. None leaves the body to `read_csv`."""
    head = ""
    for piece in body.pieces():
        if len(head := head + piece) >= HEAD_CHARACTERS:
            break
    if not head.strip():
        return None
    if (layout := find_layout(head)).separator not in SEPARATORS:
        return None
    _refuse_hopeless(body, layout)
    try:
        reading = _Reading(lines_of(head), layout, options)
    except AloofError:  # Perhaps only because the head ends too soon.
        return None
    above = "".join(islice(lines_of(head), reading.line - 1))
    return reading.scan(body, len(above.encode())) if len(above) < len(head) else None


def csv_parts(source: TextIO, layout: Layout, options: ReadOptions, rows_for: Callable[[int], int]) -> Iterator[Table]:
    """At least one table, each of at most `rows_for(width)` rows."""
    reading = _Reading(source, layout, options)
    most_rows = rows_for(len(reading.names))
    while block := source.read(_BLOCK_CHARACTERS) + source.readline():
        if (table := reading.scan(body := Body(block.encode()), 0)) is None:
            break
        reading.line += body.count("\n")
        yield from table.parts(most_rows)
    yield from reading.parts(chain(lines_of(block), source), most_rows)


def _refuse_hopeless(text: str | Body, layout: Layout) -> None:
    # One endless line would be split before any row could be counted.
    if len(text) > limits.CELLS and text.count(layout.separator) > 2 * limits.CELLS:
        raise TooLarge(f"The file holds more than {limits.CELLS:,} cells.", "Send smaller batches.")
    # With slack for blank lines, which are no rows.
    if len(text) > limits.ROWS and max(text.count("\n"), text.count("\r")) > 3 * limits.ROWS:
        raise TooLarge(f"The file has more than {limits.ROWS:,} rows, counting blank ones.", "Send smaller batches.")


class _Reading:
    """A file whose header has been read."""

    def __init__(self, lines: Iterator[str], layout: Layout, options: ReadOptions) -> None:
        self._layout, self._options = layout, options
        self.line = layout.header_line
        """On which the next row starts."""
        reader = self._reader(islice(lines, self.line - 1, None))
        try:
            names: list[str] = next(reader)
        except csv.Error as error:
            raise self._refusal(error) from None
        self._named = max((at + 1 for at, name in enumerate(names) if name.strip()), default=1)
        check_size(0, self._named)
        self.names = names[: limits.FIELDS]
        self.line += reader.line_num

    def scan(self, body: Body, start: int) -> Table | None:
        separator, _, units_line = self._layout
        width, room = len(self.names), body.count("\n") + 1
        if units_line or separator not in SEPARATORS or not width or not can_scan(max(room - 2, 0), width):
            return None
        if len(body) > limits.BODY_BYTES:  # An endless line in a file. Spans have 32 bits.
            return None
        grid = Grid(width, room)
        rows = scan_lines(body.data, start, self.line, ord(separator), grid.numbers, grid.spans, grid.lines)
        return self._table(grid.columns(body, rows, is_json=False), grid.lines[:rows].data) if rows > 0 else None

    def parts(self, source: Iterator[str], most_rows: int) -> Iterator[Table]:
        reader, width, first_line, units_line = self._reader(source), len(self.names), self.line, self._layout[2]
        cells: list[str] = []  # One flat list: a million small ones would keep the garbage collector busy.
        lines = array("q")
        try:
            for record in reader:
                if record and (record[0].strip() or "".join(record).strip()) and self.line != units_line:
                    if len(record) != width:
                        if len(record) < self._named or "".join(record[width:]).strip():
                            raise ragged_row(len(record), width, len(lines), self.line)
                        record = (record + [""] * width)[:width]
                    cells += record
                    lines.append(self.line)
                    if len(lines) == most_rows:
                        yield self._table([cells[at::width] for at in range(width)], lines)
                        cells, lines = [], array("q")
                self.line = first_line + reader.line_num
        except csv.Error as error:
            raise self._refusal(error) from None
        yield self._table([cells[at::width] for at in range(width)], lines)

    def _reader(self, lines: Iterator[str]) -> Any:
        return csv.reader(lines, delimiter=self._layout.separator, skipinitialspace=True, strict=True)

    def _table(self, columns: Sequence[Cells], lines: Sequence[int]) -> Table:
        check_size(len(lines), len(self.names))
        return Table(self.names, columns, len(lines), self._options, lines=lines, all_text=True)

    def _refusal(self, error: csv.Error) -> AloofError:
        if "field limit" in str(error):
            cause = f"A value is over {limits.TEXT_LENGTH:,} characters long."
            return TooLarge(cause, "Shorten it, or close the quote that it opens.", line=self.line)
        remedy = 'Close each quote just before the separator, and write a quote inside a value as "".'
        return Unreadable("The quotes in this row do not pair up.", remedy, line=self.line)
