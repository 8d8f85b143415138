"""A whole file as validated batches. Numbers are held as arrays, and only one part at a time as text."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aloof.files.source import Source
from aloof.formats.batches import to_batch
from aloof.formats.table import Ambiguous, Clues, Table
from aloof.formats.times import rfc3339s
from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Batch, Cell, Fields, Labels
from aloof.model.categories import named, numbered
from aloof.model.config import StreamConfig
from aloof.model.errors import AloofError, InvalidInput
from aloof.model.zones import UTC_CLOCK, WallClock, zone_table

Progress = Callable[[float], None]
"""Is told the share of some work that is done."""


def unwatched(_share: float) -> None:
    pass


class Point(NamedTuple):
    """A row as the file had it. Rows count from 0 and lines from 1."""

    row: int
    line: int | None
    time: str | None
    id: Cell
    labels: dict[str, str]
    values: dict[str, float | str]
    fields: dict[str, Cell]


@dataclass
class Recording:
    arrived: int
    """The time of a row that states none."""
    batches: list[Batch] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])
    """The first row of each batch, and then the number of rows."""
    lines: list[Ints] = field(default_factory=list)
    fields: Fields = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    """Every column by its key, in the file's order. One that has no value is not among the fields."""
    notes: list[str] = field(default_factory=list)
    clock: WallClock = UTC_CLOCK
    """By which its times were read."""

    def __len__(self) -> int:
        return self.starts[-1]

    def add(self, table: Table, config: StreamConfig) -> None:
        batch = to_batch(table, self.fields, config, self.arrived)
        self.clock = WallClock(zone_table(config.timezone), self.arrived)
        for key, column in table.columns.items():
            self.names.setdefault(key, column.name)
        if len(batch):
            self.fields |= batch.new_fields
            self.batches.append(batch)
            self.starts.append(len(self) + len(batch))
            if table.lines is not None:
                self.lines.append(np.array(table.lines, np.int64))

    def parts(self) -> Iterator[tuple[int, Batch]]:
        """Each batch with its first row."""
        return zip(self.starts, self.batches, strict=False)

    def point(self, row: int) -> Point:
        part = bisect_right(self.starts, row) - 1
        batch, at = self.batches[part], row - self.starts[part]
        carried = {name: cells[at] for name, cells in batch.carried.items() if cells[at] is not None}
        return Point(
            row,
            int(self.lines[part][at]) if self.lines else None,
            self.stated_times(batch.times[at : at + 1])[0],
            carried.pop("id", None),
            dict(batch.entities[batch.entity_of[at]]),
            named(batch.features, batch.values[at].tolist(), batch.texts),
            carried,
        )

    def stated_times(self, times: Ints) -> list[str | None]:
        """In RFC 3339, and None for a row that states none."""
        pairs = zip(rfc3339s(times), (times == self.arrived).tolist(), strict=True)
        return [None if untimed else text for text, untimed in pairs]

    def locate(self, error: AloofError, row: int) -> AloofError:
        return type(error)(error.cause, error.remedy, row=row, line=self.point(row).line, field=error.field)

    @property
    def is_timed(self) -> bool:
        return any((batch.times != self.arrived).any() for batch in self.batches)

    def times(self) -> Ints:
        return np.concatenate([batch.times for batch in self.batches])

    def features(self) -> list[str]:
        """In the file's order."""
        scored = {name for batch in self.batches for name in batch.features}
        return [known.name for key in self.names if (known := self.fields.get(key)) and known.name in scored]

    def values(self, feature: str) -> Floats:
        values = np.full(len(self), np.nan)
        for start, batch in self.parts():
            if feature in batch.features:
                values[start : start + len(batch)] = batch.values[:, batch.features.index(feature)]
        return numbered(values)

    def entities(self) -> dict[Labels, Ints]:
        """The rows of each, so that an entity's seq is an index into its rows."""
        numbers: dict[Labels, int] = {}
        owners = np.concatenate(
            [
                np.array([numbers.setdefault(labels, len(numbers)) for labels in batch.entities])[batch.entity_of]
                for batch in self.batches
            ]
        )
        rows = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
        return dict(zip(numbers, rows, strict=True))


def read_recording(source: Source, config: StreamConfig, progress: Progress = unwatched) -> Recording:
    """Reads as one request with the whole file would. A late clue to what 1.234 means takes a second pass."""
    clues = Clues()
    while True:
        recording, doubt, first_clues = Recording(time.time_ns() // 1000), None, deepcopy(clues)
        rows = 0
        try:
            for table, share in source.tables(recording.notes):
                table.clues = clues
                try:
                    recording.add(table, config)
                    if not rows:
                        first_clues = deepcopy(clues)
                except Ambiguous as error:
                    doubt = doubt or _moved(error, rows)
                rows += len(table)
                progress(share)
        except AloofError as error:
            raise _moved(error, rows) from None
        if clues == first_clues:
            break
    if doubt:
        raise doubt
    if not len(recording):
        raise InvalidInput("There are no rows.", "Give a file with a header and values, or with JSON objects.")
    if not recording.features():
        raise InvalidInput("There is nothing to score: no column holds a number.", "Check the file's values.")
    return recording


def _moved(error: AloofError, rows: int) -> AloofError:
    """A part counts its rows from its own start."""
    if error.row is not None:
        error.row += rows
    return error
