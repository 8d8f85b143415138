"""How samples become an entry of the log, and how that entry becomes batches."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.formats.collecting import fingerprint
from aloof.formats.memo import Memo
from aloof.formats.samples import Key, Samples, key_of, labels_of
from aloof.model import limits
from aloof.model.arrays import Bools, Ints, Slots
from aloof.model.batch import Batch, Fields, KnownField, Labels, field_key
from aloof.model.packing import pack
from aloof.model.roles import Roles
from aloof.streams.effects import groups
from aloof.streams.entries import EndEntry, Joining, PointsEntry, SamplesEntry
from aloof.streams.shelf import Shelf

GAUGE, COUNTER = ("value",), ("value_total",)
"""A series' one feature. By its name, the second is scored as a rate."""
_OWN_FIELDS = {feature: {feature[0]: KnownField(feature[0], "feature")} for feature in (GAUGE, COUNTER)}

T = TypeVar("T")

_entity_keys: Memo[tuple[bytes, Key], Key] = Memo()
"""By the config that groups, and the series."""


class Parcel(NamedTuple):
    """Samples for one stream. Those that are to be joined have the labels of their entities."""

    samples: Samples
    joining: Joining | None = None
    backfill: bool = False

    def take(self, chosen: Bools) -> "Parcel":
        return Parcel(self.samples.take(chosen), self.joining and self.joining.take(chosen), self.backfill)


class Admitted(NamedTuple):
    body: bytes | None
    newcomers: frozenset[Labels]
    refused: int
    wanted: int
    """How many new series there were, with those that got no place."""


def entity_keys(series: Sequence[Key], config: Config) -> Sequence[Key]:
    if config.labels_group:
        return series
    roles = Roles(config)
    grouping, known = fingerprint(config.model_dump_json().encode()), _entity_keys.get
    is_kept = cache(lambda name: groups(roles, name))

    def learn(key: Key) -> Key:
        entity = key_of(tuple(label for label in labels_of(key) if is_kept(label[0])))
        return _entity_keys.keep((grouping, key), entity, len(key) + len(entity))

    return [known((grouping, key)) or learn(key) for key in series]


def admit_samples(parcel: Parcel, arrived: int, shelf: Shelf, promised: Set[Labels], room: int) -> Admitted:
    """Keeps the samples of series that are known or `promised` a place, and of as many new ones as fit."""
    series, series_of = _numbered(entity_keys(parcel.samples.series, shelf.pipeline.config))
    unknown = _unknown(series, series_of, parcel.samples, shelf, promised)
    newcomers, refused = frozenset(labels_of(series[at]) for at in unknown[: max(room, 0)]), 0
    if left_out := unknown[len(newcomers) :]:
        kept = ~np.isin(series_of, left_out)
        refused = int(np.count_nonzero(~kept & ~parcel.samples.stale))
        parcel, (series, series_of) = parcel.take(kept), _only(series, series_of[kept])
    samples, joining, backfill = parcel
    columns = samples.times, samples.values, samples.counter, samples.stale
    body = pack(SamplesEntry(arrived, series, series_of, *columns, joining, backfill)) if series else None
    return Admitted(body, newcomers, refused, len(unknown))


def _unknown(series: list[Key], series_of: Slots, samples: Samples, shelf: Shelf, promised: Set[Labels]) -> list[int]:
    """A marker alone starts no series."""
    familiar, entities = shelf.by_key, shelf.pipeline.entities
    others = ((at, labels_of(key)) for at, key in enumerate(series) if key not in familiar)
    if not (unknown := [at for at, labels in others if labels not in entities and labels not in promised]):
        return []
    has_value = np.bincount(series_of[~samples.stale], minlength=len(series)) > 0
    return [at for at in unknown if has_value[at]]


def steps_of(entry: SamplesEntry, series: list[Labels], pipeline: Pipeline) -> Iterator[PointsEntry | EndEntry]:
    """Gauges and counters go in batches of their own, which have one feature and miss no value."""
    counter, fields = _kinds(entry, series, pipeline)
    for live, ended in _lives(entry):
        is_counter = counter[entry.series_of[live]]
        for feature, chosen in ((GAUGE, live[~is_counter]), (COUNTER, live[is_counter])):
            if len(chosen):
                entities, entity_of = _only(series, entry.series_of[chosen])
                values, new = entry.values[chosen][:, None], fields | _OWN_FIELDS[feature]
                batch = Batch(entry.arrived, entry.times[chosen], feature, values, entities, entity_of, {}, new)
                yield PointsEntry(batch, None, False, entry.backfill)
        if len(ended):
            yield EndEntry([series[at] for at in entry.series_of[ended].tolist()])


def only_rows(entry: SamplesEntry, chosen: Bools) -> SamplesEntry:
    """Of an entry that joins nothing."""
    series, series_of = _only(entry.series, entry.series_of[chosen])
    columns = entry.times[chosen], entry.values[chosen], entry.counter[chosen], entry.stale[chosen]
    return SamplesEntry(entry.arrived, series, series_of, *columns, None, entry.backfill)


def _kinds(entry: SamplesEntry, series: list[Labels], pipeline: Pipeline) -> tuple[Bools, Fields]:
    """Whether each series is a counter, and the labels of those that are new. A series keeps its first kind."""
    counter = np.zeros(len(entry.series), np.bool_)
    counter[entry.series_of[entry.counter]] = True
    entities = list(map(pipeline.entities.get, series))  # In a loop of its own, waits for memory overlap.
    kinds = [entity and entity.features for entity in entities]
    is_counter = [kind == COUNTER if kind else sent for kind, sent in zip(kinds, counter.tolist(), strict=True)]
    if all(entities):
        return np.array(is_counter, np.bool_), {}
    names = {name: None for labels, entity in zip(series, entities, strict=True) if not entity for name, _ in labels}
    shown = list(names)[: max(0, limits.FIELDS - len(pipeline.fields) - 2)]
    keys = {field_key(name): name for name in shown}
    fields = {key: KnownField(name, "label") for key, name in keys.items() if (key,) not in (GAUGE, COUNTER)}
    return np.array(is_counter, np.bool_), fields


def _lives(entry: SamplesEntry) -> list[tuple[Ints, Ints]]:
    """The rows up to each series' first staleness marker, then those up to its second, and so on.

    Each time, those with values and the markers.
    """
    if not np.count_nonzero(entry.stale):
        return [(np.arange(len(entry.stale)), np.arange(0))]
    markers: Counter[int] = Counter()
    lives: dict[int, list[int]] = defaultdict(list)
    for row, (series, stale) in enumerate(zip(entry.series_of.tolist(), entry.stale.tolist(), strict=True)):
        lives[markers[series]].append(row)
        markers[series] += stale
    return [(rows[~entry.stale[rows]], rows[entry.stale[rows]]) for rows in map(np.array, lives.values())]


def _numbered(rows: Sequence[T]) -> tuple[list[T], Slots]:
    """What these rows have, in order of first appearance, and each row's place in that."""
    present = list(dict.fromkeys(rows))
    if len(present) == len(rows):
        return present, np.arange(len(rows), dtype=np.int32)
    places = {each: at for at, each in enumerate(present)}
    return present, np.fromiter(map(places.__getitem__, rows), np.int32, len(rows))


def _only(series: list[T], series_of: Slots) -> tuple[list[T], Slots]:
    """The series that these rows have, and each row's place among them."""
    present, places = _numbered(series_of.tolist())
    return list(map(series.__getitem__, present)), places
