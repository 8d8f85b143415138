"""A stream as the engine sees it: a config, the fields that it has met, its entities, and its mutes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import cast

import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.counters import Counters
from aloof.engine.crowd import LEFT_OVER, SEEN, UNTOUCHED, Scrape, Steady, score_scrape
from aloof.engine.entity import Entity, EntityState, Resting
from aloof.engine.jit import COMPILING
from aloof.engine.pins import Pin
from aloof.engine.rows import Deal
from aloof.engine.rules import NO_BLAME
from aloof.engine.series.scorer import WARM_UP
from aloof.engine.window import Earlier, Points, most_slots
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
            parts += self._ingest(deal, at, entity, live)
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
        pins = self._pins(deal, entities)
        if not deal.blank or not (example := next(filter(None, pins), None)):
            return None, [part for at, entity in enumerate(entities) for part in self._ingest(deal, at, entity)]
        counters = Counters(self.config, {}).among(batch.features)
        rates, seqs = deal.values.copy(), np.zeros(len(batch), np.int64)
        scrape = Scrape(
            Points(rates, deal.times, seqs, batch.arrived, False),
            deal.times == batch.arrived,
            np.array(list(map(batch.features.index, counters)), np.int64),
            deal.ends,
            np.array([pin.address if pin else 0 for pin in pins], np.int64),
        )
        reached = self._score_scrape(scrape, example.value, deal.blank, entities)
        parts: list[Verdicts] = []
        for at in (loud := reached[:, LEFT_OVER].nonzero()[0].tolist()):
            if (left_over := reached.item(at, LEFT_OVER)) == UNTOUCHED:
                parts += self._ingest(deal, at, entities[at])
            else:
                parts.append(entities[at].conclude(replace(deal.to(at), rated=rates[deal.span(at)]), left_over))
        if len(loud) == len(entities):
            return None, parts
        rows: slice | Bools = slice(None)
        names, ends = batch.entities, deal.ends
        if loud:
            quiet, lengths = reached[:, LEFT_OVER] == 0, np.bincount(batch.entity_of)
            rows, ends = quiet.repeat(lengths), lengths[quiet].cumsum()
            names, reached = list(compress(names, quiet.tolist())), reached[quiet]
        scored = deal.rows[rows], seqs[rows], batch.features, deal.values[rows], deal.blank.part(rows)
        verdicts = Verdicts((), *scored, WARM_UP, {}, counters, rates[rows], NO_BLAME)
        return Crowd(names, ends, verdicts, reached[:, SEEN:]), parts

    def _score_scrape(self, scrape: Scrape, like: Steady, findings: Findings, entities: list[Entity]) -> Ints:
        """In a fleet, a few windows have to slide at every scrape. Those get a second turn."""
        reached, again = np.zeros((2, len(entities), 4), np.int64)
        score_scrape(scrape, like, findings, reached)
        if cramped := [at for at in (reached[:, LEFT_OVER] == UNTOUCHED).nonzero()[0].tolist() if scrape.addresses[at]]:
            scrape.addresses.fill(0)
            for at in cramped:
                entities[at].make_room()
                scrape.addresses[at] = pin.address if (pin := entities[at].pinned(self._scratch)) else 0
            score_scrape(scrape, like, findings, again)
            reached[cramped] = again[cramped]
        return reached

    def _meet(self, batch: Batch) -> tuple[Deal, list[Entity]]:
        for key, field in batch.new_fields.items():
            self.fields.setdefault(key, field)
        return Deal(batch), self.awake(batch.entities)

    def _ingest(self, deal: Deal, at: int, entity: Entity, live: bool = True) -> Iterator[Verdicts]:
        rows = deal.to(at)
        rows.mutes = self.mutes_of(entity.labels)
        return entity.ingest(rows, deal.complete, live)

    def _pins(self, deal: Deal, entities: list[Entity]) -> list[Pin[Steady] | None]:
        if len(self._scratch) != (slots := most_slots(self.config.window.size)):
            self._scratch = np.empty(slots)
        features, scratch = deal.batch.features if deal.complete else None, self._scratch
        pins = [entity.pin or entity.pinned(scratch) if entity.features == features else None for entity in entities]
        for at, entity in enumerate(entities if self.mutes else ()):
            pins[at] = None if self.mutes_of(entity.labels) else pins[at]
        return pins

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
