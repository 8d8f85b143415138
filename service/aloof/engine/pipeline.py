"""A stream as the engine sees it: a config, the fields that it has met, its entities, and its mutes."""

from collections.abc import Sequence

import numpy as np

from aloof.engine.config import Config
from aloof.engine.entity import Entity, EntityState
from aloof.engine.rows import by_entity
from aloof.model.batch import Batch, Fields, Labels, field_key
from aloof.model.controls import Mute, selects
from aloof.model.incidents import Incident
from aloof.model.roles import Roles
from aloof.model.verdicts import Verdicts


class Pipeline:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.fields: Fields = {}
        self.entities: dict[Labels, Entity] = {}
        self.mutes: list[Mute] = []
        """Sorted by start."""
        self.first_incident = 0
        """Where new entities start counting, so that one that comes back after expiry repeats no incident's id."""

    def ingest(self, batch: Batch) -> list[Verdicts]:
        """Score each point against the window as it stood before that point, then learn it."""
        return self._ingest(batch, live=True)

    def backfill(self, batch: Batch) -> list[Verdicts]:
        """The same for points that are history: they open no incident, and end none."""
        return self._ingest(batch, live=False)

    def _ingest(self, batch: Batch, live: bool) -> list[Verdicts]:
        for key, field in batch.new_fields.items():
            self.fields.setdefault(key, field)
        verdicts: list[Verdicts] = []
        complete = not np.isnan(batch.values).any()
        for labels, rows in by_entity(batch):
            if not (entity := self.entities.get(labels)):
                entity = self.entities[labels] = Entity(labels, self.config, EntityState.new(self.first_incident))
            rows.mutes = self.mutes_of(labels)
            verdicts += entity.ingest(rows, complete, live)
        return verdicts

    def score(self, batch: Batch) -> list[Verdicts]:
        verdicts = []
        for labels, rows in by_entity(batch):
            entity = self.entities.get(labels) or Entity(labels, self.config, EntityState.new())
            rows.mutes = self.mutes_of(labels)
            verdicts.append(entity.score(rows))
        return verdicts

    def open_incidents(self) -> list[Incident]:
        return [incident for entity in self.entities.values() if (incident := entity.tracker.open_incident)]

    def mutes_of(self, labels: Labels) -> Sequence[Mute]:
        return [mute for mute in self.mutes if selects(mute.having, labels)] if self.mutes else ()

    def configure(self, config: Config) -> None:
        roles = Roles(config)

        def is_feature(name: str) -> bool:
            known = self.fields.get(key := field_key(name))
            return roles.of(key, known.role if known else "feature") == "feature"

        self.entities = {labels: entity.reconfigured(config, is_feature) for labels, entity in self.entities.items()}
        self.config = config
