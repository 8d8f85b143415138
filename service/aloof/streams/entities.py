"""A stream's entities, each with the verdict on its newest point."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Sequence
from math import inf, isnan
from typing import NamedTuple

import msgspec
import numpy as np

from aloof.formats.incidents import incident_info
from aloof.formats.replies import past_points
from aloof.model.batch import Labels
from aloof.model.controls import selects
from aloof.model.entity_replies import EntityInfo, EntityList
from aloof.model.errors import InvalidInput, NotFound
from aloof.model.history import Run
from aloof.model.replies import WarmUp
from aloof.model.verdicts import SCORED
from aloof.streams.state import StreamState

Place = tuple[float, str]
"""In the list: minus the severity, and the id."""


class Page(NamedTuple):
    entities: list[tuple[Place, EntityInfo]]
    total: int


class Matches(NamedTuple):
    entities: int
    exact: bool
    """Whether one has no other labels."""
    most_members: int


def entity_id(labels: Labels) -> str:
    return hashlib.blake2b(msgspec.json.encode(labels), digest_size=12).hexdigest()


def matches(having: Labels, state: StreamState) -> Matches:
    chosen = [entity for labels, entity in state.pipeline.entities.items() if selects(having, labels)]
    exact = any(len(entity.labels) == len(having) for entity in chosen)
    return Matches(len(chosen), exact, max((entity.members for entity in chosen), default=0))


def listed(pages: Sequence[Page], limit: int) -> bytes:
    found = sorted((item for page in pages for item in page.entities), key=lambda item: item[0])
    cursor = "{}_{}".format(*found[limit - 1][0]).replace("+", "") if len(found) > limit else None
    return msgspec.json.encode(EntityList([info for _, info in found[:limit]], sum(it.total for it in pages), cursor))


def worst(having: Labels, search: str, after: str | None, limit: int, state: StreamState) -> Page:
    """One more than the limit, which shows that there is another page."""
    chosen = [labels for labels in state.pipeline.entities if selects(having, labels)]
    for word in search.casefold().split():
        chosen = [labels for labels in chosen if word in " ".join(map("=".join, labels)).casefold()]
    severities = _severities([state.latest(labels) for labels in chosen])
    places = zip((inf if isnan(it) else -it for it in severities), map(entity_id, chosen), chosen, strict=True)
    start = _place_of(after) if after else (-inf, "")
    found = heapq.nsmallest(limit + 1, (place for place in places if place[:2] > start))
    return Page([((key, name), _info(state, labels)) for key, name, labels in found], len(chosen))


def show_entity(wanted: str, state: StreamState) -> bytes:
    for labels in state.pipeline.entities:
        if entity_id(labels) == wanted:
            return msgspec.json.encode(_info(state, labels))
    raise NotFound(f"The stream {state.name!r} has no such entity.", "Take an id from the list of its entities.")


def _severities(points: Sequence[Run | None]) -> list[float]:
    """Points of one shape are read as one table, which is many times quicker than one by one."""
    shapes: dict[tuple[int, int], dict[int, Run]] = defaultdict(dict)
    for at, point in enumerate(points):
        if point is not None:
            shapes[len(point.features), len(point.counters)][at] = point
    severities = np.full(len(points), np.nan)
    for alike in shapes.values():
        table = np.frombuffer(b"".join(run.packed for run in alike.values()), next(iter(alike.values())).layout)
        severities[list(alike)] = np.where(table["flags"] & SCORED, table["severity"], np.nan)  # Warm-up goes last.
    return list(severities.tolist())


def _info(state: StreamState, labels: Labels) -> EntityInfo:
    entity, run = state.pipeline.entities[labels], state.latest(labels)
    warm_up, incident = WarmUp(*entity.warm_up), entity.tracker.open_incident
    return EntityInfo(
        id=entity_id(labels),
        labels=dict(labels),
        status="warming_up" if warm_up.seen < warm_up.needed else "scored",
        seen=entity.seen,
        members=entity.members,
        warmup=warm_up,
        latest=next(past_points((), run, run.table(), np.array([run.first_seq]))) if run else None,
        incident=incident_info(incident, state.name) if incident else None,
    )


def _place_of(cursor: str) -> Place:
    severity, _, last_id = cursor.partition("_")
    try:
        if last_id and not isnan(float(severity)):
            return float(severity), last_id
    except ValueError:
        pass
    raise InvalidInput("This is no cursor of a list of entities.", "Pass the `next` of an earlier page.", field="after")
