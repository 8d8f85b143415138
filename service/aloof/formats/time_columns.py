"""The time of each point, from the columns that may hold it."""

import re
from collections.abc import Container

import numpy as np

from aloof.formats.cells import excerpt, is_missing, label_text
from aloof.formats.numbers import PLAIN
from aloof.formats.scanned import Scanned
from aloof.formats.sorting import TIME_KEYS
from aloof.formats.table import Cells, Column, DateOrder, Table
from aloof.formats.times import EARLIEST, LATEST, SECONDS_BELOW, is_clock, order_shown, read_time
from aloof.model.arrays import Ints
from aloof.model.errors import InvalidInput
from aloof.model.times import DAY, HOUR, MINUTE, SECOND
from aloof.model.zones import WallClock

_FEWEST_TO_VECTORISE = 32
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_ISO_SHAPE = re.compile(rb"0000-00-00(?:[T ]00:00(?::00(?:\.0{1,9})?)?(?P<zone>Z|[+-]00:00)?)?")
_ISO_PARTS = (0, 4), (5, 2), (8, 2), (11, 2), (14, 2), (17, 2), (20, 6)
_PLACE_VALUES = 10 ** np.arange(5, -1, -1)
_COMPACT_DATE = re.compile(r"(?:19|20)[0-9]{6}")
_DAY_NUMBER = re.compile(r"[2-6][0-9]{4}(?:[.,][0-9]+)?")
_MIDNIGHT = re.compile(r"[T ]0?0:00(?::00(?:\.0+)?)?Z?$")


def read_times(
    table: Table, columns: list[Column], clock: WallClock, new_keys: Container[str]
) -> tuple[Ints, list[Column]]:
    """The times, and the cells of these columns that gave way to another and so only travel."""
    if not columns:
        return np.full(len(table), clock.arrived, np.int64), []
    if len(columns) == 1:
        return _read_column(table, columns[0], clock, columns[0].key in new_keys), []
    columns = sorted(columns, key=lambda column: TIME_KEYS.index(column.key))
    times = np.full(len(table), clock.arrived, np.int64)
    is_settled = np.zeros(len(table), np.bool_)
    unused = []
    for column in _with_clocks_dated(columns):
        is_filled = np.array([not is_missing(cell) for cell in column.cells], np.bool_)
        is_used = is_filled & ~is_settled
        times[is_used] = _read_column(table, _only(column, is_used.tolist()), clock, column.key in new_keys)[is_used]
        if (gave_way := is_filled & is_settled).any():
            unused.append(_only(column, gave_way.tolist()))
        is_settled |= is_filled
    return times, unused


def _only(column: Column, keep: list[bool]) -> Column:
    cells = [cell if kept else None for cell, kept in zip(column.cells, keep, strict=True)]
    return Column(column.name, column.key, cells)


def _with_clocks_dated(columns: list[Column]) -> list[Column]:
    """Move each time of day in `time` to the end of its row's `date`."""
    *fuller, clock, day = columns
    if (clock.key, day.key) != ("time", "date"):
        return columns
    clocks, days = list(clock.cells), list(day.cells)
    for row, cell in enumerate(days):
        is_pair = isinstance(cell, str | int) and not is_missing(cell) and is_clock(clocks[row])
        if is_pair and all(is_missing(column.cells[row]) for column in fuller):
            days[row], clocks[row] = f"{_MIDNIGHT.sub('', str(cell).strip())} {clocks[row]}", None
    return [*fuller, Column(clock.name, clock.key, clocks), Column(day.name, day.key, days)]


def _read_column(table: Table, column: Column, clock: WallClock, is_new: bool) -> Ints:
    if is_new:  # A count of seconds that began lower may pass through the day numbers.
        first = next((row for row, cell in enumerate(column.cells) if not is_missing(cell)), len(table))
        table.convert(column.name, column.cells[first : first + 1], _refuse_day_number, first)
    order: DateOrder | None = table.options.date_order or table.clues.date_orders.get(column.key)
    order_is_sought = order is None

    def read(cell: object) -> int:
        if is_missing(cell):
            return clock.arrived
        return read_time(_as_date(cell) if column.key == "date" else cell, order, clock)

    if len(table) == 1:
        return np.array(table.convert(column.name, column.cells, read), np.int64)
    times = np.empty(len(table), np.int64)
    for start, cells in column.blocks():
        block = None
        if len(cells) >= _FEWEST_TO_VECTORISE and (block := _read_iso(cells, clock)) is None and column.key != "date":
            block = _read_unix(cells)
        if block is None and order_is_sought:
            order, order_is_sought = next(filter(None, map(order_shown, column.cells)), None), False
            if order:
                table.clues.date_orders[column.key] = order
        times[start : start + len(cells)] = table.convert(column.name, cells, read, start) if block is None else block
    return times


def _as_date(cell: object) -> object:
    """In a field named date, neither 20260301 nor 46082 is likely to be Unix seconds."""
    _refuse_day_number(cell)
    text = label_text(cell) or ""
    return f"{text} 00:00" if _COMPACT_DATE.fullmatch(text) else cell


def _refuse_day_number(cell: object) -> None:
    if _DAY_NUMBER.fullmatch(label_text(cell) or ""):
        raise InvalidInput(
            f"{excerpt(cell)} looks like a spreadsheet's count of days.",
            "Format the column as dates before saving it. If these are seconds, count them from 0 or from 1970, "
            "or list the field in features.exclude.",
        )


def _read_iso(cells: Cells, clock: WallClock) -> Ints | None:
    """All the cells at once if they are ISO times of one shape and one zone, else None."""
    first = cells[0]
    if not isinstance(first, str) or not (shape := _ISO_SHAPE.fullmatch(first.encode().translate(_DIGITS_TO_ZERO))):
        return None
    local = len(first) - len(shape["zone"] or b"")
    try:
        joined = cells.joined("\n") if type(cells) is Scanned else ("\n".join(cells) + "\n").encode()
        line = joined[: joined.index(b"\n") + 1]
        if joined.translate(_DIGITS_TO_ZERO) != line.translate(_DIGITS_TO_ZERO) * len(cells):
            return None
        texts = np.frombuffer(joined, np.uint8).reshape(len(cells), -1)[:, line.index(first.encode()) :]
        if (texts[:, local:] != texts[0, local:]).any() or (times := _wall_times(texts[:, :local])) is None:
            return None
        times = times + (read_time(first, None) - times[0]) if shape["zone"] else clock.to_utc(times)
    except (TypeError, ValueError, InvalidInput):
        return None
    return times if times.min() >= EARLIEST + DAY and times.max() <= LATEST else None


def _wall_times(texts: np.ndarray) -> Ints | None:
    """From a row of characters each, unless one is in no calendar. Numpy's own cast crashes on such bytes."""
    digits = np.ascontiguousarray(texts.T - ord("0"), np.int64)
    year, month, day, hour, minute, second, fraction = (
        _PLACE_VALUES[-length:][: len(part := digits[start : start + length])] @ part for start, length in _ISO_PARTS
    )
    months = ((year - 1970) * 12 + month - 1).view("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    is_real = (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    if not (is_real & (hour < 24) & (minute < 60) & (second < 60)).all():
        return None
    times: Ints = days.view(np.int64) * DAY + hour * HOUR + minute * MINUTE + second * SECOND + fraction
    return times


def _read_unix(cells: Cells) -> Ints | None:
    """All the cells at once if they are Unix seconds or milliseconds, else None."""
    if (clean := PLAIN.read_clean(cells)) is None:
        return None
    numbers = np.frombuffer(clean)
    # Above this range a float drops digits; below it are true and false, which are no times.
    if not (numbers.min() > 1 and numbers.max() < 100 * SECONDS_BELOW):
        return None
    return np.rint(numbers * np.where(numbers < SECONDS_BELOW, SECOND, 1000)).astype(np.int64)
