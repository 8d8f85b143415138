"""Receivers' leases and progress."""

import sqlite3
from collections.abc import Sequence

from aloof.store.base import Event, Retention
from aloof.store.sqlite.events import now, publish


def lease(db: sqlite3.Connection, receiver: str, holder: str, milliseconds: int) -> bool:
    taken = db.execute(
        """INSERT INTO leases VALUES (:receiver, :holder, :until) ON CONFLICT (receiver)
           DO UPDATE SET holder = :holder, until = :until WHERE holder = :holder OR until <= :now""",
        {"receiver": receiver, "holder": holder, "until": now() + milliseconds, "now": now()},
    )
    return taken.rowcount > 0


def load(db: sqlite3.Connection, receiver: str) -> bytes | None:
    found = db.execute("SELECT progress FROM receivers WHERE name = ?", (receiver,)).fetchone()
    return found[0] if found else None


def save(
    db: sqlite3.Connection, receiver: str, holder: str, progress: bytes, events: Sequence[Event], retention: Retention
) -> bool:
    if not db.execute("SELECT 1 FROM leases WHERE receiver = ? AND holder = ?", (receiver, holder)).fetchone():
        return False
    if load(db, receiver) != progress:
        db.execute("REPLACE INTO receivers VALUES (?, ?)", (receiver, progress))
        publish(db, events, retention)
    return True
