"""Each entity's newest verdict as gauges, worked out at each scrape."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from functools import partial
from math import isnan
from typing import NamedTuple

from prometheus_client import Metric, generate_latest

from aloof.config_file import Gauges
from aloof.formats.samples import NAME
from aloof.model.batch import Labels
from aloof.model.errors import AloofError, NotFound
from aloof.model.history import Run
from aloof.model.limits import MAGNITUDE
from aloof.model.times import duration
from aloof.streams.clock import now
from aloof.streams.entities import entity_id
from aloof.streams.routing import GAUGE_PREFIX as PREFIX
from aloof.streams.spread.calls import Spread, operation
from aloof.streams.state import StreamState

PATIENCE_SECONDS = 3.0
"""The service's own metrics matter most when a stream is stuck, and Prometheus waits 10 s for them."""

_OF_ENTITY = {"score": "The newest point's score.", "severity": "The newest point's severity. 1 is the threshold."}
_OF_FEATURE = {
    "value": "The newest value that was judged: for a counter, its rate per second.",
    "expected": "The value that was expected.",
    "expected_low": "The low end of the usual range.",
    "expected_high": "The high end of the usual range.",
}
_OPEN, _OPENED = "incident_open", "incidents_total"
_RESERVED = frozenset(("stream", "entity", "entity_name", "feature", "le", "quantile"))


class _Entity(NamedTuple):
    labels: Labels
    run: Run | None
    """None if it has no recent point."""
    is_open: bool
    opened: int

    def series(self) -> int:
        return len((_OPEN, _OPENED)) + (len(_OF_ENTITY) + len(_OF_FEATURE) * len(self.run.features) if self.run else 0)


class _Points(NamedTuple):
    shown: list[_Entity]
    series: int
    omitted: int


class _Collected(list[Metric]):
    def collect(self) -> Iterator[Metric]:
        return iter(self)


@operation
async def _gauged(spread: Spread, log: str, since: int, room: int) -> _Points:
    return await spread.streams.inspect(log, partial(_newest, since, room))


async def _of_stream(spread: Spread, name: str, since: int, room: int) -> _Points:
    parts = await spread.each(await spread.layout(name), _gauged, since, room)
    fitting = _fitting((entity for part in parts for entity in part.shown), room)
    return fitting._replace(omitted=fitting.omitted + sum(part.omitted for part in parts))


async def entity_gauges(settings: Gauges, spread: Spread) -> bytes:
    """In Prometheus's text format."""
    found: dict[str, _Points | None] = {}
    room, since = settings.limit, now() - duration(settings.max_age)
    deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
    for name in dict.fromkeys(settings.streams):
        try:
            async with asyncio.timeout_at(deadline):
                found[name] = points = await _of_stream(spread, name, since, room)
            room -= points.series
        except NotFound:
            found[name] = _Points([], 0, 0)
        except (AloofError, TimeoutError):
            found[name] = None
    return await spread.workers.run(partial(_text, found)) if found else b""


def _newest(since: int, room: int, state: StreamState) -> _Points:
    def entities() -> Iterator[_Entity]:
        for labels, journal in state.journals.items():
            run, tracker = journal.latest() if journal.heard >= since else None, state.pipeline.entities[labels].tracker
            if run or tracker.is_open:  # A silence is an incident too.
                yield _Entity(labels, run, bool(tracker.is_open), int(tracker.state.opened))

    return _fitting(entities(), room)


def _fitting(entities: Iterable[_Entity], room: int) -> _Points:
    """A log's oldest entities get the room, so that the same ones are shown from scrape to scrape."""
    shown, series, omitted = [], 0, 0
    for entity in entities:
        if series + (needed := entity.series()) <= room:
            shown.append(entity)
            series += needed
        else:
            omitted += 1
    return _Points(shown, series, omitted)


def _text(found: dict[str, _Points | None]) -> bytes:
    gauges = {name: Metric(PREFIX + name, meaning, "gauge") for name, meaning in (_OF_ENTITY | _OF_FEATURE).items()}
    gauges[_OPEN] = Metric(PREFIX + _OPEN, "1 while the entity has an open incident.", "gauge")
    gauges[_OPENED] = Metric(PREFIX + "incidents", "Rises with each incident, however short.", "counter")
    up = Metric("aloof_gauges_up", "1 if the stream could be read for its gauges.", "gauge")
    omitted = Metric("aloof_gauges_omitted_entities", "Entities with no gauges because of the limit.", "gauge")
    for stream, points in found.items():
        up.add_sample(up.name, {"stream": stream}, points is not None)
        if points is None:
            continue
        omitted.add_sample(omitted.name, {"stream": stream}, points.omitted)
        for labels, run, is_open, opened in points.shown:
            readable = ", ".join(f"{name}={value}" for name, value in labels) or stream
            own = {**_legal(labels), "stream": stream, "entity": entity_id(labels), "entity_name": readable}
            readings = _readings(run, own) if run else ()
            for name, tags, number in ((_OPEN, own, is_open), (_OPENED, own, opened), *readings):
                if number <= MAGNITUDE or (name in _OF_ENTITY and not isnan(number)):  # Text has no gauge.
                    gauges[name].add_sample(PREFIX + name, tags, number)
    return generate_latest(_Collected([*gauges.values(), up, omitted]))


def _readings(run: Run, tags: dict[str, str]) -> Iterator[tuple[str, dict[str, str], float]]:
    table = run.table()
    for name in _OF_ENTITY:
        yield name, tags, table[name].item()
    for name, row in zip(_OF_FEATURE, (run.judged(table), table["expected"], table["low"], table["high"]), strict=True):
        for feature, number in zip(run.features, row[0].tolist(), strict=True):
            yield name, {**tags, "feature": feature}, number


def _legal(labels: Labels) -> dict[str, str]:
    """Names that every version of Prometheus reads. One bad or repeated name would fail the whole scrape."""
    legal: dict[str, str] = {}
    for name, value in labels:
        name = "metric" if name == NAME else re.sub(r"[^A-Za-z0-9_]", "_", name)
        while name in legal or name in _RESERVED or not re.match(r"[A-Za-z]", name):
            name = f"exported_{name}"
        legal[name] = value
    return legal
