"""The rules of one log, applied inside the worker's transaction."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, fields

from aloof.store.base import (
    Appended,
    Checkpoint,
    Claim,
    Cursor,
    Diverged,
    Draft,
    Entry,
    Outcome,
    Receipt,
    Retention,
    Snapshot,
    Tail,
)
from aloof.store.rules import require_consecutive
from aloof.store.sqlite.events import publish


@dataclass
class Row:
    """A row of `logs`. The defaults describe a log that does not exist."""

    name: str
    id: int | None = None
    base: int = 0
    base_chain: str = ""
    last: int = 0
    committed: int = 0
    epoch: int = 0
    checkpoint: int = 0
    tries: int = 0
    pulses: int = 0
    claim_count: int = 0
    reply_count: int = 0
    reply_bytes: int = 0
    summary: bytes | None = None
    due: int | None = None


COLUMNS = [column.name for column in fields(Row)]
SELECT_ROW = f"SELECT {', '.join(COLUMNS)} FROM logs WHERE name = ?"
INSERT_ROW = f"INSERT INTO logs ({', '.join(COLUMNS)}) VALUES ({', '.join(f':{column}' for column in COLUMNS)})"
UPDATE_ROW = f"UPDATE logs SET {', '.join(f'{column} = :{column}' for column in COLUMNS[2:])} WHERE id = :id"


class Log:
    def __init__(self, db: sqlite3.Connection, name: str, retention: Retention) -> None:
        self._db, self._retention = db, retention
        self._row = Row(*(db.execute(SELECT_ROW, (name,)).fetchone() or (name,)))

    def load(self) -> Snapshot:
        row = self._row
        cursor = Cursor(row.checkpoint, self._chain_at(row.checkpoint), row.epoch)
        return Snapshot(cursor, self._bytes("SELECT state FROM states WHERE log = ?"), self._tail(cursor))

    def read(self, after: Cursor) -> Tail:
        if not self._holds(after):
            raise Diverged
        return self._tail(after)

    def append(self, after: Cursor, draft: Draft) -> Appended:
        tail, row = self.read(after), self._row
        unseen = self._execute(
            "SELECT position, token, revises FROM entries WHERE log = ? AND position > ?", after.position
        )
        revised = False
        for position, token, revises in unseen.fetchall():
            if token == draft.token:
                return Appended(tail, position)
            revised = revised or revises or draft.only_next
        receipt = self.recall(draft.claim.key) if draft.claim else None
        if receipt or revised:
            return Appended(tail, None, receipt)

        if row.id is None:
            row.id = self._db.execute(INSERT_ROW, vars(row)).lastrowid
        previous = tail.entries[-1].cursor if tail.entries else after
        chain = previous.followed_by(draft.token).chain
        row.last += 1
        self._execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", row.last, chain, draft.token, draft.revises, draft.body
        )
        if draft.claim:
            self._keep_claim(row.last, draft.claim)
        self._save()
        tail.entries.append(Entry(Cursor(row.last, chain, row.epoch), draft.body))
        return Appended(tail, row.last)

    def commit(self, outcomes: Sequence[Outcome], summary: bytes) -> int:
        row = self._row
        require_consecutive(outcomes)
        if outcomes and (outcomes[0].cursor.position > row.committed + 1 or not self._holds(outcomes[-1].cursor)):
            raise Diverged
        fresh = [outcome for outcome in outcomes if outcome.cursor.position > row.committed]
        if not fresh:
            return 0
        for outcome in fresh:
            if outcome.reply:
                self._keep_reply(outcome.cursor.position, outcome.reply[1])
            if outcome.checkpoint:
                self._keep_checkpoint(outcome.cursor.position, outcome.checkpoint)
            for name, content in outcome.notes.items():
                if content is None:
                    self._execute("DELETE FROM notes WHERE log = ? AND name = ?", name)
                else:
                    self._execute("REPLACE INTO notes VALUES (?, ?, ?)", name, content)
        publish(self._db, [event for outcome in fresh for event in outcome.events], self._retention)
        row.committed, row.tries, row.summary, row.due = fresh[-1].cursor.position, 0, summary, fresh[-1].due
        self._save()
        return len(fresh)

    def fetch(self, names: Sequence[str]) -> list[bytes | None]:
        return [self._bytes("SELECT content FROM blobs WHERE log = ? AND name = ?", name) for name in names]

    def notes(self, names: Sequence[str] | None) -> dict[str, bytes] | None:
        if not self._row.committed:
            return None
        if names is None:
            return dict(self._execute("SELECT name, content FROM notes WHERE log = ?"))
        query = "SELECT name, content FROM notes WHERE log = ? AND name = ?"
        return dict(found for name in names for found in self._execute(query, name))

    def recall(self, key: str) -> Receipt | None:
        found = self._execute(
            "SELECT fingerprint, position, body FROM claims LEFT JOIN replies USING (log, position)"
            " WHERE log = ? AND key = ?",
            key,
        ).fetchone()
        return Receipt(*found) if found else None

    def count_try(self, cursor: Cursor, triers: dict[str, int], token: str) -> int:
        if not self._is_next_to_commit(cursor):
            return 0
        if not self._row.tries:
            triers.clear()
        if token not in triers:
            self._row.tries += 1
            self._save()
        return triers.setdefault(token, self._row.tries)

    def count_pulses(self, cursor: Cursor, more: int) -> int | None:
        if not self._is_next_to_commit(cursor):
            return None
        self._row.pulses += more
        self._save()
        return self._row.pulses

    def set_aside(self, cursor: Cursor) -> None:
        if not self._is_next_to_commit(cursor):
            return
        row = self._row
        body = self._bytes("SELECT body FROM entries WHERE log = ? AND position = ?", cursor.position)
        if body is None:
            return
        row.epoch, row.tries = row.epoch + 1, 0
        self._execute("INSERT INTO aside VALUES (?, ?, ?, ?)", row.epoch, cursor.position, body)
        self._execute("DELETE FROM aside WHERE log = ? AND epoch <= ?", row.epoch - self._retention.set_aside)
        self._execute("UPDATE entries SET body = NULL WHERE log = ? AND position = ?", cursor.position)
        self._save()

    def delete(self) -> bool:
        return self._execute("DELETE FROM logs WHERE id = ?").rowcount > 0

    def _keep_claim(self, position: int, claim: Claim) -> None:
        self._execute("INSERT INTO claims VALUES (?, ?, ?, ?)", position, *claim)
        self._row.claim_count += 1
        while self._row.claim_count > self._retention.keys:
            [(oldest,)] = self._execute("SELECT min(position) FROM claims WHERE log = ?")
            self._execute("DELETE FROM claims WHERE log = ? AND position = ?", oldest)
            self._row.claim_count -= 1

    def _keep_reply(self, position: int, reply: bytes) -> None:
        row, kept = self._row, self._retention
        self._execute("INSERT INTO replies VALUES (?, ?, ?)", position, reply)
        row.reply_count, row.reply_bytes = row.reply_count + 1, row.reply_bytes + len(reply)
        while row.reply_count > kept.keys or row.reply_bytes - len(reply) > kept.reply_bytes:
            [(oldest, size)] = self._execute(
                "SELECT position, length(body) FROM replies WHERE log = ? ORDER BY position LIMIT 1"
            )
            self._execute("DELETE FROM replies WHERE log = ? AND position = ?", oldest)
            row.reply_count, row.reply_bytes = row.reply_count - 1, row.reply_bytes - size

    def _keep_checkpoint(self, position: int, checkpoint: Checkpoint) -> None:
        row = self._row
        row.base, row.base_chain, row.checkpoint = row.checkpoint, self._chain_at(row.checkpoint), position
        self._execute("DELETE FROM entries WHERE log = ? AND position <= ?", row.base)
        self._execute("REPLACE INTO states VALUES (?, ?)", checkpoint.state)
        for name, content in checkpoint.put.items():
            self._execute("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", name, content)
        for name in checkpoint.drop:
            self._execute("DELETE FROM blobs WHERE log = ? AND name = ?", name)

    def _holds(self, cursor: Cursor) -> bool:
        row = self._row
        return (
            row.base <= cursor.position <= row.last
            and (cursor.epoch == row.epoch or cursor.position == 0)
            and self._chain_at(cursor.position) == cursor.chain
        )

    def _is_next_to_commit(self, cursor: Cursor) -> bool:
        return cursor.position == self._row.committed + 1 and self._holds(cursor)

    def _chain_at(self, position: int) -> str:
        if position == self._row.base:
            return self._row.base_chain
        [(chain,)] = self._execute("SELECT chain FROM entries WHERE log = ? AND position = ?", position)
        return str(chain)

    def _tail(self, after: Cursor) -> Tail:
        rows = self._execute(
            "SELECT position, chain, body FROM entries WHERE log = ? AND position > ? ORDER BY position", after.position
        )
        entries = [Entry(Cursor(position, chain, self._row.epoch), body) for position, chain, body in rows]
        return Tail(entries, self._row.committed)

    def _save(self) -> None:
        self._db.execute(UPDATE_ROW, vars(self._row))

    def _execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        """The statement's first parameter is this log."""
        return self._db.execute(statement, (self._row.id, *values))

    def _bytes(self, query: str, *values: object) -> bytes | None:
        found = self._execute(query, *values).fetchone()
        return found[0] if found else None
