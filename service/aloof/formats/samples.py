"""Samples from a monitoring system, whichever protocol brought them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.batch import Labels

NAME = "__name__"
COUNTER_SUFFIXES = ("_total", "_count", "_sum", "_bucket")


@dataclass(frozen=True, slots=True)
class Samples:
    """One row a sample, in order of arrival."""

    labels: Sequence[Labels]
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
        return len(self.labels)

    def take(self, chosen: Bools) -> "Samples":
        """The rows that a mask chooses."""
        if chosen.all():
            return self
        labels = [self.labels[row] for row in np.flatnonzero(chosen).tolist()]
        columns = self.times[chosen], self.values[chosen], self.counter[chosen], self.stale[chosen]
        return Samples(labels, *columns, self.skipped)
