"""What the telemetry decoders share: checking a body's size and a series' labels, and gathering samples."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from aloof.formats.kernels.wire import SIZED, VARINT
from aloof.formats.samples import Key, Samples, key_of
from aloof.formats.times import EARLIEST, LATEST
from aloof.model import limits
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.errors import TooLarge

Reason = Literal[
    "not_finite", "text", "native_histogram", "bad_labels", "bad_time", "bad_line", "too_many_series", "unfit"
]
"""Why a sample is not scored."""

MOST_LABELS = 128
LABEL_BYTES = 2 * limits.BODY_BYTES
"""Over all of a request's series. Each protocol can state a label once and use it in any number of them."""

_FIXED_BYTES = {1: 8, 3: 0, 4: 0, 5: 4}
"""By wire type."""
_DEEPEST = 100  # As in protobuf's own decoder.

_Layout = dict[int, tuple[bool, "_Layout"]]
"""By a field's tag: whether it is a list, and its own fields."""


class Series(NamedTuple):
    key: Key
    """Empty if the labels cannot name a series."""
    counter: bool
    labels: int
    """How many were sent."""


def series_of(pairs: Collection[tuple[str, str]], counter: bool = False) -> Series:
    """A label with an empty value is no label."""
    labels = sorted((name, value) for name, value in pairs if value)
    is_fit = 0 < len(labels) <= MOST_LABELS and len(dict(labels)) == len(labels)
    if is_fit and all(0 < len(name) <= limits.NAME_LENGTH and len(text) <= limits.TEXT_LENGTH for name, text in labels):
        return Series(key_of(tuple(labels)), counter, len(pairs))
    return Series(b"", counter, len(pairs))


def fingerprint(shared: bytes) -> bytes:
    """Stands for labels that many samples share, so that each costs little to recognise however long they are."""
    return hashlib.blake2s(shared).digest()


def clipped(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Labels that many series share. Too many or too long, they still are, but cost each series little to refuse."""
    kept = islice(((name, value) for name, value in pairs if value), MOST_LABELS + 1)
    return [(name[: limits.NAME_LENGTH + 1], value[: limits.TEXT_LENGTH + 1]) for name, value in kept]


def check_count(count: int) -> None:
    if count > limits.ROWS:
        raise TooLarge(f"A request has at most {limits.ROWS:,} samples.", "Send smaller batches.")


def check_items(count: int) -> None:
    """For a body that is yet to be decoded."""
    if count > limits.ROWS:
        raise TooLarge(f"A request lists at most {limits.ROWS:,} series, labels and samples.", "Send smaller batches.")


def check_label_size(size: int) -> None:
    if size > LABEL_BYTES:
        raise TooLarge(
            f"Written out for each sample, labels take over {LABEL_BYTES >> 20} MiB.", "Send smaller batches."
        )


def check_label_count(count: int) -> None:
    if count > limits.CELLS:
        raise TooLarge(f"Written out for each sample, there are over {limits.CELLS:,} labels.", "Send smaller batches.")


def as_times(times: list[int]) -> Ints:
    """One that is out of range still is, but fits the array."""
    if times and not EARLIEST <= min(times) <= max(times) <= LATEST:
        times = [min(max(time, EARLIEST - 1), LATEST + 1) for time in times]
    return np.array(times, np.int64)


def gathered(series: list[Series], times: Ints, values: Floats, stale: Bools, skipped: Counter[str]) -> Samples:
    """Leaves out, and counts, what cannot be scored."""
    keys, counter = [each.key for each in series], np.array([each.counter for each in series], np.bool_)
    check_count(len(keys))
    check_label_size(sum(map(len, keys)))
    timely = (times >= EARLIEST) & (times <= LATEST)
    with np.errstate(invalid="ignore"):  # A staleness marker is a signalling NaN.
        usable = timely & (stale | (np.abs(values) <= limits.MAGNITUDE))
        values = np.where(stale, np.nan, values) + 0.0
    if not (usable.all() and all(keys)):
        usable &= (named := np.fromiter(map(bool, keys), np.bool_, len(keys)))
        faults = {"bad_labels": ~named, "bad_time": named & ~timely, "not_finite": named & timely & ~usable}
        skipped += Counter({reason: int(rows.sum()) for reason, rows in faults.items()})
    return Samples(keys, times, values, counter, stale, +skipped).take(usable)


class Collector:
    """Gathers samples one by one."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.all_timed = True
        """If not, the same body may well come again with new readings."""
        self._series: list[Series] = []
        self._times: list[int] = []
        self._values: list[float] = []
        self._stale: list[bool] = []
        self._size = self._labels = 0

    def add(self, series: Series, time: int, value: float, stale: bool = False) -> None:
        self._series.append(series)
        self._times.append(time)
        self._values.append(value)
        self._stale.append(stale)
        self._labels += series.labels
        self._size += len(series.key)
        if self._labels > limits.CELLS or self._size > LABEL_BYTES or len(self._series) > limits.ROWS:
            check_label_count(self._labels)
            check_count(len(self._series))
            check_label_size(self._size)

    def samples(self) -> Samples:
        columns = np.array(self._values, np.float64), np.array(self._stale, np.bool_)
        return gathered(self._series, as_times(self._times), *columns, self.skipped)


class WireItems:
    """Counts what a protobuf body lists before it is decoded: an empty item is 2 bytes, and up to 130 after."""

    def __init__(self, message: Descriptor) -> None:
        self._first_bytes: set[int] = set()
        self._layout = self._layout_of(message, {})

    def check(self, body: bytes) -> None:
        """Raises `TooLarge` or `DecodeError`. A body of the usual size is not looked at."""
        most = limits.ROWS
        if len(body) > 2 * most and len(body) - len(body.translate(None, bytes(self._first_bytes))) > most:
            try:
                check_items(_count(body, self._layout, most))
            except (IndexError, KeyError):
                raise DecodeError("The wire format is corrupt") from None

    def _layout_of(self, message: Descriptor, known: dict[str, _Layout]) -> _Layout:
        if message.full_name not in known:
            known[message.full_name] = layout = {}
            for field in message.fields:
                tag = field.number << 3 | SIZED
                inner = self._layout_of(field.message_type, known) if field.message_type else {}
                is_list = field.default_value == []  # Protobuf 5 has no `is_repeated`, and 7 has no `label`.
                layout[tag] = is_list, inner
                if is_list:
                    self._first_bytes |= {tag & 127, tag & 127 | 128}
        return known[message.full_name]


def _count(body: bytes, layout: _Layout, most: int) -> int:
    """Stops once it is past `most`."""
    at, end, items = 0, len(body), 0
    outer: list[tuple[_Layout, int]] = []
    while items <= most and (at < end or outer):
        if at >= end:
            layout, end = outer.pop()
            continue
        tag, at = _varint(body, at)
        if tag & 7 == SIZED:
            size, at = _varint(body, at)
            is_list, inner = layout.get(tag, (False, {}))
            items += is_list
            if inner and size:
                outer.append((layout, end))
                layout, end = inner, at + size
            else:
                at += size
            if len(outer) > _DEEPEST:
                raise DecodeError("The messages are nested too deeply")
        elif tag & 7 == VARINT:
            _, at = _varint(body, at)
        else:
            at += _FIXED_BYTES[tag & 7]
    return items


def _varint(body: bytes, at: int) -> tuple[int, int]:
    """Also returns where the next thing starts."""
    if (first := body[at]) < 128:
        return first, at + 1
    number = 0
    for place, byte in enumerate(body[at : at + 10]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, at + place + 1
    raise DecodeError("A number has no end")
