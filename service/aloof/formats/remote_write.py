"""Prometheus remote write, 1.0 and 2.0."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from aloof.formats.collecting import MOST_LABELS, Series, WireItems, check_count, gathered, series_of
from aloof.formats.media_types import split_content_type
from aloof.formats.remote_write_schema import Label, Request1, Request2
from aloof.formats.samples import COUNTER_SUFFIXES, NAME, Samples
from aloof.model import limits
from aloof.model.errors import Unreadable, UnsupportedFormat

STALE_BITS = 0x7FF0000000000002
CACHE_BYTES = 64 * 2**20

_VERSIONS = {"prometheus.WriteRequest": 1, "io.prometheus.write.v2.Request": 2}
_REQUESTS = {1: Request1, 2: Request2}
_ITEMS = {version: WireItems(request.DESCRIPTOR) for version, request in _REQUESTS.items()}
_ENOUGH_REFS = 2 * MOST_LABELS + 1
"""To see that a series has too many labels."""
_IS_COUNTER = {1: True, 2: False, 4: False, 6: False, 7: False}
"""By the type in the metadata. The parts of a histogram or summary are told apart by their names."""


class _KnownSeries(dict[tuple[Any, ...], Series | None]):
    """By their labels as sent. The same ones come with every scrape."""

    def __init__(self, pairs_of: Callable[[tuple[Any, ...]], Iterable[tuple[str, str]]]) -> None:
        self._pairs_of, self._size = pairs_of, 0

    def __missing__(self, sent: tuple[Any, ...]) -> Series | None:
        if len(sent) > 2 * MOST_LABELS:
            return None
        pairs = list(self._pairs_of(sent))
        series = series_of(pairs, dict(pairs).get(NAME, "").endswith(COUNTER_SUFFIXES))
        if self._size > CACHE_BYTES:
            self.clear()
            self._size = 0
        self._size += 200 + 150 * len(sent) + 2 * sum(map(len, sent))
        self[sent] = series
        return series


_known_1 = _KnownSeries(lambda sent: ((label.name, label.value) for label in map(Label.FromString, sent)))
_known_2 = _KnownSeries(lambda sent: zip(sent[::2], sent[1::2], strict=True))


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
        request = _decoded(body, version)
        if body and not request.timeseries and _decoded(body, 2 if version == 1 else 1).timeseries:
            raise Unreadable(f"The body is not remote write {version}.0.", "Name its message in the Content-Type.")
        if version == 1:
            return _samples(request.timeseries, lambda sent: _known_1[tuple(sent.labels[:])]), 0
        # One that is too long still is, but costs little however many series use it.
        symbols = [symbol[: limits.TEXT_LENGTH + 1] for symbol in request.symbols[:]]
        exemplars = sum([len(sent.exemplars) for sent in request.timeseries])
        return _samples(request.timeseries, lambda sent: _series_2(sent, symbols)), exemplars
    except DecodeError:
        raise Unreadable("The body is not a remote write message.", "Send protobuf in one snappy block.") from None


def _decoded(body: bytes, version: int) -> Any:
    _ITEMS[version].check(body)
    return _REQUESTS[version].FromString(body)


def _series_2(sent: Any, symbols: list[str]) -> Series | None:
    try:
        series = _known_2[tuple([symbols[at] for at in sent.labels_refs[:_ENOUGH_REFS]])]
    except (IndexError, ValueError):  # No such symbol, or a name without a value.
        return None
    if series and _IS_COUNTER.get(sent.metadata.type, series.counter) != series.counter:
        return Series(series.labels, not series.counter, series.size)
    return series


def _samples(timeseries: Iterable[Any], identify: Callable[[Any], Series | None]) -> Samples:
    rows: list[Series] = []
    times, bits, histograms, unnamed = [], [], 0, 0
    for sent in timeseries:
        histograms += len(sent.histograms)
        if (series := identify(sent)) is None:
            unnamed += len(sent.samples)
            continue
        if len(samples := sent.samples) > 1:
            check_count(len(rows) + len(samples))
        for sample in samples[:]:  # A slice is much quicker than the container's own iteration.
            rows.append(series)
            times.append(sample.timestamp * 1000)
            bits.append(sample.bits)
    column = np.array(bits, np.uint64)
    skipped = +Counter(native_histogram=histograms, bad_labels=unnamed)
    return gathered(rows, times, column.view(np.float64), column == STALE_BITS, skipped)
