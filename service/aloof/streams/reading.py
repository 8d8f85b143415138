"""Rankings and history, worked out from copies so that the stream can go on meanwhile."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from aloof.engine.config import Config
from aloof.engine.entity import Entity
from aloof.engine.entity_state import EntityState
from aloof.formats.replies import past_points, ranked_point
from aloof.model.batch import Labels
from aloof.model.controls import selects
from aloof.model.history import Run
from aloof.model.packing import unpack_blob
from aloof.model.replies import History, PastPoint, Ranked
from aloof.model.verdicts import REPLACED, Ranking
from aloof.streams.entries import Chunk
from aloof.streams.state import StreamState
from aloof.streams.workers import Workers

Fetch = Callable[[Sequence[str]], Awaitable[list[bytes | None]]]


class EntityCopy(NamedTuple):
    number: int
    """Its place among the stream's entities, in order of their first points."""
    labels: Labels
    first_kept: int
    history: list[Chunk | Run]
    state: EntityState | None


@dataclass(frozen=True)
class HistoryQuery:
    earliest: int
    latest: int
    after: tuple[int, int]
    """An entity's number and a seq."""
    limit: int


def copy_entities(state: StreamState, having: Labels, with_state: bool) -> list[EntityCopy]:
    pipeline, size = state.pipeline, state.pipeline.config.history.size
    numbers = {labels: number for number, labels in enumerate(pipeline.entities) if selects(having, labels)}
    states = {entity.labels: entity.state() for entity in pipeline.awake(list(numbers) if with_state else [])}
    return [
        EntityCopy(
            number, labels, pipeline.entities[labels].seen - size, state.journals[labels].copy(), states.get(labels)
        )
        for labels, number in numbers.items()
    ]


async def opened(part: Chunk | Run, fetch: Fetch, workers: Workers) -> Run | None:
    """None if it has passed out of retention since the copy was made."""
    if isinstance(part, Run):
        return part
    (blob,) = await fetch([part.blob])
    return await workers.run(partial(unpack_blob, blob, Run)) if blob else None


async def read_history(entities: list[EntityCopy], query: HistoryQuery, fetch: Fetch, workers: Workers) -> History:
    points: list[PastPoint] = []
    for entity in entities:
        if entity.number < query.after[0]:
            continue
        first = max(entity.first_kept, query.after[1] + 1 if entity.number == query.after[0] else 0)
        for part in entity.history:
            if isinstance(part, Chunk) and (
                part.next_seq <= first or part.latest < query.earliest or part.earliest > query.latest
            ):
                continue
            if run := await opened(part, fetch, workers):
                points += await workers.run(partial(_matching, entity, run, first, query, query.limit - len(points)))
            if len(points) == query.limit:
                return History(points, f"{entity.number}.{points[-1].seq}")
    return History(points, None)


def _matching(entity: EntityCopy, run: Run, first: int, query: HistoryQuery, room: int) -> list[PastPoint]:
    table = run.table()
    seqs, times = np.arange(len(table)) + run.first_seq, table["time"]
    rows = np.flatnonzero((seqs >= first) & (times >= query.earliest) & (times <= query.latest))[:room]
    return list(past_points(entity.labels, run, table[rows], seqs[rows]))


async def read_ranking(
    entities: list[EntityCopy], config: Config, limit: int, fetch: Fetch, workers: Workers
) -> Ranked:
    rankings, places = await workers.engine("rank", partial(_strangest, entities, config, limit))
    wanted: dict[int, list[int]] = defaultdict(list)
    for owner, at in places:
        wanted[owner].append(int(rankings[owner].seqs[at]))
    # The window holds only numbers. Ids and other fields come from the history, as far as that reaches.
    runs: dict[tuple[int, int], Run] = {}
    for owner, seqs in wanted.items():
        ordered = np.sort(seqs)
        for part in entities[owner].history:
            next_seq = part.next_seq if isinstance(part, Chunk) else part.first_seq + len(part)
            inside = ordered[slice(*np.searchsorted(ordered, (part.first_seq, next_seq)))]
            if len(inside) and (run := await opened(part, fetch, workers)) and run.others:
                runs.update(((owner, seq), run) for seq in inside.tolist())

    def describe() -> Ranked:
        points = []
        for owner, at in places:
            run = runs.get((owner, seq := int(rankings[owner].seqs[at])))
            points.append(ranked_point(rankings[owner], at, run.others_of(seq) if run else {}))
        return Ranked(points)

    return await workers.run(describe)


def _strangest(entities: list[EntityCopy], config: Config, limit: int) -> tuple[list[Ranking], list[tuple[int, int]]]:
    """The rankings, and the top members as (ranking, place in it). Ties go by evidence, entity and seq."""
    rankings = [Entity(entity.labels, config, entity.state).rank() for entity in entities if entity.state]
    if not rankings:
        return [], []
    sizes = [len(ranking.scores) for ranking in rankings]
    keys = np.hstack([(ranking.evidence, ranking.scores) for ranking in rankings])
    order = np.lexsort(-keys)
    top = order[keys[0, order] != REPLACED][:limit]
    owners = np.repeat(np.arange(len(sizes)), sizes)[top]
    return rankings, list(zip(owners.tolist(), (top - np.cumsum([0, *sizes])[owners]).tolist(), strict=True))
