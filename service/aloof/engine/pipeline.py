"""A stream as the engine sees it: a config, the fields that it has met, its entities, and its mutes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import cast

import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.counters import Counters
from aloof.engine.crowd import CRAMPED, DONE, SEEN, Scrape, Steady, score_scrape
from aloof.engine.entity import Entity
from aloof.engine.entity_state import EntityState, Resting
from aloof.engine.jit import COMPILING
from aloof.engine.rows import Deal, Rows
from aloof.engine.rules import NO_BLAME
from aloof.engine.series.scorer import WARM_UP
from aloof.engine.window import Earlier, most_slots
from aloof.model.arrays import Bools, Ints
from aloof.model.batch import Batch, Fields, Labels, field_key
from aloof.model.controls import Mute, selects
from aloof.model.incidents import Incident
from aloof.model.roles import Roles
from aloof.model.verdicts import Crowd, Findings, Verdicts

CROWD = 4
"""A batch is swept if it has this many entities, with no more than this many points each on average."""

Recall = Callable[[Sequence[Labels]], Iterable[tuple[EntityState, Earlier]]]
_AWAKE: frozenset[type] = frozenset({Entity})


class Pipeline:
    def __init__(self, config: Config, recall: Recall = lambda _: ()) -> None:
        """`recall` gives the states of resting entities."""
        self.config, self._recall = config, recall
        self.fields: Fields = {}
        self.entities: dict[Labels, Entity | Resting] = {}
        self.mutes: list[Mute] = []
        """Sorted by start."""
        self.first_incident = 0
        """Where new entities start counting, so that one that comes back after expiry repeats no incident's id."""
        self._scratch = np.empty(0)
        self._pinned: Steady | None = None  # Any one, which tells the kernel the type of all.

    def resting(self, chosen: Iterable[Labels]) -> list[Labels]:
        return [labels for labels in chosen if isinstance(self.entities.get(labels), Resting)]

    def awake(self, chosen: Sequence[Labels]) -> list[Entity]:
        """These entities. One that is resting is recalled, and one that is new is started."""
        found = list(map(self.entities.get, chosen))
        if _AWAKE.issuperset(map(type, found)):
            return cast("list[Entity]", found)
        resting = self.resting(chosen)
        for labels, (state, earlier) in zip(resting, self._recall(resting), strict=True):
            tracker = self.entities[labels].tracker  # It may have moved on.
            self.entities[labels] = Entity(labels, self.config, replace(state, tracker=tracker.state), earlier)
        for labels in (labels for labels in chosen if labels not in self.entities):
            self.entities[labels] = Entity(labels, self.config, EntityState.new(self.first_incident))
        return self.awake(chosen)

    def ingest(self, batch: Batch, live: bool = True) -> list[Verdicts]:
        """Score each point against the window as it stood before that point, then learn it.

        Points that are not `live` are history: they open no incident, and end none.
        """
        deal, entities = self._meet(batch)
        parts: list[Verdicts] = []
        for at, entity in enumerate(entities):
            parts += self._ingest(deal.to(at), deal, entity, live)
        return parts

    def sweep(self, batch: Batch) -> tuple[Crowd | None, list[Verdicts]]:
        """What `ingest` does, but much quicker for many entities with few points each."""
        if len(batch.entities) < CROWD:
            return None, self.ingest(batch)
        is_cut = 0 < self.config.history.size < np.bincount(batch.entity_of).max(initial=0)  # Crowds keep every row.
        is_crowd = len(batch) / CROWD <= len(batch.entities) and not is_cut
        if not (is_crowd and COMPILING) or batch.carried or batch.explain or batch.past is not None:
            return None, self.ingest(batch)
        deal, entities = self._meet(batch)
        if not deal.blank or not any(addresses := self.addresses(entities, batch.features)):
            return None, [part for at, it in enumerate(entities) for part in self._ingest(deal.to(at), deal, it)]
        counters = Counters(self.config, {}).among(batch.features)
        columns = np.array(list(map(batch.features.index, counters)), np.int64)
        scrape = Scrape.of(deal.values, deal.times, batch.arrived, columns, deal.ends, np.array(addresses))
        reached = self.take_quiet(scrape, deal.blank, entities.__getitem__)
        done, lengths, (rates, _, seqs) = reached[:, DONE], np.bincount(batch.entity_of), scrape.points[:3]
        parts: list[Verdicts] = []
        for at in (done < lengths).nonzero()[0].tolist():
            rest = deal.to(at).only(slice(done.item(at), None)) if addresses[at] else deal.to(at)
            parts += self._ingest(rest, deal, entities[at])
        if not done.any():
            return None, parts
        rows: slice | Bools = slice(None)
        names, ends = batch.entities, deal.ends
        if parts:
            rows, ends = np.arange(len(batch)) < (ends - lengths + done).repeat(lengths), done[done > 0].cumsum()
            names, reached = list(compress(names, done.tolist())), reached[done > 0]
        scored = deal.rows[rows], seqs[rows], batch.features, deal.values[rows], deal.blank.part(rows)
        verdicts = Verdicts((), *scored, WARM_UP, {}, counters, rates[rows], NO_BLAME)
        return Crowd(names, ends, verdicts, reached[:, SEEN:]), parts

    def addresses(self, entities: list[Entity], features: tuple[str, ...]) -> list[int]:
        """For a `Scrape` with these features. Each stays safe to use for as long as its entity lives."""
        found = [entity.address or self._pin(entity) if entity.features == features else 0 for entity in entities]
        for at, entity in enumerate(entities if self.mutes else ()):
            found[at] = 0 if self.mutes_of(entity.labels) else found[at]
        return found

    def _pin(self, entity: Entity) -> int:
        if len(self._scratch) != (slots := most_slots(self.config.window.size)):
            self._scratch = np.empty(slots)
        self._pinned = entity.pin(self._scratch) or self._pinned
        return entity.address

    def take_quiet(self, scrape: Scrape, findings: Findings, entity_at: Callable[[int], Entity]) -> Ints:
        """See `score_scrape`. In a fleet, a few windows have to slide at every scrape. Those get a second turn."""
        assert self._pinned
        reached = np.zeros((len(scrape.ends), 5), np.int64)
        score_scrape(scrape, self._pinned, findings, reached)
        if cramped := reached[:, CRAMPED].nonzero()[0].tolist():
            for entity in map(entity_at, cramped):
                entity.make_room()
                self._pin(entity)
            second_turn = scrape._replace(addresses=scrape.addresses * reached[:, CRAMPED])
            score_scrape(second_turn, self._pinned, findings, reached)
        return reached

    def _meet(self, batch: Batch) -> tuple[Deal, list[Entity]]:
        for key, field in batch.new_fields.items():
            self.fields.setdefault(key, field)
        return Deal(batch), self.awake(batch.entities)

    def _ingest(self, rows: Rows, deal: Deal, entity: Entity, live: bool = True) -> Iterator[Verdicts]:
        rows.mutes = self.mutes_of(entity.labels)
        return entity.ingest(rows, deal.complete, live)

    def score(self, batch: Batch) -> list[Verdicts]:
        known = [labels for labels in batch.entities if labels in self.entities]
        deal, entities, verdicts = Deal(batch), dict(zip(known, self.awake(known), strict=True)), []
        for at, labels in enumerate(batch.entities):
            entity = entities.get(labels) or Entity(labels, self.config, EntityState.new())
            verdicts.append(entity.score(replace(deal.to(at), mutes=self.mutes_of(labels))))
        return verdicts

    def open_incidents(self) -> list[Incident]:
        return [incident for entity in self.entities.values() if (incident := entity.tracker.open_incident)]

    def incidents_of(self, parts: Sequence[Verdicts]) -> list[Incident]:
        """Each as it now stands, newest first, if these are all the verdicts that there have been."""
        changed = [change.incident for part in parts for change in part.incidents]
        states = [*changed, *(incident for part in parts for incident in part.returned), *self.open_incidents()]
        latest = {incident.id: incident for incident in states}
        return sorted(latest.values(), key=lambda it: (it.began, it.number, it.id), reverse=True)

    def mutes_of(self, labels: Labels) -> Sequence[Mute]:
        return [mute for mute in self.mutes if selects(mute.having, labels)] if self.mutes else ()

    def configure(self, config: Config) -> None:
        roles, before = Roles(config), Roles(self.config)

        def is_feature(name: str) -> bool:
            known = self.fields.get(key := field_key(name))
            natural = known.role if known else "feature"
            is_read_alike = roles.is_category(key, natural) == before.is_category(key, natural)
            return roles.of(key, natural) == "feature" and is_read_alike

        for labels in [entity.labels for entity in self.awake(list(self.entities))]:  # Never two copies of them all.
            self.entities[labels] = self.awake([labels])[0].reconfigured(config, is_feature)
        self.config = config
