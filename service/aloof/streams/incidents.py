"""Reads incidents from the store's notes, with no stream loaded."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

import msgspec

from aloof.formats.incidents import incident_info
from aloof.formats.times import parse_time
from aloof.model.batch import Labels
from aloof.model.controls import selects
from aloof.model.errors import InvalidInput, NotFound
from aloof.model.incidents import Incident
from aloof.model.packing import unpack
from aloof.model.replies import IncidentInfo, IncidentList, Judgement
from aloof.store.base import Store
from aloof.streams.ledger import FEEDBACK
from aloof.streams.shards import notes_of, stream_of
from aloof.streams.state import no_such_stream
from aloof.streams.workers import Workers

Place = tuple[int, str, int, str]
"""In the order of a listing: when it began, its stream, its number and its id."""


@dataclass(frozen=True)
class IncidentQuery:
    stream: str | None
    status: Literal["open", "resolved"] | None
    having: Labels
    after: str | None
    limit: int


class _Counts(msgspec.Struct):
    open_incidents: int
    last_incident: str | None


async def find_incident(store: Store, stream: str, name: str) -> tuple[Incident, Judgement | None]:
    if (notes := await notes_of(store, stream, [name, name + FEEDBACK])) is None:
        raise no_such_stream(stream)
    if name not in notes or name.endswith(FEEDBACK):
        raise NotFound(f"The stream {stream!r} has no incident {name!r}.", "List its incidents to see which are kept.")
    return unpack(notes[name], Incident), _feedback(notes, name)


async def list_incidents(store: Store, workers: Workers, query: IncidentQuery) -> IncidentList:
    after = _place_of(query.after) if query.after else None
    found: list[tuple[Place, IncidentInfo]] = []
    for last_began, log in await _logs(store, workers, query):
        if len(found) > query.limit and last_began < found[-1][0][0]:
            break
        stream = query.stream or stream_of(log)
        if (notes := await notes_of(store, log)) is None and query.stream:
            raise no_such_stream(stream)
        found += await workers.run(partial(_matching, stream, notes or {}, query, after))
        found = sorted(found, key=lambda item: item[0], reverse=True)[: query.limit + 1]
    page = found[: query.limit]
    cursor = base64.urlsafe_b64encode(msgspec.json.encode(page[-1][0])).decode() if len(found) > len(page) else None
    return IncidentList([info for _, info in page], cursor and cursor.rstrip("="))


async def _logs(store: Store, workers: Workers, query: IncidentQuery) -> list[tuple[int, str]]:
    """Those that may have a match, each with the time of its newest incident, newest first."""
    if query.stream:
        return [(0, query.stream)]
    summaries = await store.summaries()

    def choose() -> list[tuple[int, str]]:
        counts = {name: msgspec.json.decode(summary, type=_Counts) for name, summary in summaries.items()}
        return [
            (parse_time(count.last_incident), name)
            for name, count in counts.items()
            if count.last_incident and (count.open_incidents or query.status != "open") and stream_of(name) in counts
        ]

    return sorted(await workers.run(choose), reverse=True)


def _matching(
    stream: str, notes: dict[str, bytes], query: IncidentQuery, after: Place | None
) -> list[tuple[Place, IncidentInfo]]:
    matches: dict[Place, Incident] = {}
    for name, note in notes.items():
        if name.endswith(FEEDBACK):
            continue
        incident = unpack(note, Incident)
        place, status = (incident.began, stream, incident.number, name), "resolved" if incident.ending else "open"
        if query.status in (None, status) and selects(query.having, incident.labels) and not (after and place >= after):
            matches[place] = incident
    newest = sorted(matches, reverse=True)[: query.limit + 1]
    return [(place, incident_info(matches[place], stream, _feedback(notes, place[3]))) for place in newest]


def _feedback(notes: dict[str, bytes], name: str) -> Judgement | None:
    if (note := notes.get(name + FEEDBACK)) is None:
        return None
    return "normal" if note == b"normal" else "fault"


def _place_of(cursor: str) -> Place:
    with suppress(ValueError, msgspec.DecodeError):
        return msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=Place)
    raise InvalidInput(
        "This is no cursor of a list of incidents.", "Pass the `next` of an earlier page.", field="after"
    )
