"""Which stream each series goes to, by the config file's rules."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from math import inf, isnan
from typing import NamedTuple

import numpy as np

from aloof.config_file import Rule
from aloof.formats.memo import Memo
from aloof.formats.samples import NAME, Key, Samples, key_of, labels_of
from aloof.model.matchers import read_selector
from aloof.model.times import duration
from aloof.streams.entries import Joining, Recipe
from aloof.streams.histograms import COUNT, SUM
from aloof.streams.intake_entries import Parcel

GAUGE_PREFIX = "aloof_entity_"
_DROPPED, _UNMATCHED = -2, -1


class Routed(NamedTuple):
    stream: str
    parcel: Parcel
    rule: Rule | None

    def digest(self, of_request: str | None) -> str | None:
        """Several rules may send parts of one request to one stream, and each part counts once."""
        if not (of_request and self.rule):
            return of_request
        return hashlib.sha256(f"{of_request} {self.rule.model_dump_json()}".encode()).hexdigest()[:32]


class _Way(NamedTuple):
    rule: int
    entity: Key = b""
    part: str = ""


class Router:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = [(rule, read_selector(rule.match)) for rule in rules]
        self._ways: Memo[Key, _Way] = Memo()

    def split(self, samples: Samples, otherwise: str) -> list[Routed]:
        """Leaves out what is dropped. Samples that no rule selects go to the stream `otherwise`."""
        known, routes = self._ways.get, []
        ways = [known(key) or self._learn(key) for key in samples.series]
        taken_by = [way.rule for way in ways]
        column = np.array(taken_by, np.int64)
        for number in sorted(set(taken_by) - {_DROPPED}):
            chosen, rule = samples.take(column == number), None if number == _UNMATCHED else self._rules[number][0]
            joining = None
            if rule and (rule.join or rule.histogram):
                own = [way for way in ways if way.rule == number]
                recipe = Recipe(rule.join or [], rule.quantiles, duration(rule.within), duration(rule.wait))
                chosen = replace(chosen, series=[way.entity for way in own])
                joining = Joining(recipe, [way.part for way in own])
            routes.append(Routed((rule and rule.stream) or otherwise, Parcel(chosen, joining), rule))
        return routes

    def _learn(self, key: Key) -> _Way:
        way = self._way(dict(labels_of(key)))
        return self._ways.keep(key, way, len(key) + len(way.entity))

    def _way(self, labels: dict[str, str]) -> _Way:
        name = labels.get(NAME, "")
        if name.startswith(GAUGE_PREFIX):  # Each of these would get gauges of its own, without end.
            return _Way(_DROPPED)
        for number, (rule, matchers) in enumerate(self._rules):
            if not all(matcher.accepts(labels) for matcher in matchers):
                continue
            if not (rule.join or rule.histogram):
                return _Way(_DROPPED if rule.drop else number)
            if rule.join and name in rule.join:
                return _Way(number, key_of(tuple(label for label in labels.items() if label[0] != NAME)), name)
            if rule.histogram and (part := _histogram_part(rule.histogram, name, labels.get("le", ""))):
                entity = {**labels, NAME: rule.histogram}
                return _Way(number, key_of(tuple(label for label in entity.items() if label[0] != "le")), part)
        return _Way(_UNMATCHED)


def dropped(samples: Samples, routes: Sequence[Routed]) -> int:
    return len(samples) - sum(len(route.parcel.samples) for route in routes)


def _histogram_part(histogram: str, name: str, bound: str) -> str | None:
    """A bound is spelt one way, because senders write both 1 and 1.0."""
    if name != f"{histogram}_bucket":
        return {f"{histogram}_sum": SUM, f"{histogram}_count": COUNT}.get(name)
    try:
        return None if isnan(number := float(bound)) or number == -inf else str(number + 0.0)
    except ValueError:
        return None
