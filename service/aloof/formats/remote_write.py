"""Prometheus remote write, 1.0 and 2.0."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from aloof.formats.collecting import (
    MOST_LABELS,
    Series,
    WireItems,
    as_times,
    check_count,
    check_label_size,
    gathered,
    series_of,
)
from aloof.formats.media_types import split_content_type
from aloof.formats.memo import Memo
from aloof.formats.remote_write_schema import Label, Request1, Request2, Series1, Unopened1
from aloof.formats.samples import COUNTER_SUFFIXES, NAME, Samples
from aloof.model import limits
from aloof.model.arrays import Ints
from aloof.model.errors import Unreadable, UnsupportedFormat

STALE_BITS = 0x7FF0000000000002

_VERSIONS = {"prometheus.WriteRequest": 1, "io.prometheus.write.v2.Request": 2}
_REQUESTS = {1: Request1, 2: Request2}
_ITEMS = {version: WireItems(request.DESCRIPTOR) for version, request in _REQUESTS.items()}
_ENOUGH_REFS = 2 * MOST_LABELS + 1
"""To see that a series has too many labels."""
_IS_COUNTER = {1: True, 2: False, 4: False, 6: False, 7: False}
"""By the type in the metadata. The parts of a histogram or summary are told apart by their names."""

# How a series ends if it has one sample, from the years 1972 to 2108. A value of 0 is left out.
_WITH_VALUE, _WITHOUT_VALUE, _TIME_TAG = (0x12, 16, 0x09), (0x12, 7), 0x10
_ENDING, _SHORT_ENDING = 18, 9
_MILLISECONDS = 128 ** np.arange(6)
"""For each byte of the time."""

_known: Memo[bytes | tuple[bytes, ...] | tuple[str, ...], Series] = Memo()
"""By their labels as sent."""


def version_of(content_type: str) -> int:
    media_type, parameters = split_content_type(content_type)
    version = _VERSIONS.get(parameters.get("proto", "prometheus.WriteRequest"))
    if media_type != "application/x-protobuf" or version is None:
        raise UnsupportedFormat(
            f"The Content-Type {content_type[:100]!r} is not remote write.",
            f"Use application/x-protobuf, with a proto of {' or '.join(_VERSIONS)}.",
        )
    return version


def read_remote_write(body: bytes, version: int) -> tuple[Samples, int]:
    """Returns the samples, and for 2.0 the number of exemplars."""
    try:
        _ITEMS[version].check(body)
        if version == 1 and (scrape := _scrape(body)) is not None:
            return scrape, 0
        request = _REQUESTS[version].FromString(body)
        if body and not request.timeseries and _decoded(body, 2 if version == 1 else 1).timeseries:
            raise Unreadable(f"The body is not remote write {version}.0.", "Name its message in the Content-Type.")
        if version == 1:
            return _samples(request.timeseries, _series_1), 0
        # One that is too long still is, but costs little however many series use it.
        symbols = [symbol[: limits.TEXT_LENGTH + 1] for symbol in request.symbols[:]]
        exemplars = sum([len(sent.exemplars) for sent in request.timeseries])
        return _samples(request.timeseries, lambda sent: _series_2(sent, symbols)), exemplars
    except DecodeError:
        raise Unreadable("The body is not a remote write message.", "Send protobuf in one snappy block.") from None


def _decoded(body: bytes, version: int) -> Any:
    _ITEMS[version].check(body)
    return _REQUESTS[version].FromString(body)


def _named(pairs: Sequence[tuple[str, str]]) -> Series:
    return series_of(pairs, dict(pairs).get(NAME, "").endswith(COUNTER_SUFFIXES))


def _named_1(labels: Sequence[bytes]) -> Series:
    return _named([(it.name, it.value) for it in map(Label.FromString, labels if len(labels) < _ENOUGH_REFS else ())])


def _learn(sent: tuple[bytes, ...] | tuple[str, ...], series: Series) -> Series:
    return _known.keep(sent, series, 60 * len(sent) + sum(map(len, sent)) + len(series.key))


def _series_1(sent: Any) -> Series:
    return _known.get(labels := tuple(sent.labels[:])) or _learn(labels, _named_1(labels))


def _series_2(sent: Any, symbols: list[str]) -> Series:
    try:
        texts = tuple([symbols[at] for at in sent.labels_refs[:_ENOUGH_REFS]])
        series = _known.get(texts) or _learn(texts, _named(list(zip(texts[::2], texts[1::2], strict=True))))
    except (IndexError, ValueError):  # No such symbol, or a name without a value.
        return series_of(())
    if _IS_COUNTER.get(sent.metadata.type, series.counter) != series.counter:
        return Series(series.key, not series.counter, series.labels)
    return series


def _samples(timeseries: Iterable[Any], identify: Callable[[Any], Series]) -> Samples:
    rows: list[Series] = []
    times, bits, histograms, unnamed, size = [], [], 0, 0, 0
    for sent in timeseries:
        histograms += len(sent.histograms)
        if not (count := len(samples := sent.samples)):
            continue
        if not (series := identify(sent)).key:
            unnamed += count
            continue
        if count > 1:
            check_count(len(rows) + count)
        check_label_size(size := size + count * len(series.key))
        for sample in samples[:]:  # A slice is much quicker than the container's own iteration.
            rows.append(series)
            times.append(sample.timestamp * 1000)
            bits.append(sample.bits)
    skipped = Counter(native_histogram=histograms, bad_labels=unnamed)
    return _gathered(rows, as_times(times), np.array(bits, np.uint64), skipped)


def _gathered(rows: list[Series], times: Ints, bits: NDArray[np.uint64], skipped: Counter[str]) -> Samples:
    return gathered(rows, times, bits.view(np.float64), bits == STALE_BITS, skipped)


def _scrape(body: bytes) -> Samples | None:
    """Reads the usual 1.0 request, in which each series is its labels and then one sample. None for any other."""
    sent = Unopened1.FromString(body).timeseries[:]
    lengths = np.fromiter(map(len, sent), np.int64, len(sent))
    if not sent or lengths.min() < _ENDING:
        return None
    joined = b"".join(sent)
    spans = np.ndarray((len(joined) - _ENDING + 1, _ENDING), np.uint8, joined, strides=(1, 1))
    endings = spans[lengths.cumsum() - _ENDING]
    has_value, time = (endings[:, :3] == _WITH_VALUE).all(axis=1), endings[:, 12:]
    is_sample = (has_value | (endings[:, 9:11] == _WITHOUT_VALUE).all(axis=1)) & (endings[:, 11] == _TIME_TAG)
    if not is_sample.all() or time[:, :-1].min() < 128 or time[:, -1].max() >= 128:
        return None
    rows, known = [], _known.get
    for whole, cut in zip(sent, np.where(has_value, -_ENDING, -_SHORT_ENDING).tolist(), strict=True):
        if not (series := known(start := whole[:cut]) or _only_labels(start)):
            return None
        rows.append(series)
    bits = endings[:, 3:11].copy().view(np.uint64)[:, 0] * has_value
    return _gathered(rows, (time & 127) @ _MILLISECONDS * 1000, bits, Counter())


def _only_labels(start: bytes) -> Series | None:
    """If these bytes are a whole message, what follows them is a field of its own."""
    try:
        sent = Series1.FromString(start)
    except DecodeError:
        return None
    if sent.samples or sent.histograms or not (series := _named_1(sent.labels)).key:
        return None
    return _known.keep(start, series, len(start) + len(series.key))
