"""What the telemetry decoders share: checking a series' labels, and gathering its samples."""

import sys
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from aloof.formats.samples import Samples
from aloof.formats.times import EARLIEST, LATEST
from aloof.model import limits
from aloof.model.arrays import Bools, Floats
from aloof.model.batch import Labels
from aloof.model.errors import TooLarge

Reason = Literal["not_finite", "text", "native_histogram", "bad_labels", "bad_time", "bad_line", "too_many_series"]
"""Why a sample is not scored."""

MOST_LABELS = 128
LABEL_BYTES = 2 * limits.BODY_BYTES
"""Over all of a request's series. Each protocol can state a label once and use it in any number of them."""


class Series(NamedTuple):
    labels: Labels
    counter: bool
    size: int
    """Roughly, of its labels when they are stored."""


def series_of(pairs: Iterable[tuple[str, str]], counter: bool) -> Series | None:
    """None if the labels cannot name a series. A label with an empty value is no label."""
    labels = sorted((sys.intern(name), value) for name, value in pairs if value)
    if not 0 < len(labels) <= MOST_LABELS or len(dict(labels)) < len(labels):
        return None
    if not all(0 < len(name) <= limits.NAME_LENGTH and len(value) <= limits.TEXT_LENGTH for name, value in labels):
        return None
    return Series(tuple(labels), counter, sum(len(name) + len(value) + 4 for name, value in labels))


def clipped(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Labels that many series share. Too many or too long, they still are, but cost each series little to refuse."""
    kept = islice(((name, value) for name, value in pairs if value), MOST_LABELS + 1)
    return [(name[: limits.NAME_LENGTH + 1], value[: limits.TEXT_LENGTH + 1]) for name, value in kept]


def check_count(count: int) -> None:
    if count > limits.ROWS:
        raise TooLarge(f"A request has at most {limits.ROWS:,} samples.", "Send smaller batches.")


def check_label_size(size: int) -> None:
    if size > LABEL_BYTES:
        raise TooLarge(
            f"Written out for each sample, labels take over {LABEL_BYTES >> 20} MiB.", "Send smaller batches."
        )


def gathered(series: list[Series], times: list[int], values: Floats, stale: Bools, skipped: Counter[str]) -> Samples:
    """Leaves out, and counts, what cannot be scored."""
    check_count(len(series))
    check_label_size(sum([each.size for each in series]))
    timely = np.ones(len(times), np.bool_)
    if times and not EARLIEST <= min(times) <= max(times) <= LATEST:
        timely = np.array([EARLIEST <= time <= LATEST for time in times])
        times = [min(max(time, EARLIEST), LATEST) for time in times]
    with np.errstate(invalid="ignore"):  # A staleness marker is a signalling NaN.
        usable = stale | (np.abs(values) <= limits.MAGNITUDE)
        values = np.where(stale, np.nan, values) + 0.0
    skipped += Counter(bad_time=int(np.sum(~timely)), not_finite=int(np.sum(timely & ~usable)))
    labels, counter = [each.labels for each in series], np.array([each.counter for each in series], np.bool_)
    return Samples(labels, np.array(times, np.int64), values, counter, stale, skipped).take(timely & usable)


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
        self._size = 0

    def add(self, series: Series | None, time: int, value: float, stale: bool = False) -> None:
        if series is None:
            self.skipped["bad_labels"] += 1
            check_count(self.skipped["bad_labels"])
            return
        self._series.append(series)
        self._times.append(time)
        self._values.append(value)
        self._stale.append(stale)
        self._size += series.size
        check_count(len(self._series))
        check_label_size(self._size)

    def samples(self) -> Samples:
        columns = np.array(self._values, np.float64), np.array(self._stale, np.bool_)
        return gathered(self._series, self._times, *columns, self.skipped)
