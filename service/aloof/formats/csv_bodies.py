"""CSV and its kin, with a header."""

import csv
import io
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from aloof.formats.csv_layout import Layout, find_layout
from aloof.formats.table import ReadOptions, Table, check_size, ragged_row
from aloof.model import limits
from aloof.model.errors import TooLarge, Unreadable


def read_csv(text: str, options: ReadOptions) -> Table:
    layout = find_layout(text)
    # One endless line would be split before any row could be counted.
    if text.count(layout.separator) > 2 * limits.CELLS:
        raise TooLarge(f"The file holds more than {limits.CELLS:,} cells.", "Send smaller batches.")
    if max(text.count("\n"), text.count("\r")) > 3 * limits.ROWS:  # With slack for blank lines, which are no rows.
        raise TooLarge(f"The file has more than {limits.ROWS:,} rows, counting blank ones.", "Send smaller batches.")
    return next(csv_parts(io.StringIO(text, newline=""), layout, options, _one_row_too_many))


def _one_row_too_many(width: int) -> int:
    return min(limits.ROWS, limits.CELLS // width) + 1


def csv_parts(
    source: Iterable[str], layout: Layout, options: ReadOptions, rows_for: Callable[[int], int]
) -> Iterator[Table]:
    """At least one table, each of at most `rows_for(width)` rows."""
    separator, header_line, units_line = layout
    reader = csv.reader(islice(source, header_line - 1, None), delimiter=separator, skipinitialspace=True, strict=True)
    cells: list[str] = []  # One flat list: a million small ones would keep the garbage collector busy.
    lines = array("q")
    line = header_line

    def part() -> Table:
        check_size(len(lines), width)
        return Table(names, [cells[at::width] for at in range(width)], len(lines), options, lines=lines, all_text=True)

    try:
        names = next(reader)
        named = max((at + 1 for at, name in enumerate(names) if name.strip()), default=1)
        check_size(0, named)
        del names[limits.FIELDS :]
        width = len(names)
        most_rows = rows_for(width)
        line = header_line + reader.line_num
        for record in reader:
            if record and (record[0].strip() or "".join(record).strip()) and line != units_line:
                if len(record) != width:
                    if len(record) < named or "".join(record[width:]).strip():
                        raise ragged_row(len(record), width, len(lines), line)
                    record = (record + [""] * width)[:width]
                cells += record
                lines.append(line)
                if len(lines) == most_rows:
                    yield part()
                    cells, lines = [], array("q")
            line = header_line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"A value is over {limits.TEXT_LENGTH:,} characters long."
            raise TooLarge(cause, "Shorten it, or close the quote that it opens.", line=line) from None
        remedy = 'Close each quote just before the separator, and write a quote inside a value as "".'
        raise Unreadable("The quotes in this row do not pair up.", remedy, line=line) from None
    yield part()
