"""Remembers which entries this process has seen in a log, so as to say so when the store has lost some."""

import logging
from collections.abc import Iterable

import msgspec

from aloof.formats.events import rewound_event
from aloof.store.base import MARK_DIGITS, TRAIL_ENTRIES, Cursor, Event, Store, Trail
from aloof.streams.clock import now
from aloof.streams.shards import stream_of
from aloof.telemetry import Telemetry

log = logging.getLogger("aloof")


class Witness:
    def __init__(self, name: str, store: Store, telemetry: Telemetry) -> None:
        self._name, self._store, self._telemetry = name, store, telemetry
        self._seen = Trail(0, bytearray(), 0)

    def see(self, cursors: Iterable[Cursor]) -> bool:
        """False if one contradicts what was seen before, which then stands until the next `review`."""
        seen = self._seen
        for cursor in cursors:
            if cursor.position <= seen.last:
                if seen.mark_at(cursor.position) not in (None, _mark(cursor)):
                    return False
                continue
            if cursor.position > seen.last + 1:
                seen.marks.clear()
            seen.marks += _mark(cursor)
            seen.last = cursor.position
        del seen.marks[: -TRAIL_ENTRIES * MARK_DIGITS]
        return True

    def vouches_for(self, cursor: Cursor) -> bool:
        return self._seen.mark_at(cursor.position) == _mark(cursor)

    async def review(self) -> None:
        """Compare what was seen with what the store has now, and go on from the latter."""
        seen = Trail(self._seen.last, self._seen.marks.copy(), self._seen.deleted)  # More may be seen meanwhile.
        stored = await self._store.trail(self._name)
        if stored and stored.deleted <= seen.deleted and (lost := count_lost(seen, stored)):
            await self._report(seen, lost)
        self._seen = stored or Trail(0, bytearray(), 0)

    async def _report(self, seen: Trail, lost: int) -> None:
        stream, position = stream_of(self._name), seen.last - lost + 1
        event = rewound_event(stream, self._name, position, lost, now())
        loss = f"{self._name} {position} {seen.marks[-MARK_DIGITS:].decode()}"
        await self._store.announce(loss, Event(stream, event.type, msgspec.json.encode(event)))
        self._telemetry.rewinds.inc()
        log.error(
            "The store lost %d acknowledged %s of stream %r, from position %d of log %r. This replica goes on from what"
            " is left. Send those points again if you have them.",
            *(lost, "entry" if lost == 1 else "entries", stream, position, self._name),
        )


def count_lost(seen: Trail, stored: Trail) -> int:
    """Only those that are surely lost: what lies before the start of either trail is taken to be kept."""
    kept = min(seen.last, stored.last)
    while (ours := seen.mark_at(kept)) and (theirs := stored.mark_at(kept)) and ours != theirs:
        kept -= 1
    return seen.last - kept


def _mark(cursor: Cursor) -> bytes:
    return cursor.chain[:MARK_DIGITS].encode()
