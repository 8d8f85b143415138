"""Inside aloof a time is a whole number of microseconds since 1970, in UTC."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

DURATION_PATTERN = r"^([0-9]{1,9}(\.[0-9]{1,6})?(ms|s|m|h|d|w))+$"
_UNITS = {"ms": SECOND // 1000, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TO_THE_END = datetime.max.replace(tzinfo=UTC) - _EPOCH


@lru_cache(maxsize=64)
def duration(text: str) -> int:
    """The length of a duration that matches DURATION_PATTERN, such as 1h30m."""
    return round(sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(r"([0-9.]+)([a-z]+)", text)))


@lru_cache(maxsize=16)  # An incident and its events repeat a few times.
def rfc3339(time: int) -> str:
    """A time that was worked out, such as the start of a silence, stops at the end of the year 9999."""
    return (_EPOCH + min(timedelta(microseconds=time), _TO_THE_END)).isoformat().replace("+00:00", "Z")
