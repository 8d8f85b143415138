"""Event cursors and paging, over any store that can scan its events a chunk at a time."""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from aloof.model.errors import InvalidInput
from aloof.store.base import Event, EventPage

SCAN_EVENTS = 500


class Mark(NamedTuple):
    """Where an event stands. A store that lost its tail uses numbers again, but at later times, so order survives."""

    time: int = 0
    """Unix milliseconds, never less than the previous event's."""
    number: int = 0
    """Counts events from 1 without gaps, which is how missed ones are counted."""


BEYOND_ALL = Mark(10**15, 0)


class Chunk(NamedTuple):
    era: str
    """Changes when the store starts again from nothing."""
    now: int
    newest: Mark
    kept: int
    matches: list[tuple[Mark, Event]]
    reached: Mark
    """The last event looked at, or `newest` if there was none to look at."""


Scan = Callable[[Mark, str | None, int], Awaitable[Chunk]]
"""Look at up to so many events after a mark, and return those of one stream, or all."""


async def read_page(scan: Scan, after: str | None, stream: str | None, limit: int) -> EventPage:
    if after == "now":
        chunk = await scan(BEYOND_ALL, None, 1)
        return EventPage([], _format(chunk.era, chunk.newest), 0)
    era, mark = ("", Mark()) if after is None else _parse(after)
    events: list[tuple[str, Event]] = []
    missed = 0
    while True:
        room = max(limit - len(events), 0)
        chunk = await scan(mark, stream, SCAN_EVENTS if stream is not None else min(room + 1, SCAN_EVENTS))
        foreign = era != chunk.era or (mark > chunk.newest and mark.time > chunk.now)
        era = chunk.era
        if foreign and mark != Mark():
            mark = Mark()  # The cursor has no place in this history, so all that is kept is news.
            continue
        if dropped := max(chunk.newest.number - chunk.kept - mark.number, 0):
            missed += dropped
            mark = Mark(mark.time, mark.number + dropped)
        for place, event in chunk.matches[:room]:
            events.append((_format(era, place), event))
            mark = place
        if len(chunk.matches) <= room:
            mark = chunk.reached
        if len(events) >= limit or mark == chunk.newest:
            return EventPage(events, _format(era, mark), 0 if after is None else missed)


def _format(era: str, mark: Mark) -> str:
    return f"{era}-{mark.time}-{mark.number}"


def _parse(cursor: str) -> tuple[str, Mark]:
    found = re.fullmatch(r"([0-9a-f]{1,16})-([0-9]{1,15})-([0-9]{1,15})", cursor)
    if found is None:
        raise InvalidInput("That is not an event cursor.", 'Pass one from an earlier reply, or "now".', field="after")
    return found[1], Mark(int(found[2]), int(found[3]))
