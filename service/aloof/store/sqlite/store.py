"""The `Store` interface over one SQLite file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from aloof.store.base import (
    Appended,
    Cursor,
    Draft,
    Event,
    EventPage,
    Outcome,
    Receipt,
    Retention,
    Snapshot,
    Tail,
    Trail,
)
from aloof.store.feed import Chunk, Mark, read_page
from aloof.store.sqlite import receivers
from aloof.store.sqlite.events import Feed, publish, scan
from aloof.store.sqlite.log import Log
from aloof.store.sqlite.worker import Result, Worker


class SqliteStore:
    def __init__(self, path: Path, retention: Retention) -> None:
        self.path, self.description = path, f"sqlite:///{path}"
        self._retention = retention
        self._worker = Worker(path)
        self._triers: dict[str, dict[str, int]] = {}  # A token does not outlive the one process that has the file.
        self._announced: set[str] = set()

    async def check(self) -> None:
        await self._worker.open()

    async def close(self) -> None:
        await self._worker.close()

    async def load(self, log: str) -> Snapshot:
        return await self._on(log, Log.load)

    async def read(self, log: str, after: Cursor) -> Tail:
        return await self._on(log, lambda it: it.read(after))

    async def append(self, log: str, after: Cursor, draft: Draft) -> Appended:
        return await self._on(log, lambda it: it.append(after, draft))

    async def commit(self, log: str, outcomes: Sequence[Outcome], summary: bytes) -> int:
        return await self._on(log, lambda it: it.commit(outcomes, summary))

    async def fetch(self, log: str, names: Sequence[str]) -> list[bytes | None]:
        return await self._on(log, lambda it: it.fetch(names))

    async def notes(self, log: str, names: Sequence[str] | None = None) -> dict[str, bytes] | None:
        return await self._on(log, lambda it: it.notes(names))

    async def due(self, now: int) -> list[str]:
        query = "SELECT name FROM logs WHERE due <= ?"
        return await self._worker.run(lambda db: sorted(name for (name,) in db.execute(query, (now,))))

    async def recall(self, log: str, key: str) -> Receipt | None:
        return await self._on(log, lambda it: it.recall(key))

    async def count_try(self, log: str, cursor: Cursor, token: str) -> int:
        return await self._on(log, lambda it: it.count_try(cursor, self._triers.setdefault(log, {}), token))

    async def count_pulses(self, log: str, cursor: Cursor, more: int) -> int | None:
        return await self._on(log, lambda it: it.count_pulses(cursor, more))

    async def set_aside(self, log: str, cursor: Cursor) -> None:
        await self._on(log, lambda it: it.set_aside(cursor))

    async def delete(self, log: str) -> bool:
        return await self._on(log, Log.delete)

    async def trail(self, log: str) -> Trail | None:
        return None

    async def announce(self, name: str, event: Event) -> None:
        if name not in self._announced:
            await self._worker.run(lambda db: publish(db, [event], self._retention))
            self._announced.add(name)

    async def summaries(self) -> dict[str, bytes]:
        return await self._worker.run(lambda db: dict(db.execute("SELECT name, summary FROM logs WHERE committed > 0")))

    async def count_logs(self) -> int:
        query = "SELECT count(*) FROM logs WHERE committed > 0"
        return await self._worker.run(lambda db: int(db.execute(query).fetchone()[0]))

    async def watermark(self, log: str) -> int:
        query = "SELECT coalesce(max(committed), 0) FROM logs WHERE name = ?"
        return await self._worker.run(lambda db: int(db.execute(query, (log,)).fetchone()[0]))

    async def sweep(self) -> list[str]:
        query = "SELECT name FROM logs WHERE committed < last ORDER BY name"
        return await self._worker.run(lambda db: [name for (name,) in db.execute(query)])

    async def events(self, after: str | None, stream: str | None, limit: int) -> EventPage:
        return await read_page(partial(self._scan_events, ""), after, stream, limit)

    async def incident_events(self, after: str | None, limit: int) -> EventPage:
        return await read_page(partial(self._scan_events, "incident_"), after, None, limit)

    async def lease(self, receiver: str, holder: str, milliseconds: int) -> bool:
        return await self._worker.run(lambda db: receivers.lease(db, receiver, holder, milliseconds))

    async def progress(self, receiver: str) -> bytes | None:
        return await self._worker.run(lambda db: receivers.load(db, receiver))

    async def save_progress(self, receiver: str, holder: str, progress: bytes, events: Sequence[Event]) -> bool:
        return await self._worker.run(
            lambda db: receivers.save(db, receiver, holder, progress, events, self._retention)
        )

    async def _on(self, log: str, action: Callable[[Log], Result]) -> Result:
        return await self._worker.run(lambda db: action(Log(db, log, self._retention)))

    async def _scan_events(self, feed: Feed, after: Mark, stream: str | None, count: int) -> Chunk:
        return await self._worker.run(lambda db: scan(db, feed, after, stream, count))
