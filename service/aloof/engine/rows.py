"""A batch, dealt out to its entities."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Batch, Labels
from aloof.model.controls import Mute
from aloof.model.verdicts import Findings


class Rows(Struct, gc=False):
    """One entity's rows, with their values as sent and with rates for counters: one array if there are none."""

    batch: Batch
    rows: Ints
    times: Ints
    sent: Floats
    rated: Floats
    blank: Findings | None = None
    """Room for their findings, which serves if the entity has the batch's features."""
    mutes: Sequence[Mute] = ()

    def only(self, chosen: slice | Ints) -> "Rows":
        sent = self.sent[chosen]
        rated = sent if self.rated is self.sent else self.rated[chosen]
        return Rows(self.batch, self.rows[chosen], self.times[chosen], sent, rated, None, self.mutes)

    def points(self) -> Iterator[tuple[int, dict[str, float], dict[str, float]]]:
        """Each row with the features that it has, as sent and as rated."""
        names = self.batch.features
        for at, row in enumerate(self.rows.tolist()):
            rated = sent = {
                name: value for name, value in zip(names, self.sent[at].tolist(), strict=True) if value == value
            }
            if self.rated is not self.sent:
                rated = {name: rate for name, rate in zip(names, self.rated[at].tolist(), strict=True) if name in sent}
            yield row, sent, rated


def by_entity(batch: Batch) -> Iterator[tuple[Labels, Rows]]:
    """The batch is sorted and given room once: for an entity with one row, that costs more than its scoring."""
    rows = np.argsort(batch.entity_of, kind="stable")
    times, values = batch.times[rows], np.ascontiguousarray(batch.values[rows], np.float64)
    # Entities with features of their own make a wide table with few values in it.
    blank = Findings.blank(*values.shape) if len(batch.entities) > 1 and not np.isnan(values).any() else None
    ends = np.cumsum(np.bincount(batch.entity_of)).tolist()
    for labels, (start, stop) in zip(batch.entities, pairwise([0, *ends]), strict=True):
        span = slice(start, stop)
        sent = values[span]
        yield labels, Rows(batch, rows[span], times[span], sent, sent, blank and blank.part(span))
