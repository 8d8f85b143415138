"""Named columns of raw cells: what every body form is read into."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import count
from typing import Any, Literal, TypeVar

from msgspec import Struct

from aloof.formats.cells import excerpt, is_blank, is_missing
from aloof.model import limits
from aloof.model.batch import field_key
from aloof.model.errors import AloofError, InvalidInput, TooLarge

T = TypeVar("T")
Cells = Sequence[Any]
DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["point", "comma"]

# One call into C holds the interpreter lock throughout, so long columns go in blocks and the event loop gets its turns.
BLOCK_ROWS = 4_096
_PART_ROWS, _PART_CELLS = 2**15, 2**19
_ONE_SPELLING = [{kind, *gaps} for kind in (str, int, bool) for gaps in ((), (type(None),))]
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a body leaves ambiguous."""

    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None


class Ambiguous(InvalidInput):
    """A value with two readings, and nothing so far to choose between them."""


@dataclass
class Clues:
    """What values with one reading have shown about those with two. The parts of a file share theirs."""

    date_orders: dict[str, DateOrder] = field(default_factory=dict)
    """By field key."""
    decimal_commas: bool = False
    grouping_commas: bool = False
    grouping_points: bool = False


class Column(Struct, frozen=True):
    name: str
    key: str
    cells: Cells

    def blocks(self) -> Iterator[tuple[int, Cells]]:
        """Runs of cells, each with its first row."""
        for start in range(0, len(self.cells), BLOCK_ROWS):
            yield start, self.cells if len(self.cells) <= BLOCK_ROWS else self.cells[start : start + BLOCK_ROWS]


def check_size(rows: int, fields: int) -> None:
    if fields > limits.FIELDS:
        raise TooLarge(f"There are more than {limits.FIELDS:,} fields.", "Leave some out, or split them up.")
    if rows > limits.ROWS:
        raise TooLarge(f"There are more than {limits.ROWS:,} rows.", "Send them in smaller batches.")
    if rows * fields > limits.CELLS:
        raise TooLarge(f"Rows times fields come to more than {limits.CELLS:,} cells.", "Send smaller batches.")


def part_rows(fields: int) -> int:
    """How many rows of a file to read at a time."""
    return min(_PART_ROWS, _PART_CELLS // max(fields, 1))


def ragged_row(values: int, columns: int, row: int, line: int | None = None) -> InvalidInput:
    return InvalidInput(
        f"The row's length is {values}, but the number of columns is {columns}.",
        "Give each column one value, empty or null if it is missing. In CSV, quote a value that holds the separator.",
        row=row,
        line=line,
    )


@lru_cache(maxsize=2 * limits.FIELDS)
def _checked_key(name: str) -> str:
    if len(name) > limits.NAME_LENGTH:
        raise TooLarge(f"The name {excerpt(name)} is over {limits.NAME_LENGTH} characters long.", "Shorten it.")
    if _CONTROL_CHARACTER.search(name):
        raise InvalidInput(
            f"The name {excerpt(name)} holds a control character.", "Rename the field, or check the body's charset."
        )
    return field_key(name)


class Table:
    """One column a field. Cells are as the format gave them: all text from CSV, of any type from JSON."""

    __slots__ = ("_rows", "all_text", "clues", "columns", "lines", "options")

    def __init__(
        self,
        names: Sequence[str],
        columns: Sequence[Cells],
        rows: int,
        options: ReadOptions,
        *,
        lines: Sequence[int] | None = None,
        all_text: bool = False,
    ) -> None:
        self._rows, self.lines, self.options, self.all_text = rows, lines, options, all_text
        self.clues = Clues()
        if len(set(names)) < len(names):
            _refuse_repeats(names)
        self.columns: dict[str, Column] = {}
        """By field key."""
        for spelling, cells in zip(names, columns, strict=True):
            if not (name := spelling.strip()):
                if all(map(is_blank, cells)):
                    continue
                name = self._spare_name(names)
            key = _checked_key(name)
            column = Column(name, key, cells)
            self.columns[key] = self._merged(self.columns[key], column) if key in self.columns else column

    def __len__(self) -> int:
        return self._rows

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns.values()]

    def parts(self, most_rows: int) -> Iterator["Table"]:
        for start in range(0, len(self), most_rows):
            rows, size = slice(start, start + most_rows), min(most_rows, len(self) - start)
            columns, lines = [it.cells[rows] for it in self.columns.values()], self.lines and self.lines[rows]
            yield Table(self.names, columns, size, self.options, lines=lines, all_text=self.all_text)

    def line(self, row: int) -> int | None:
        """The line of the source on which a row starts, in formats that have a row a line."""
        return None if self.lines is None else self.lines[row]

    def locate(self, error: AloofError, row: int, field: str) -> AloofError:
        return type(error)(error.cause, error.remedy, row=row, line=self.line(row), field=field)

    def convert(self, field: str, cells: Cells, read: Callable[[Any], T], start: int = 0) -> list[T]:
        """Read cells one by one from row `start`, and say where any that is refused stands."""
        values: list[T] = []
        try:
            if len(cells) == 1:
                return [read(cells[0])]
            for at in range(0, len(cells), BLOCK_ROWS):
                block = list(cells[at : at + BLOCK_ROWS])
                # Labels and flags repeat a few values. Those of different types can be equal, as 1 and true are.
                is_repetitive = len(block) > 8 and set(map(type, block)) in _ONE_SPELLING and _repeats(block)
                values.extend(map(cache(read) if is_repetitive else read, block))
        except AloofError as error:
            raise self.locate(error, start + len(values), field) from None
        return values

    def _spare_name(self, names: Sequence[str]) -> str:
        taken = {*names, *self.names}
        return next(name for number in count() if (name := f"Unnamed: {number}") not in taken)

    def _merged(self, first: Column, second: Column) -> Column:
        """Two spellings of one field as one column, named as in the earliest row with a value."""
        name = None
        cells = list(first.cells)
        for row, other in enumerate(second.cells):
            first_is_filled, second_is_filled = not is_missing(cells[row]), not is_missing(other)
            if first_is_filled and second_is_filled:
                cause = f"{excerpt(first.name)} and {excerpt(second.name)} are one field, and both have a value."
                raise self.locate(InvalidInput(cause, "Rename or drop one of them."), row, second.name)
            if second_is_filled or is_blank(cells[row]):
                cells[row] = other
            if name is None and (first_is_filled or second_is_filled):
                name = first.name if first_is_filled else second.name
        return Column(name or first.name, first.key, cells)


def _repeats(cells: Cells) -> bool:
    return 2 * len(set(cells)) <= len(cells)


def _refuse_repeats(names: Sequence[str]) -> None:
    seen = set()
    for name in filter(str.strip, names):
        if name in seen:
            field = name[: limits.NAME_LENGTH]
            raise InvalidInput("Two columns have this name.", "Rename or drop one of them.", field=field)
        seen.add(name)
