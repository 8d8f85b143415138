"""Prometheus remote write, 1.0 and 2.0."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from aloof.formats.collecting import (
    MOST_LABELS,
    Series,
    WireItems,
    check_label_size,
    gathered,
    series_of,
)
from aloof.formats.kernels.wire import FIXED64, VARINT
from aloof.formats.media_types import split_content_type
from aloof.formats.memo import Memo
from aloof.formats.remote_write_schema import Label, Request1, Request2, Series1
from aloof.formats.samples import COUNTER_SUFFIXES, NAME, Samples
from aloof.formats.times import EARLIEST, LATEST
from aloof.formats.wire import Messages
from aloof.model import limits
from aloof.model.errors import Unreadable, UnsupportedFormat

STALE_BITS = 0x7FF0000000000002

_VERSIONS = {"prometheus.WriteRequest": 1, "io.prometheus.write.v2.Request": 2}
_REQUESTS = {1: Request1, 2: Request2}
_ITEMS = {version: WireItems(request.DESCRIPTOR) for version, request in _REQUESTS.items()}
_ENOUGH_REFS = 2 * MOST_LABELS + 1
"""To see that a series has too many labels."""
_IS_COUNTER = {1: True, 2: False, 4: False, 6: False, 7: False}
"""By the type in the metadata. The parts of a histogram or summary are told apart by their names."""

# The numbers of fields. A series has its labels and its samples under the same ones in both versions.
_TIMESERIES, _HISTOGRAMS = {1: 1, 2: 5}, {1: 4, 2: 3}
_LABELS, _SAMPLES, _EXEMPLARS, _METADATA = 1, 2, 4, 5
_BITS, _TIMESTAMP, _TYPE = 1, 2, 1

_known: Memo[bytes | tuple[str, ...], Series] = Memo()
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
        request = _REQUESTS[version].FromString(body)
        if body and not request.timeseries and _decoded(body, 2 if version == 1 else 1).timeseries:
            raise Unreadable(f"The body is not remote write {version}.0.", "Name its message in the Content-Type.")
        sent, _ = Messages.of(request).items(_TIMESERIES[version])
        skipped = Counter(native_histogram=int(sent.count(_HISTOGRAMS[version]).sum()))
        sampled = sent.take(sent.count(_SAMPLES) > 0)
        if version == 1:
            return _samples(sampled, _series_1(sampled), skipped), 0
        return _samples(sampled, _series_2(sampled, request.symbols[:]), skipped), int(sent.count(_EXEMPLARS).sum())
    except DecodeError:
        raise Unreadable("The body is not a remote write message.", "Send protobuf in one snappy block.") from None


def _decoded(body: bytes, version: int) -> Any:
    _ITEMS[version].check(body)
    return _REQUESTS[version].FromString(body)


def _named(pairs: Sequence[tuple[str, str]]) -> Series:
    return series_of(pairs, dict(pairs).get(NAME, "").endswith(COUNTER_SUFFIXES))


def _series_1(sent: Messages) -> list[Series]:
    known = _known.get
    return [known(labels) or _learn_1(labels) for labels in sent.only(_LABELS).contents()]


def _learn_1(sent: bytes) -> Series:
    labels = Series1.FromString(sent).labels
    series = _named([(it.name, it.value) for it in map(Label.FromString, labels if len(labels) < _ENOUGH_REFS else ())])
    return _known.keep(sent, series, len(sent) + len(series.key))


def _series_2(sent: Messages, symbols: list[str]) -> list[Series]:
    # One that is too long still is, but costs little however many series use it.
    symbols, known = [symbol[: limits.TEXT_LENGTH + 1] for symbol in symbols], _known.get
    refs, ends = sent.one(_LABELS).varints()
    starts, view, found, size = np.append(0, ends)[:-1], refs.data, [], 0
    ends, kinds = np.minimum(ends, starts + _ENOUGH_REFS), sent.one(_METADATA).values(_TYPE, VARINT)
    for start, stop, kind in zip(starts.tolist(), ends.tolist(), kinds.tolist(), strict=True):
        try:
            texts = itemgetter(*view[start:stop])(symbols) if stop - start > 1 else ()
            series = known(texts) or _learn_2(texts)
        except (IndexError, ValueError):  # No such symbol, or a name without a value.
            series = series_of(())
        if kind and _IS_COUNTER.get(kind, series.counter) != series.counter:
            series = Series(series.key, not series.counter, series.labels)
        found.append(series)
        check_label_size(size := size + len(series.key))
    return found


def _learn_2(texts: tuple[str, ...]) -> Series:
    series = _named(list(zip(texts[::2], texts[1::2], strict=True)))
    return _known.keep(texts, series, 60 * len(texts) + sum(map(len, texts)) + len(series.key))


def _samples(sent: Messages, series: list[Series], skipped: Counter[str]) -> Samples:
    samples, owners = sent.items(_SAMPLES)
    rows = series if len(owners) == len(series) else list(map(series.__getitem__, owners.tolist()))
    # A time that is out of range still is, but fits the array.
    times = samples.values(_TIMESTAMP, VARINT).clip(EARLIEST // 1000 - 1, LATEST // 1000 + 1) * 1000
    bits = samples.values(_BITS, FIXED64)
    return gathered(rows, times, bits.view(np.float64), bits == STALE_BITS, skipped)
