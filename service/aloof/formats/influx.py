"""Influx line protocol. Each field of a line is a series, named measurement_field."""

import re
from itertools import chain

from aloof.formats.collecting import Collector, Series, check_items, clipped, fingerprint, series_of
from aloof.formats.memo import Memo
from aloof.formats.samples import NAME
from aloof.model import limits
from aloof.model.errors import InvalidInput

_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_TRUTHS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), 1.0) | dict.fromkeys(
    ("f", "F", "false", "False", "FALSE"), 0.0
)

# Every repeat is possessive, so that no text is tried twice. A quoted string may hold a raw newline.
_KEY = r"(?:[^\\,= \n]++|\\.)++"
_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
_NUMBER = r"-?\d++i|\d++u|[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_VALUE = "|".join([_STRING, _NUMBER, *sorted(_TRUTHS, key=len, reverse=True)])
_LINE = re.compile(
    r"[ \t\r]*+(?:#.*+|"
    rf"(?P<measurement>(?:[^\\, \n]++|\\.)++)(?P<tags>(?:,{_KEY}={_KEY})*+)"
    rf" ++(?P<fields>{_KEY}=(?:{_VALUE})(?:,{_KEY}=(?:{_VALUE}))*+)(?: ++(?P<time>-?\d{{1,19}}))?[ \t\r]*+"
    r"|)(?:\n|\Z)|(?P<bad>.++)\n?",
    re.ASCII,
)
_TAG = re.compile(rf",({_KEY})=({_KEY})")
_FIELD = re.compile(rf",?({_KEY})=({_VALUE})", re.ASCII)
_ESCAPE = re.compile(r"\\([,= ])")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")

_SHORT = 256
"""A line's start of up to this length is quicker to recognise than its fingerprint is to make."""

_known: Memo[tuple[bytes | str, str], Series] = Memo()
"""By the start of the line, and the field."""


def read_lines(body: bytes, precision: str, arrived: int) -> tuple[Collector, int | None]:
    """Also returns the number of the first line that cannot be read, if there is one."""
    if precision not in _NANOSECONDS:
        raise InvalidInput("There is no such precision.", "Use ns, us, ms or s.", field="precision")
    check_items(max(body.count(b"\n"), body.count(b"=")))
    text, collector, first_bad = body.decode("utf-8-sig", "surrogateescape"), Collector(), None
    is_ascii, unit = text.isascii(), _NANOSECONDS[precision]
    for line in _LINE.finditer(text):
        measurement, tags, fields, time, bad = line.groups()
        if bad or (fields and not is_ascii and _NOT_UTF8.search(line[0])):
            collector.skipped["bad_line"] += 1
            first_bad = first_bad or text.count("\n", 0, line.start()) + 1
        elif fields:
            collector.all_timed &= bool(time)
            _collect(collector, measurement, tags, fields, int(time) * unit // 1000 if time else arrived)
    return collector, first_bad


def _collect(collector: Collector, measurement: str, tags: str, fields: str, time: int) -> None:
    start, shared = text if len(text := measurement + tags) <= _SHORT else fingerprint(text.encode()), None
    is_plain = '"' not in fields and "\\" not in fields
    words = iter(fields.replace("=", ",").split(",")) if is_plain else chain.from_iterable(_FIELD.findall(fields))
    for field in words:
        value = next(words)
        if value[0] == '"':
            collector.skipped["text"] += 1
            continue
        if not (series := _known.get((start, field))):
            name, labels = shared = shared or _shared(measurement, tags)
            counter = field.endswith("_total") or field == "counter"
            series = series_of([(NAME, f"{name}_{_unescaped(field)}"), *labels], counter)
            _known.keep((start, field), series, 4 * (len(start) + len(field)) + len(series.key))
        collector.add(series, time, _TRUTHS[value] if value in _TRUTHS else float(value.rstrip("iu")))


def _shared(measurement: str, tags: str) -> tuple[str, list[tuple[str, str]]]:
    labels = clipped((_unescaped(name), _unescaped(value)) for name, value in _TAG.findall(tags))
    return _unescaped(measurement)[: limits.TEXT_LENGTH], labels


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
