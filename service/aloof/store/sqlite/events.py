"""The tables of events."""

import sqlite3
import time
from collections.abc import Sequence
from typing import Literal

from aloof.store.base import INCIDENT_TYPES, Event, Retention
from aloof.store.feed import Chunk, Mark

Feed = Literal["", "incident_"]
"""What the names of its tables start with."""


def publish(db: sqlite3.Connection, events: Sequence[Event], retention: Retention) -> None:
    _add(db, "", events, retention.events)
    _add(db, "incident_", [it for it in events if it.type.startswith(INCIDENT_TYPES)], retention.incident_events)


def _add(db: sqlite3.Connection, feed: Feed, events: Sequence[Event], kept: int) -> None:
    if not events:
        return
    [(moment, number)] = db.execute(f"SELECT max(time, ?), number FROM {feed}feed", (now(),))
    unseen = max(len(events) - kept, 0)  # These would be dropped before anyone could read them.
    rows = ((number + 1 + at, moment, *events[at]) for at in range(unseen, len(events)))
    newest = number + len(events)
    db.execute(f"DELETE FROM {feed}events WHERE number <= ?", (newest - kept,))
    db.executemany(f"INSERT INTO {feed}events VALUES (?, ?, ?, ?, ?)", rows)
    db.execute(f"UPDATE {feed}feed SET time = ?, number = ?", (moment, newest))


def scan(db: sqlite3.Connection, feed: Feed, after: Mark, stream: str | None, count: int) -> Chunk:
    [(era, moment, number)] = db.execute(f"SELECT era, time, number FROM {feed}feed")
    [(oldest,)] = db.execute(f"SELECT min(number) FROM {feed}events")
    # Two seeks, because one comparison of (time, number) would walk through every event of the same millisecond.
    rows = db.execute(
        f"""SELECT time, number, stream, type, body FROM {feed}events WHERE number >= coalesce(
               (SELECT number FROM {feed}events WHERE time = :time AND number > :number ORDER BY number LIMIT 1),
               (SELECT number FROM {feed}events WHERE time > :time ORDER BY time, number LIMIT 1)
           ) ORDER BY number LIMIT :count""",
        {**after._asdict(), "count": count},
    ).fetchall()
    newest = Mark(moment, number)
    matches = [(Mark(*row[:2]), Event(*row[2:])) for row in rows if stream is None or row[2] == stream]
    kept = 0 if oldest is None else number - oldest + 1
    return Chunk(era, now(), newest, kept, matches, Mark(*rows[-1][:2]) if rows else newest)


def now() -> int:
    return time.time_ns() // 10**6
