"""Which entities of a stream with `expire_after` are given up, and when to look."""

from collections.abc import Mapping

from aloof.engine.pipeline import Pipeline
from aloof.engine.runs import NEVER
from aloof.model.batch import Labels
from aloof.model.times import HOUR, MINUTE, duration
from aloof.streams.census import Census
from aloof.streams.journal import Journal

LOOK_EVERY = 5 * MINUTE
"""While the stream is crowded or has an open incident. A series that has ended keeps its place for as long."""


class Expiry:
    def __init__(self, pipeline: Pipeline, journals: Mapping[Labels, Journal]) -> None:
        self._pipeline, self._journals = pipeline, journals
        self._all_heard_since = self._looked = NEVER
        self.looked(max((journal.heard for journal in journals.values()), default=NEVER))

    def hear(self, now: int) -> None:
        self._all_heard_since, self._looked = min(self._all_heard_since, now), min(self._looked, now)

    def looked(self, now: int) -> None:
        self._all_heard_since = min((journal.heard for journal in self._journals.values()), default=NEVER)
        self._looked = now

    def due(self, census: Census) -> int:
        if not (lifetime := self._pipeline.config.expire_after) or self._all_heard_since == NEVER:
            return NEVER
        due = self._all_heard_since + duration(lifetime) * 17 // 16  # A little late, so that many go together.
        is_pressing = (totals := census.totals).open_incidents or self._is_crowded(totals.reachable)
        return min(due, self._looked + LOOK_EVERY) if is_pressing else due

    def _is_crowded(self, entities: int) -> bool:
        config = self._pipeline.config
        return entities * config.shards >= (0.9 if config.shards == 1 else 0.8) * config.max_entities

    def find(self, now: int) -> tuple[list[Labels], list[Labels]]:
        """The entities to delete, and those so long silent that nobody will hear how their outliers turned out."""
        dead: list[Labels] = []
        silent: list[Labels] = []
        if lifetime := duration(self._pipeline.config.expire_after or ""):
            crowded, patience = self._is_crowded(len(self._journals)), max(HOUR, lifetime // 72)
            for labels, journal in self._journals.items():
                if now - journal.heard >= (min(LOOK_EVERY, lifetime) if crowded and journal.ended else lifetime):
                    dead.append(labels)
                elif now - journal.heard >= patience:
                    incident = self._pipeline.entities[labels].tracker.open_incident
                    silent += [labels] if incident and incident.cause == "outliers" else []
        return dead, silent
