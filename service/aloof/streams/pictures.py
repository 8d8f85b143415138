"""Charts and planes of a stream's entities, worked out from copies so that the stream can go on meanwhile."""

from dataclasses import replace
from functools import partial

import msgspec

from aloof.engine.entity import Entity
from aloof.model.batch import Labels
from aloof.model.errors import NotFound
from aloof.model.history import Run
from aloof.model.incidents import Incident
from aloof.model.times import SECOND
from aloof.pictures.chart import Chart, ChartQuery, chart_of, chart_of_trace
from aloof.pictures.plane import plane_of
from aloof.store.base import Store
from aloof.streams.controls import entities_having
from aloof.streams.entries import Chunk
from aloof.streams.incidents import find_incident
from aloof.streams.reading import opened
from aloof.streams.service import Streams
from aloof.streams.shards import stream_of
from aloof.streams.state import StreamState
from aloof.streams.workers import Workers

CONTEXT = 150
"""The least points that are shown before an incident. Half as many follow it."""


def _entity_having(having: Labels, state: StreamState) -> Labels:
    """The one with just these labels, or else the oldest that has them."""
    if (labels := tuple(sorted(having))) in state.pipeline.entities:
        return labels
    if not (matching := entities_having(state, having)):
        raise NotFound(f"The stream {state.name!r} has had no point.", "Post some to it.")
    return matching[0]


async def chart(
    streams: Streams,
    store: Store,
    workers: Workers,
    log: str,
    having: Labels,
    query: ChartQuery,
    incident_id: str | None,
) -> bytes:
    incident = (await find_incident(store, stream_of(log), incident_id))[0] if incident_id else None
    if incident:
        context = max(CONTEXT, incident.last_seq - incident.first_seq)
        last = incident.last_seq + context // 2 if incident.ending else query.last_seq
        query = replace(query, first_seq=incident.first_seq - context, last_seq=last)

    def copy(state: StreamState) -> tuple[Labels, int, list[Chunk | Run]]:
        labels = incident.labels if incident else _entity_having(having, state)
        if not (entity := state.pipeline.entities.get(labels)):
            return labels, 0, []
        first = max(
            entity.seen - state.pipeline.config.history.size, min(entity.seen, query.last_seq + 1) - query.limit
        )
        return labels, max(first, query.first_seq), state.journals[labels].copy()

    labels, first, history = await streams.inspect(log, copy)
    runs: list[Run] = []
    for part in history:
        if not (isinstance(part, Chunk) and (part.next_seq <= first or part.first_seq > query.last_seq)):
            runs += filter(None, [await opened(part, partial(store.fetch, log), workers)])

    def draw() -> bytes:
        found = chart_of(labels, runs, replace(query, first_seq=first))
        if incident and _has_lost(incident, found, first):
            found = chart_of_trace(incident)
        return msgspec.json.encode(found)

    return await workers.run(draw)


def _has_lost(incident: Incident, found: Chart, first: int) -> bool:
    """An entity that has expired and come back counts its points from 0 again."""
    if found.severity and incident.ended is not None and found.severity.times[0] > incident.ended / SECOND:
        return True
    return bool(incident.trace and (first >= incident.first_seq or not found.points))


async def plane(streams: Streams, workers: Workers, log: str, having: Labels) -> bytes:
    def copy(state: StreamState) -> partial[Entity]:
        (entity,) = state.pipeline.awake([_entity_having(having, state)])
        return partial(Entity, entity.labels, state.pipeline.config, entity.state())

    restored = await streams.inspect(log, copy)
    return await workers.engine("rank", lambda: msgspec.json.encode(plane_of(restored().rank())))
