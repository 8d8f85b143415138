"""Makes one point of the samples that an entity's metrics have at one time, in whatever requests they come.

It reads only the log's entries, and what waits is in the checkpoint, so every process makes the same points.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from math import isnan, nan
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from aloof.engine.pipeline import Pipeline
from aloof.engine.runs import NEVER
from aloof.model import limits
from aloof.model.batch import Batch, Fields, KnownField, Labels, field_key
from aloof.streams.entries import EndEntry, Gathering, Joining, PartialPoint, PointsEntry, SamplesEntry
from aloof.streams.histograms import COUNT, SUM, TOP, increase, summarise

MOST_WAITING = 200_000
"""Samples in a stream. Beyond this, the points that have waited longest go on without their partners."""
MOST_PARTS = 512
"""Of one point."""

Steps = list[PointsEntry | EndEntry]
_time = attrgetter("time")


class _Point(NamedTuple):
    backfill: bool
    features: tuple[str, ...]
    entity: Labels
    time: int
    values: dict[str, float]


class Joins:
    def __init__(self, pipeline: Pipeline, stored: list[tuple[Labels, Gathering]]) -> None:
        self._pipeline, self._entities = pipeline, dict(stored)
        self._deadlines = {labels: _deadline(it) for labels, it in self._entities.items() if it.waiting}
        self._samples = sum(len(point.values) for it in self._entities.values() for point in it.waiting)
        self.due = min(self._deadlines.values(), default=NEVER)
        """When the first waiting point is to be given up on."""

    def state(self) -> list[tuple[Labels, Gathering]]:
        return list(self._entities.items())

    def patience(self) -> int:
        """The longest that a waiting sample was to wait."""
        return max((self._entities[labels].recipe.wait for labels in self._deadlines), default=0)

    def forget(self, labels: Labels) -> None:
        """For an entity that is deleted. What waits is still owed a point."""
        if labels not in self._deadlines:
            self._entities.pop(labels, None)

    def take(self, entry: SamplesEntry, series: list[Labels], joining: Joining) -> Steps:
        """Returns the points that these samples complete."""
        touched = {}
        for at, labels in enumerate(series):
            if labels in self._pipeline.entities:
                touched[at] = gathering = self._entities.setdefault(labels, Gathering(joining.recipe))
                gathering.recipe = joining.recipe
        columns = (column.tolist() for column in (entry.times, entry.series_of, entry.values, entry.counter))
        for time, at, value, counter, part in sorted(zip(*columns, joining.parts, strict=True), key=itemgetter(0)):
            if at in touched and (point := _point_for(touched[at], part, time, value, entry)):
                point.values[part] = value
                point.counters += [part] if counter else []
                self._samples += 1
        steps = self._release({series[at]: _finished(it) for at, it in touched.items()}, entry.arrived)
        if self._samples > MOST_WAITING:
            waiting = sorted((it.deadline, len(it.values)) for own in self._entities.values() for it in own.waiting)
            freed = np.cumsum([size for _, size in waiting])
            steps += self.give_up(waiting[np.searchsorted(freed, self._samples - MOST_WAITING // 2)][0], entry.arrived)
        return steps

    def give_up(self, deadline: int, now: int) -> Steps:
        """Returns the points that were to wait no longer than this."""
        overdue = {labels: self._entities[labels].waiting for labels, due in self._deadlines.items() if due <= deadline}
        counts = {
            labels: max(at for at, point in enumerate(waiting, 1) if point.deadline <= deadline)
            for labels, waiting in sorted(overdue.items())  # A restored process has them in another order.
        }
        return self._release(counts, now)

    def _release(self, counts: dict[Labels, int], now: int) -> Steps:
        """Let go of so many of each entity's earliest points."""
        # A batch has one set of features. An entity's points keep their order by going in turns.
        batches: dict[tuple[int, bool, tuple[str, ...]], list[_Point]] = defaultdict(list)
        ended = []
        for labels, count in counts.items():
            gathering = self._entities[labels]
            released, gathering.waiting = gathering.waiting[:count], gathering.waiting[count:]
            self._samples -= sum(len(point.values) for point in released)
            turns = groupby(self._points(labels, gathering, released), itemgetter(0, 1))
            for turn, ((backfill, features), alike) in enumerate(turns):
                batches[turn, backfill, features] += alike
            if gathering.waiting:
                self._deadlines[labels] = _deadline(gathering)
                continue
            self._deadlines.pop(labels, None)
            has_ended = bool(released) and all(map(isnan, released[-1].values.values()))
            ended += [labels] if has_ended else []
            if has_ended or gathering.recipe.metrics:
                del self._entities[labels]
        self.due = min(self._deadlines.values(), default=NEVER)
        steps: Steps = [
            PointsEntry(self._batch(batches[turn, backfill, features], features, now), None, False, backfill)
            for turn, backfill, features in sorted(batches)
        ]
        return [*steps, EndEntry(ended)] if ended else steps

    def _points(self, labels: Labels, gathering: Gathering, released: list[PartialPoint]) -> Iterator[_Point]:
        for point in released:
            values = {part: value for part, value in point.values.items() if not isnan(value)}
            if gathering.recipe.metrics:
                values = {self._feature(part, part in point.counters): value for part, value in values.items()}
            else:
                values = _interval(gathering, point, values)
            if values:
                yield _Point(point.backfill, tuple(sorted(values, key=field_key)), labels, point.time, values)
        if released and not gathering.recipe.metrics:  # Buckets that have stopped coming are waited for no longer.
            live = {part for part, value in released[-1].values.items() if not isnan(value)}
            gathering.parts = sorted(live.union(*(point.values for point in gathering.waiting)))[:MOST_PARTS]

    def _feature(self, metric: str, counter: bool) -> str:
        """A name that ends in _total is scored as a rate. A metric keeps the kind that it first had."""
        rated = field_key(metric).endswith("_total")
        names = (f"{metric}_value", metric) if rated else (metric, f"{metric}_total")
        other = self._pipeline.fields.get(field_key(names[not counter]))
        return other.name if other and other.role == "feature" else names[counter]

    def _batch(self, points: list[_Point], features: tuple[str, ...], now: int) -> Batch:
        slots: dict[Labels, int] = {}
        entity_of = np.array([slots.setdefault(point.entity, len(slots)) for point in points], np.int32)
        values = np.array([[point.values.get(name, nan) for name in features] for point in points], np.float64)
        names = sorted({name for labels in slots for name, _ in labels})
        room = max(0, limits.FIELDS - len(self._pipeline.fields) - len(features))
        fields: Fields = {field_key(name): KnownField(name, "label") for name in names[:room]}
        fields |= {field_key(name): KnownField(name, "feature") for name in features}
        return Batch(
            now, np.array(list(map(_time, points)), np.int64), features, values, list(slots), entity_of, {}, fields
        )


def _deadline(gathering: Gathering) -> int:
    return min(point.deadline for point in gathering.waiting)


def _point_for(gathering: Gathering, part: str, time: int, value: float, entry: SamplesEntry) -> PartialPoint | None:
    """The nearest waiting point that lacks this part, or a new one. None if the sample has nothing to add."""
    recipe, waiting, previous = gathering.recipe, gathering.waiting, gathering.previous
    if not recipe.metrics:
        if part not in gathering.parts and len(gathering.parts) < MOST_PARTS and not isnan(value):
            gathering.parts.append(part)
        if previous and previous.counters and 0 <= previous.time - time <= recipe.wait:
            # A late part of a running total. What it counted is also in the next reading.
            if previous.time - time <= recipe.within and part in gathering.parts and not isnan(value):
                previous.values.setdefault(part, value)
            return None
    start = bisect_left(waiting, time - recipe.within, key=_time)
    near = waiting[start : min(bisect_right(waiting, time + recipe.within, key=_time), start + MOST_PARTS)]
    if any(point.time == time and point.values.get(part) == value for point in near):
        return None
    if lacking := [point for point in near if part not in point.values and len(point.values) < MOST_PARTS]:
        return min(lacking, key=lambda point: abs(point.time - time))
    insort(waiting, point := PartialPoint(time, entry.arrived + recipe.wait, entry.backfill), key=_time)
    return point


def _finished(gathering: Gathering) -> int:
    """Each series comes in order, so the points before a complete one will get nothing more."""
    needed = set(gathering.recipe.metrics or (SUM, COUNT, TOP, *gathering.parts))
    return max((at for at, point in enumerate(gathering.waiting, 1) if point.values.keys() >= needed), default=0)


def _interval(gathering: Gathering, point: PartialPoint, values: dict[str, float]) -> dict[str, float]:
    """A histogram that is no running total already covers one interval."""
    previous, gathering.previous = gathering.previous, PartialPoint(point.time, 0, False, values, point.counters[:1])
    if point.counters:
        values = increase(previous.values, values) if previous and previous.time < point.time else {}
    return summarise(values, set(gathering.parts), gathering.recipe.quantiles)
