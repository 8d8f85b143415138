"""A batch, dealt out to its entities."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Batch
from aloof.model.controls import Mute
from aloof.model.verdicts import Findings

_UNDIVIDED: Ints = np.empty(0, np.int64)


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


class Deal:
    """The batch is sorted and given room once: for an entity with one row, that costs more than its scoring."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        if len(batch.entities) == 1:
            self.rows, self.ends = np.arange(len(batch.times)), _UNDIVIDED
            self.times, self.values = batch.times.copy(), batch.values.astype(float, "C")
        else:
            self.rows, self.ends = np.argsort(batch.entity_of, kind="stable"), np.cumsum(np.bincount(batch.entity_of))
            self.times = batch.times.take(self.rows)
            self.values = batch.values.take(self.rows, axis=0).astype(float, "C", copy=False)
        self.complete = b"\1" not in np.isnan(self.values).tobytes()  # On few values, far quicker than `any`.
        # Entities with features of their own make a wide table with few values in it.
        self.blank = Findings.blank(*self.values.shape) if len(batch.entities) > 1 and self.complete else None

    def span(self, entity: int) -> slice:
        return slice(self.ends.item(entity - 1) if entity else 0, self.ends.item(entity))

    def to(self, entity: int) -> Rows:
        if self.ends is _UNDIVIDED:
            return Rows(self.batch, self.rows, self.times, self.values, self.values)
        sent = self.values[span := self.span(entity)]
        return Rows(self.batch, self.rows[span], self.times[span], sent, sent, self.blank and self.blank.part(span))
