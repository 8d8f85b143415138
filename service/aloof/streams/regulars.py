"""Takes the samples of quiet series without a visit to their Python objects, which costs more than their scoring."""

from collections.abc import Iterable
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from aloof.engine.counters import Counters
from aloof.engine.crowd import DONE, SEEN, Scrape
from aloof.engine.entity import Entity
from aloof.engine.jit import COMPILING
from aloof.formats.samples import Key
from aloof.model.arrays import Bools, Ints
from aloof.model.batch import Labels
from aloof.model.history import Run, laid_out, point_bytes
from aloof.model.verdicts import Findings
from aloof.streams.census import Census
from aloof.streams.entries import SamplesEntry
from aloof.streams.intake_entries import COUNTER, GAUGE, only_rows
from aloof.streams.journal import Journal
from aloof.streams.shelf import Shelf

TRAY = 16
"""The points of a series that wait to go into its journal together."""
FEWEST = 4
"""Samples in an entry. Fewer are quicker to score one by one."""
_NOBODY = -1
"""The last seat, which stays empty."""
_SEAT = np.dtype([("address", np.int64), ("heard", np.int64), ("held", np.int64), ("tray", np.float64, (TRAY, 9))])
_ONLY_COLUMN = np.zeros(1, np.int64)


class _Regular(NamedTuple):
    entity: Entity
    """Which keeps the address valid."""
    journal: Journal
    form: Run


def suits_regulars(entry: SamplesEntry) -> bool:
    return COMPILING and len(entry.times) >= FEWEST and not entry.backfill


class Regulars:
    """A series gets a seat once it has been scored the usual way, and leaves it before anything else is done to it.

    Who has a seat changes no outcome. Seats are the rows of the census, so a new census needs new regulars.
    """

    def __init__(self, shelf: Shelf, census: Census) -> None:
        self._shelf, self._pipeline, self._census = shelf, shelf.pipeline, census
        self._by_key: dict[Key, int] = {}
        self._by_labels: dict[Labels, int] = {}
        self._seated: dict[int, _Regular] = {}
        self._seats = np.zeros(1, _SEAT)
        self._is_holding = False

    def take(self, entry: SamplesEntry) -> SamplesEntry:
        """Score, learn and record the samples that bring no news. Returns the others."""
        if not (self._seated and suits_regulars(entry)):
            return entry
        seats, count = self._seats_of(entry), len(entry.times)
        if not np.count_nonzero(addresses := self._seats["address"][seats]):
            return entry
        sent, ends = entry.values.reshape(count, 1), np.arange(1, count + 1)
        scrape, findings = (
            Scrape.of(sent, entry.times, entry.arrived, _ONLY_COLUMN, ends, addresses),
            Findings.blank(count, 1),
        )
        reached = self._pipeline.take_quiet(scrape, findings, lambda at: self._seated[seats.item(at)].entity)
        by_feature = [sent, findings.expected, findings.low, findings.high, scrape.points.values]
        points = laid_out(entry.times, entry.arrived, findings.score, findings.severity, findings.flags, by_feature)
        done: Bools = reached[:, DONE] > 0
        if np.count_nonzero(done) < count:
            seats, points, reached = seats[done], points[done], reached[done]
        self._census.follow(seats, reached[:, SEEN:])
        held = self._seats["held"][seats]
        self._seats["tray"][seats, held], self._seats["heard"][seats] = points, entry.arrived
        self._seats["held"][seats], self._is_holding = held + 1, True
        self._empty_trays(seats[held == TRAY - 1])
        return only_rows(entry, ~done)

    def _seats_of(self, entry: SamplesEntry) -> Ints:
        """By row. A series with a marker, or with several samples, is scored the usual way."""
        seats = np.fromiter(map(self._by_key.get, entry.series, repeat(_NOBODY)), np.int64, len(entry.series))
        if len(seats) < len(entry.times):
            seats = np.where(np.bincount(entry.series_of) > 1, _NOBODY, seats)[entry.series_of]
        seats[entry.stale] = _NOBODY
        return seats

    def seat(self, entry: SamplesEntry, series: list[Labels]) -> None:
        """These have just been scored the usual way, and so count as changed until the next checkpoint."""
        pipeline, changed = self._pipeline, self._shelf.changed
        singles = compress(zip(entry.series, series, strict=True), (np.bincount(entry.series_of) == 1).tolist())
        if not (alive := {labels: key for key, labels in singles if labels in changed}):
            return
        entities, counters = pipeline.awake(list(alive)), Counters(pipeline.config, {})
        if len(self._seats) <= (needed := len(pipeline.entities)):
            self._seats = np.append(self._seats, np.zeros(needed + needed // 8 + 1 - len(self._seats), _SEAT))
        seats = self._census.rows_of(list(alive)).tolist()
        for features in (GAUGE, COUNTER):
            form = Run(features, 0, bytearray(), {}, counters.among(features), bytearray())
            for entity, seat, address in zip(entities, seats, pipeline.addresses(entities, features), strict=True):
                if address and not (journal := changed[entity.labels]).ended:
                    self._by_key[alive[entity.labels]] = self._by_labels[entity.labels] = seat
                    self._shelf.by_key[alive[entity.labels]] = entity.labels
                    self._seated[seat], self._seats["address"][seat] = _Regular(entity, journal, form), address

    def dismiss(self, series: Iterable[Labels] | None = None) -> None:
        """These, or all."""
        if not self._seated:
            return
        chosen = self._seated if series is None else self._seated.keys() & map(self._by_labels.get, series)
        if seats := list(chosen):
            self._empty_trays(np.array(seats))
            self._seats["address"][seats] = 0
            for seat in seats:
                del self._seated[seat]

    def hand_in(self) -> None:
        """Bring every journal up to date."""
        if self._is_holding:
            self._empty_trays(self._seats["held"].nonzero()[0])
            self._is_holding = False

    def _empty_trays(self, seats: Ints) -> None:
        if not len(seats):
            return
        held, heard, trays = self._seats["held"], self._seats["heard"], self._seats["tray"]
        is_kept = self._pipeline.config.history.size > 0
        for seat, points, arrived in zip(seats.tolist(), held[seats].tolist(), heard[seats].tolist(), strict=True):
            entity, journal, form = self._seated[seat]
            if points:
                journal.hear(arrived)
            if points and is_kept:
                journal.append(form, entity.seen - points, trays[seat, :points, : point_bytes(form) // 8].tobytes())
        held[seats] = 0
