"""The events table."""

import sqlite3
import time
from collections.abc import Sequence

from aloof.store.base import Event
from aloof.store.feed import Chunk, Mark


def publish(db: sqlite3.Connection, events: Sequence[Event], kept: int) -> None:
    if not events:
        return
    [(moment, number)] = db.execute("SELECT max(time, ?), number FROM feed", (_now(),))
    unseen = max(len(events) - kept, 0)  # These would be dropped before anyone could read them.
    rows = ((number + 1 + at, moment, *events[at]) for at in range(unseen, len(events)))
    newest = number + len(events)
    db.execute("DELETE FROM events WHERE number <= ?", (newest - kept,))
    db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
    db.execute("UPDATE feed SET time = ?, number = ?", (moment, newest))


def scan(db: sqlite3.Connection, after: Mark, stream: str | None, count: int) -> Chunk:
    [(era, moment, number)] = db.execute("SELECT era, time, number FROM feed")
    [(oldest,)] = db.execute("SELECT min(number) FROM events")
    # Two seeks, because one comparison of (time, number) would walk through every event of the same millisecond.
    rows = db.execute(
        """SELECT time, number, stream, type, body FROM events WHERE number >= coalesce(
               (SELECT number FROM events WHERE time = :time AND number > :number ORDER BY number LIMIT 1),
               (SELECT number FROM events WHERE time > :time ORDER BY time, number LIMIT 1)
           ) ORDER BY number LIMIT :count""",
        {**after._asdict(), "count": count},
    ).fetchall()
    newest = Mark(moment, number)
    matches = [(Mark(*row[:2]), Event(*row[2:])) for row in rows if stream is None or row[2] == stream]
    kept = 0 if oldest is None else number - oldest + 1
    return Chunk(era, _now(), newest, kept, matches, Mark(*rows[-1][:2]) if rows else newest)


def _now() -> int:
    return time.time_ns() // 10**6
