"""How samples become an entry of the log, and how that entry becomes batches."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.formats.samples import Samples
from aloof.model import limits
from aloof.model.arrays import Bools, Ints, Slots
from aloof.model.batch import Batch, Fields, KnownField, Labels, field_key
from aloof.model.packing import pack
from aloof.model.roles import Roles
from aloof.streams.effects import groups
from aloof.streams.entries import EndEntry, Joining, PointsEntry, SamplesEntry

GAUGE, COUNTER = ("value",), ("value_total",)
"""A series' one feature. By its name, the second is scored as a rate."""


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


def entity_labels(series: Sequence[Labels], config: Config) -> Sequence[Labels]:
    if config.labels_group:
        return series
    roles = Roles(config)
    return [tuple(label for label in labels if groups(roles, label[0])) for labels in series]


def admit_samples(parcel: Parcel, arrived: int, pipeline: Pipeline, promised: Set[Labels], room: int) -> Admitted:
    """Keeps the samples of series that are known or `promised` a place, and of as many new ones as fit."""
    samples, joining, backfill = parcel
    rows = entity_labels(samples.labels, pipeline.config)
    slots: dict[Labels, int] = {}
    series_of = np.array([slots.setdefault(labels, len(slots)) for labels in rows], np.int32)
    series, known = list(slots), pipeline.entities
    unknown = [at for at, labels in enumerate(series) if labels not in known and labels not in promised]
    if unknown:  # A marker alone starts no series.
        has_value = np.bincount(series_of[~samples.stale], minlength=len(series)) > 0
        unknown = [at for at in unknown if has_value[at]]
    newcomers = frozenset(series[at] for at in unknown[: max(room, 0)])
    kept = ~np.isin(series_of, unknown[len(newcomers) :])
    columns = samples.times[kept], samples.values[kept], samples.counter[kept], samples.stale[kept]
    series, series_of = _only(series, series_of[kept])
    entry = SamplesEntry(arrived, series, series_of, *columns, joining and joining.take(kept), backfill)
    body = pack(entry) if kept.any() else None
    return Admitted(body, newcomers, int(np.count_nonzero(~kept & ~samples.stale)), len(unknown))


def steps_of(entry: SamplesEntry, pipeline: Pipeline) -> Iterator[PointsEntry | EndEntry]:
    """Gauges and counters go in batches of their own, which have one feature and miss no value."""
    counter, fields = _kinds(entry, pipeline)
    for rows in _lives(entry):
        live, ended = rows[~entry.stale[rows]], rows[entry.stale[rows]]
        is_counter = counter[entry.series_of[live]]
        for feature, chosen in ((GAUGE, live[~is_counter]), (COUNTER, live[is_counter])):
            if len(chosen):
                entities, entity_of = _only(entry.series, entry.series_of[chosen])
                values, new = entry.values[chosen, None], fields | {feature[0]: KnownField(feature[0], "feature")}
                batch = Batch(entry.arrived, entry.times[chosen], feature, values, entities, entity_of, {}, new)
                yield PointsEntry(batch, None, False, entry.backfill)
        if len(ended):
            yield EndEntry([entry.series[at] for at in entry.series_of[ended].tolist()])


def _kinds(entry: SamplesEntry, pipeline: Pipeline) -> tuple[Bools, Fields]:
    """Whether each series is a counter, and the labels of those that are new. A series keeps its first kind."""
    counter = np.zeros(len(entry.series), np.bool_)
    counter[entry.series_of[entry.counter]] = True
    names: dict[str, str] = {}
    is_counter = counter.tolist()
    for at, entity in enumerate(map(pipeline.entities.get, entry.series)):
        if entity is None:
            names.update(entry.series[at])
        elif features := entity.features:
            is_counter[at] = features == COUNTER
    shown = list(names)[: max(0, limits.FIELDS - len(pipeline.fields) - 2)]
    keys = {field_key(name): name for name in shown}
    fields = {key: KnownField(name, "label") for key, name in keys.items() if (key,) not in (GAUGE, COUNTER)}
    return np.array(is_counter, np.bool_), fields


def _lives(entry: SamplesEntry) -> list[Ints]:
    """The rows up to each series' first staleness marker, then those up to its second, and so on."""
    if not entry.stale.any():
        return [np.arange(len(entry.stale))]
    markers: Counter[int] = Counter()
    lives: dict[int, list[int]] = defaultdict(list)
    for row, (series, stale) in enumerate(zip(entry.series_of.tolist(), entry.stale.tolist(), strict=True)):
        lives[markers[series]].append(row)
        markers[series] += stale
    return [np.array(rows) for rows in lives.values()]


def _only(series: list[Labels], series_of: Slots) -> tuple[list[Labels], Slots]:
    """The series that these rows have, in order of first appearance, and each row's place among them."""
    present, first, places = np.unique(series_of, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return list(map(series.__getitem__, present[order].tolist())), np.argsort(order).astype(np.int32)[places]
