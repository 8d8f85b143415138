"""The spellings of one time."""

import re
from datetime import UTC, date, datetime, timedelta

from aloof.formats.cells import excerpt, flat
from aloof.formats.table import Ambiguous, DateOrder
from aloof.model.arrays import Ints
from aloof.model.errors import InvalidInput
from aloof.model.times import DAY, HOUR, MINUTE, SECOND
from aloof.model.zones import UTC_CLOCK, WallClock

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
EARLIEST = (datetime.min - _EPOCH) // _MICROSECOND
LATEST = (datetime.max - _EPOCH) // _MICROSECOND
SECONDS_BELOW = 10**11
"""As seconds this is the year 5138, and as milliseconds 1973."""

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d|\d$)(?::?(?P<zone_minute>[0-5]\d))?)?(?P<utc_last> utc)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAMED_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_SPELLINGS = [
    re.compile(rf"{_WEEKDAY}{day}(?:(?:t|,? | at ){_CLOCK})?", re.ASCII)
    for day in (
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)(?P=mark) ?{_YEAR}",
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3})(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}[-/ ]?{_NAMED_MONTH},?[-/ ]?{_YEAR}",
        rf"{_NAMED_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    )
]
_CLOCK_ALONE = re.compile(_CLOCK, re.ASCII)
_COMPACT = re.compile(r"((?:19|20)\d{6})t?(\d\d)(\d\d)(\d\d)(z?)", re.ASCII)
_UNIX = re.compile(r"[+-]?\d+(?P<inexact>(?:[.,]\d*)?(?:e[+-]?\d+)?)", re.ASCII)
_LONGEST = 64
_REMEDY = "Write it like 2026-03-01T12:00:00Z, or as Unix seconds."


def parse_time(text: str) -> int:
    """One time by itself, in microseconds since 1970."""
    try:
        return read_time(text, None)
    except Ambiguous as error:
        raise InvalidInput(error.cause, _REMEDY) from None


def read_time(cell: object, order: DateOrder | None, clock: WallClock = UTC_CLOCK) -> int:
    value = flat(cell)
    try:
        if value is None or isinstance(value, bool):
            raise ValueError(value)
        time = _from_text(value, order, clock) if isinstance(value, str) else _from_number(value, clock)
    except (ValueError, OverflowError):
        if is_clock(value):
            raise InvalidInput(f"{excerpt(value)} has no date.", f"Add a field named date. Or: {_REMEDY}") from None
        under_order = f" in the order {order}" if order and order_shown(value) else ""
        raise InvalidInput(f"{excerpt(value)} is not a time{under_order}.", _REMEDY) from None
    if not EARLIEST <= time <= LATEST:
        raise InvalidInput(f"{excerpt(value)} is outside the years 1 to 9999.", _REMEDY)
    return time


def is_clock(cell: object) -> bool:
    """Whether this is a time of day with no date."""
    return isinstance(cell, str) and _CLOCK_ALONE.fullmatch(_tidy(cell)) is not None


def spells_time(text: str) -> bool:
    return is_clock(text) or _match(_tidy(text)) is not None


def order_shown(cell: object) -> DateOrder | None:
    """The order of day and month, if this date can have only one."""
    if isinstance(cell, str) and (found := _SPELLINGS[0].fullmatch(_tidy(cell))):
        first_is_day, next_is_day = int(found["first"]) > 12, int(found["next"]) > 12
        if first_is_day != next_is_day:
            return "dmy" if first_is_day else "mdy"
    return None


def _tidy(text: str) -> str:
    return " ".join(text.lower().split())


def _match(text: str) -> re.Match[str] | None:
    for spelling in _SPELLINGS:
        if found := spelling.fullmatch(text):
            return found
    return None


def _from_number(number: float, clock: WallClock) -> int:
    size = abs(number)
    if size < SECONDS_BELOW:
        return round(number * SECOND)
    if 19 * 10**12 <= number < 21 * 10**12 and number == int(number):  # 20260301120000, not ms in the year 2612.
        return _from_text(str(int(number)), None, clock)
    if size < SECONDS_BELOW * 10**3:
        return round(number * 1000)
    return round(number) if size < SECONDS_BELOW * 10**6 else int(number) // 1000


def _from_text(text: str, order: DateOrder | None, clock: WallClock) -> int:
    if len(text) > _LONGEST:
        raise ValueError(text)
    if text[4:5] == text[7:8] == "-" and text[13:14] == ":" and text[10] in "T ":
        try:
            moment = datetime.fromisoformat(text)
            if moment.tzinfo:
                return (moment - _UTC_EPOCH) // _MICROSECOND
            return int(clock.to_utc((moment - _EPOCH) // _MICROSECOND))
        except ValueError:
            pass  # A leap second or a 12-hour clock, perhaps.
    text = _tidy(text)
    if compact := _COMPACT.fullmatch(text):
        text = compact.expand(r"\1t\2:\3:\4\5")
    elif unix := _UNIX.fullmatch(text):
        return _from_number(float(text.replace(",", ".")) if unix["inexact"] else int(text), clock)
    if (found := _match(text)) is None:
        raise ValueError(text)
    time = (_date(found, order) - _EPOCH.date()).days * DAY + (_since_midnight(found) if found["hour"] else 0)
    return time if found["utc"] or found["sign"] or found["utc_last"] else int(clock.to_utc(time))


def _date(found: re.Match[str], order: DateOrder | None) -> date:
    year = int(found["year"])
    if len(found["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # As POSIX has it.
    if found.re is not _SPELLINGS[0]:
        return date(year, _MONTHS.get(found["month"]) or int(found["month"]), int(found["day"]))
    first, following = int(found["first"]), int(found["next"])
    if order is None and first != following and 0 < first <= 12 and 0 < following <= 12 and found["mark"] != ".":
        raise Ambiguous(
            f"In {excerpt(found.string)} either the day or the month may come first.",
            "Set the option date_order=dmy or date_order=mdy.",
        )
    month_first = order == "mdy" if order else following > 12
    return date(year, first, following) if month_first else date(year, following, first)


def _since_midnight(found: re.Match[str]) -> int:
    """Less any offset that it states, so it can be negative or more than a day."""
    hour, minute, second = int(found["hour"]), int(found["minute"] or 0), int(found["second"] or 0)
    zone_hour, zone_minute = int(found["zone_hour"] or 0), int(found["zone_minute"] or 0)
    ends_day = (hour, minute, second) == (24, 0, 0) and not found["half"]
    if (hour > (12 if found["half"] else 23) and not ends_day) or minute > 59 or second > 60 or zone_hour > 23:
        raise ValueError(found.string)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    offset = (zone_hour * HOUR + zone_minute * MINUTE) * (-1 if found["sign"] == "-" else 1)
    fraction = int((found["fraction"] or "")[:6].ljust(6, "0"))
    return hour * HOUR + minute * MINUTE + second * SECOND + fraction - offset


def rfc3339s(times: Ints) -> list[str]:
    """As `rfc3339` writes them, for the times of many points."""
    return [text.removesuffix(".000000") + "Z" for text in times.view("datetime64[us]").astype(str).tolist()]
