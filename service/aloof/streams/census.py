"""A stream's totals, kept up so that a summary does not have to visit every entity."""

from collections.abc import Sequence
from typing import NamedTuple

from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Labels
from aloof.model.roles import Roles
from aloof.streams.effects import groups


class Tally(NamedTuple):
    seen: int = 0
    members: int = 0
    open_incidents: int = 0
    reachable: int = 0
    """Entities that a point can still belong to. A change of `group_by` leaves the others as they were."""
    warm_up_seen: int = 0
    warm_up_needed: int = 0


_NOTHING = Tally()


class Census:
    """Make a new one when the config changes, or entities go."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._roles = pipeline, Roles(pipeline.config)
        self._tallies: dict[Labels, tuple[int, ...]] = {}
        self.totals = _NOTHING
        self.recount(list(pipeline.entities))

    def recount(self, touched: Sequence[Labels]) -> list[int]:
        """Returns their numbers of members."""
        before, now = [self._tallies.get(labels, _NOTHING) for labels in touched], []
        for labels, earlier in zip(touched, before, strict=True):
            entity = self._pipeline.entities[labels]
            reachable = earlier[3] or all(groups(self._roles, name) for name, _ in labels)
            warm_up = entity.warm_up if reachable else (0, 0)
            now.append((entity.seen, entity.members, entity.tracker.is_open, reachable, *warm_up))
        self._tallies.update(zip(touched, now, strict=True))
        columns = zip(zip(self.totals, *now, strict=True), zip(_NOTHING, *before, strict=True), strict=True)
        self.totals = Tally(*(sum(added) - sum(taken) for added, taken in columns))
        return [tally[1] for tally in now]
