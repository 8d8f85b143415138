"""A SQLite store as records, and back."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from aloof.store.base import FORMAT_VERSION
from aloof.store.records import (
    Aside,
    Blobs,
    Claims,
    Entries,
    EntryRow,
    Events,
    Feed,
    Log,
    Notes,
    Receiver,
    Record,
    Replies,
    Retraction,
    Write,
    in_records,
)
from aloof.store.rules import IMPORTING, not_empty
from aloof.store.sqlite.file import connect, explain, reading

_PREFIXES = {"events": "", "incidents": "incident_"}
_LOG_COLUMNS = ", ".join(Log.__struct_fields__[:-1])  # The state has a table of its own.
_PARTS: dict[Any, tuple[str, str]] = {
    Blobs: ("blobs", "name, content"),
    Entries: ("entries", "position, chain, token, revises, body"),
    Notes: ("notes", "name, content"),
    Claims: ("claims", "position, key, fingerprint"),
    Replies: ("replies", "position, body"),
    Aside: ("aside", "epoch, position, body"),
}
_COUNT_TOTALS = """UPDATE logs SET
    claim_count = (SELECT count(*) FROM claims WHERE log = id),
    (reply_count, reply_bytes) = (SELECT count(*), coalesce(sum(length(body)), 0) FROM replies WHERE log = id)"""


def export_file(path: Path, write: Write) -> None:
    with _explained(path), reading(path) as db:
        for record in _records(db):
            write(record)


def import_file(path: Path, records: Iterable[Record]) -> None:
    """In one transaction, after one that marks the file, so that an interrupted import is not served as empty."""
    with _explained(path), closing(connect(path, importing=True)) as db:
        if db.execute("SELECT 1 FROM logs UNION ALL SELECT 1 FROM feed WHERE number").fetchone():
            raise not_empty(str(path))
        db.execute(f"PRAGMA user_version = {IMPORTING}")
        with db:
            db.execute("BEGIN")
            db.execute("DELETE FROM receivers")
            _insert(db, records)
            db.execute(_COUNT_TOTALS)
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise explain(error, path) from error


def _records(db: sqlite3.Connection) -> Iterator[Record]:
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}  # See delivery.sql.
    if "receivers" in tables:
        yield from (Receiver(*row) for row in db.execute("SELECT name, progress FROM receivers ORDER BY name"))
    for name, prefix in _PREFIXES.items():
        if f"{prefix}feed" in tables:
            yield Feed(*db.execute(f"SELECT ?, era, time, number FROM {prefix}feed", (name,)).fetchone())
            yield from in_records(Events, db.execute(f"SELECT * FROM {prefix}events ORDER BY number"))
    for log, *head in db.execute(f"SELECT id, {_LOG_COLUMNS}, state FROM logs LEFT JOIN states ON log = id"):
        yield Log(*head)
        for kind, (table, columns) in _PARTS.items():
            rows = db.execute(f"SELECT {columns} FROM {table} WHERE log = ? ORDER BY 1", (log,))
            yield from in_records(kind, map(_entry, rows) if kind is Entries else rows)


def _entry(row: tuple[int, str, str, int, bytes | None]) -> EntryRow:
    position, chain, token, revises, body = row
    return EntryRow(position, chain, token, bool(revises), body)


def _insert(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    log, prefix = None, ""
    for record in records:
        match record:
            case Receiver():
                db.execute("INSERT INTO receivers VALUES (?, ?)", astuple(record))
            case Feed():
                prefix = _PREFIXES[record.name]
                db.execute(f"DELETE FROM {prefix}events")
                db.execute(f"UPDATE {prefix}feed SET era = ?, time = ?, number = ?", astuple(record)[1:])
            case Events():
                db.executemany(f"INSERT INTO {prefix}events VALUES (?, ?, ?, ?, ?)", record.rows)
            case Log():
                columns, head = f"claim_count, reply_count, reply_bytes, {_LOG_COLUMNS}", astuple(record)[:-1]
                log = db.execute(_insertion("logs", columns), (0, 0, 0, *head)).lastrowid
                if record.state is not None:
                    db.execute("INSERT INTO states VALUES (?, ?)", (log, record.state))
            case Retraction():
                db.execute("DELETE FROM logs WHERE id = ?", (log,))
            case _:
                table, columns = _PARTS[type(record)]
                db.executemany(_insertion(table, f"log, {columns}"), ((log, *row) for row in record.rows))


def _insertion(table: str, columns: str) -> str:
    return f"INSERT INTO {table} ({columns}) VALUES (?{', ?' * columns.count(',')})"
