"""Samples from a monitoring system, whichever protocol brought them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import msgspec

from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.batch import Labels

NAME = "__name__"
COUNTER_SUFFIXES = ("_total", "_count", "_sum", "_bucket")

Key = bytes
"""Labels, packed. In this form they are quick to hash, compare and store."""

_LABELS = msgspec.msgpack.Decoder(Labels)


def key_of(labels: Labels) -> Key:
    return msgspec.msgpack.encode(labels)


def labels_of(key: Key) -> Labels:
    return _LABELS.decode(key)


@dataclass(frozen=True, slots=True)
class Samples:
    """One row a sample, in order of arrival."""

    series: Sequence[Key]
    """Each row's series, with the metric's name as `__name__`."""
    times: Ints
    """Microseconds since 1970."""
    values: Floats
    """Finite, except in a staleness marker."""
    counter: Bools
    """Whether the value is a running total."""
    stale: Bools
    """Whether the row marks the end of its series, and so has no value."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many samples had nothing to score, and so have no row, by reason."""

    def __len__(self) -> int:
        return len(self.series)

    def take(self, chosen: Bools) -> "Samples":
        """The rows that a mask chooses."""
        if chosen.all():
            return self
        columns = self.times[chosen], self.values[chosen], self.counter[chosen], self.stale[chosen]
        return Samples(list(compress(self.series, chosen.tolist())), *columns, self.skipped)
