"""Reading entities, history and rankings."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf

import msgspec

from aloof.diagnostics.diagnosis import diagnose
from aloof.diagnostics.report import Diagnostics
from aloof.diagnostics.sample import copy_fullest
from aloof.engine.config import Config
from aloof.model import limits
from aloof.model.batch import Labels
from aloof.model.errors import NotFound
from aloof.model.replies import History, PastPoint, Ranked
from aloof.pictures.chart import ChartQuery
from aloof.streams import entities, pictures
from aloof.streams.entities import Matches, Page
from aloof.streams.incidents import find_incident
from aloof.streams.reading import EntityCopy, HistoryQuery, copy_entities, read_history, read_ranking
from aloof.streams.shards import Layout
from aloof.streams.spread.calls import Spread, operation
from aloof.streams.state import StreamState


@operation
async def _entities(spread: Spread, log: str, having: Labels, search: str, after: str | None, limit: int) -> Page:
    return await spread.streams.inspect(log, partial(entities.worst, having, search, after, limit))


async def list_entities(spread: Spread, name: str, having: Labels, search: str, after: str | None, limit: int) -> bytes:
    return entities.listed(await spread.each(await spread.layout(name), _entities, having, search, after, limit), limit)


@operation
async def _entity(spread: Spread, log: str, wanted: str) -> bytes:
    return await spread.streams.inspect(log, partial(entities.show_entity, wanted))


async def show_entity(spread: Spread, name: str, wanted: str) -> bytes:
    return (await spread.where_found(await spread.layout(name), _entity, wanted)).popitem()[1]


@operation
async def _matches(spread: Spread, log: str, having: Labels) -> Matches:
    return await spread.streams.inspect(log, partial(entities.matches, having))


async def matches(spread: Spread, layout: Layout, having: Labels) -> dict[str, Matches]:
    return dict(zip(layout.logs, await spread.each(layout, _matches, having), strict=True))


async def _home(spread: Spread, layout: Layout, having: Labels) -> str:
    """The log of the entity with just these labels, or else of one that has them."""
    if layout.shards == 1:
        return layout.name
    found = await matches(spread, layout, having)
    return max(found, key=lambda log: (found[log].exact, found[log].entities > 0))


async def _copy(spread: Spread, log: str, having: Labels, with_state: bool) -> tuple[list[EntityCopy], Config]:
    def copy(state: StreamState) -> tuple[list[EntityCopy], Config]:
        return copy_entities(state, having, with_state), state.pipeline.config

    return await spread.streams.inspect(log, copy)


@operation
async def _history(spread: Spread, log: str, having: Labels, query: HistoryQuery) -> History:
    copies, _ = await _copy(spread, log, having, with_state=False)
    return await read_history(copies, query, partial(spread.store.fetch, log), spread.workers)


async def history(spread: Spread, name: str, having: Labels, query: HistoryQuery) -> bytes:
    """Shard by shard. In a cursor, each shard's entities are numbered from a multiple of the most that it can hold."""
    layout, whole = await spread.layout(name), History([], None)
    stride = 2 * limits.ENTITIES
    first, entity = divmod(query.after[0], stride) if layout.shards > 1 else (0, query.after[0])
    for at, log in list(enumerate(layout.logs))[first:]:
        after, room = (entity, query.after[1]) if at == first else (0, -1), query.limit - len(whole.results)
        part = await spread.call(layout, log, _history, having, replace(query, after=after, limit=room))
        whole.results += part.results
        if part.next:
            number, seq = part.next.split(".")
            whole.next = f"{at * stride + int(number)}.{seq}"
            break
    return await spread.workers.run(partial(msgspec.json.encode, whole))


@operation
async def _point(spread: Spread, log: str, labels: Labels, seq: int) -> PastPoint | None:
    for entity in (await _copy(spread, log, labels, with_state=False))[0]:
        if entity.labels == labels:
            query = HistoryQuery(-(2**62), 2**62, (entity.number, seq - 1), 1)
            found = await read_history([entity], query, partial(spread.store.fetch, log), spread.workers)
            return next((point for point in found.results if point.seq == seq), None)
    return None


async def point(spread: Spread, name: str, labels: Labels, seq: int) -> PastPoint | None:
    """None if it has left the history."""
    with suppress(NotFound):
        layout = await spread.layout(name)
        return await spread.call(layout, layout.log_of(labels), _point, labels, seq)
    return None


@operation
async def _ranking(spread: Spread, log: str, having: Labels, limit: int) -> Ranked:
    copies, config = await _copy(spread, log, having, with_state=True)
    return await read_ranking(copies, config, limit, partial(spread.store.fetch, log), spread.workers)


async def ranking(spread: Spread, name: str, having: Labels, limit: int) -> bytes:
    parts = await spread.each(await spread.layout(name), _ranking, having, limit)

    def joined() -> bytes:
        points = [point for part in parts for point in part.results]
        if len(parts) > 1:
            points.sort(key=lambda point: inf if point.score is None or point.score != point.score else -point.score)
        return msgspec.json.encode(Ranked(points[:limit]))

    return await spread.workers.run(joined)


@operation
async def _diagnostics(spread: Spread, log: str, having: Labels) -> Diagnostics:
    subject = await spread.streams.inspect(log, lambda state: copy_fullest(state.pipeline, having))
    return await spread.workers.engine("diagnose", partial(diagnose, subject))


async def diagnostics(spread: Spread, name: str, having: Labels) -> bytes:
    layout = await spread.layout(name)
    found = await matches(spread, layout, having)
    fullest = max(found, key=lambda log: (found[log].most_members, found[log].entities))
    report = await spread.call(layout, fullest, _diagnostics, having)
    return msgspec.json.encode(msgspec.structs.replace(report, entities=sum(it.entities for it in found.values())))


@operation
async def _chart(spread: Spread, log: str, having: Labels, query: ChartQuery, incident: str | None) -> bytes:
    return await pictures.chart(spread.streams, spread.store, spread.workers, log, having, query, incident)


async def chart(spread: Spread, name: str, having: Labels, query: ChartQuery, incident: str | None) -> bytes:
    layout = await spread.layout(name)
    if incident:
        log = layout.log_of((await find_incident(spread.store, name, incident))[0].labels)
    else:
        log = await _home(spread, layout, having)
    return await spread.call(layout, log, _chart, having, query, incident)


@operation
async def _plane(spread: Spread, log: str, having: Labels) -> bytes:
    return await pictures.plane(spread.streams, spread.workers, log, having)


async def plane(spread: Spread, name: str, having: Labels) -> bytes:
    layout = await spread.layout(name)
    return await spread.call(layout, await _home(spread, layout, having), _plane, having)
