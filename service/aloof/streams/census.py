"""A stream's totals, kept up so that a summary does not have to visit every entity."""

from collections.abc import Iterable, Sequence
from operator import add, sub
from typing import NamedTuple

import numpy as np

from aloof.engine.pipeline import Pipeline
from aloof.model.arrays import Ints
from aloof.model.batch import Labels
from aloof.model.roles import Roles
from aloof.streams.effects import groups


class Tally(NamedTuple):
    seen: int = 0
    members: int = 0
    warm_up_seen: int = 0
    warm_up_needed: int = 0
    open_incidents: int = 0
    reachable: int = 0
    """Entities that a point can still belong to. A change of `group_by` leaves the others as they were."""


_WARM_UP_SEEN, _REACHABLE = 2, 5
_PENDING = 16
"""The most entities that wait to be recounted, since the event loop may be the one that reads the totals."""


class Census:
    """Make a new one when the config changes, or entities go."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._roles = pipeline, Roles(pipeline.config)
        self._rows: dict[Labels, int] = {}
        self._tallies = np.zeros((0, len(Tally._fields)), np.int64)
        self._totals = Tally()
        self._pending = dict.fromkeys(pipeline.entities)
        self.left_behind = len(pipeline.entities) - self.totals.reachable

    @property
    def totals(self) -> Tally:
        self._recount()
        return self._totals

    def note(self, touched: Iterable[Labels]) -> None:
        """To be recounted when the totals are next read, which may be many points later."""
        for labels in touched:
            self._pending[labels] = None
        if len(self._pending) > _PENDING:
            self._recount()

    def _recount(self) -> None:
        totals: Sequence[int] = self._totals
        touched, self._pending = self._pending, {}
        for labels in touched:
            if (row := self._rows.setdefault(labels, len(self._rows))) == len(self._tallies):
                self._tallies = np.pad(self._tallies, ((0, row + 1), (0, 0)))
            entity, before = self._pipeline.entities[labels], self._tallies[row].tolist()
            reachable = before[_REACHABLE] or all(groups(self._roles, name) for name, _ in labels)
            warm_up = entity.warm_up if reachable else (0, 0)
            self._tallies[row] = now = entity.seen, entity.members, *warm_up, entity.tracker.is_open, reachable
            totals = list(map(add, totals, map(sub, now, before)))
        self._totals = Tally._make(totals)

    def rows_of(self, entities: Sequence[Labels]) -> Ints:
        """They have to have been noted at some time. Each keeps its row."""
        self._recount()
        return np.fromiter(map(self._rows.__getitem__, entities), np.int64, len(entities))

    def follow(self, rows: Ints, progress: Ints) -> None:
        """See `Crowd.progress`."""
        self._recount()
        now = (before := self._tallies[rows]).copy()
        now[:, : _WARM_UP_SEEN + 1] = progress
        now[:, _WARM_UP_SEEN] *= now[:, _REACHABLE]
        self._totals = Tally(*((now - before).sum(axis=0) + self._totals).tolist())
        self._tallies[rows] = now
