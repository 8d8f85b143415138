"""Influx line protocol. Each field of a line is a series, named measurement_field."""

import re

from aloof.formats.collecting import Collector, check_items, clipped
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


def read_lines(body: bytes, precision: str, arrived: int) -> tuple[Collector, int | None]:
    """Also returns the number of the first line that cannot be read, if there is one."""
    if precision not in _NANOSECONDS:
        raise InvalidInput("There is no such precision.", "Use ns, us, ms or s.", field="precision")
    check_items(max(body.count(b"\n"), body.count(b"=")))
    text, collector, first_bad = body.decode("utf-8-sig", "surrogateescape"), Collector(), None
    for line in _LINE.finditer(text):
        if line["bad"] or (line["fields"] and _NOT_UTF8.search(line[0])):
            collector.skipped["bad_line"] += 1
            first_bad = first_bad or text.count("\n", 0, line.start()) + 1
        elif line["fields"]:
            collector.all_timed &= bool(line["time"])
            _collect(collector, line, int(line["time"]) * _NANOSECONDS[precision] // 1000 if line["time"] else arrived)
    return collector, first_bad


def _collect(collector: Collector, line: re.Match[str], time: int) -> None:
    measurement = _unescaped(line["measurement"])[: limits.TEXT_LENGTH]
    tags = clipped((_unescaped(name), _unescaped(value)) for name, value in _TAG.findall(line["tags"]))
    for field, value in _FIELD.findall(line["fields"]):
        if value.startswith('"'):
            collector.skipped["text"] += 1
            continue
        counter = field.endswith("_total") or field == "counter"
        pairs = [(NAME, f"{measurement}_{_unescaped(field)}"), *tags]
        collector.add(pairs, counter, time, _TRUTHS[value] if value in _TRUTHS else float(value.rstrip("iu")))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
