"""The one thread that touches the database. Calls that arrive together share a transaction, and so an fsync."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from aloof.model.errors import Unavailable
from aloof.store.batching import Batcher, Call
from aloof.store.rules import not_open
from aloof.store.sqlite.file import connect, explain

Result = TypeVar("Result")
Job = Callable[[sqlite3.Connection], object]


class Worker:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._batcher = Batcher(self._serve)
        self._thread: ThreadPoolExecutor | None = None
        self._db: sqlite3.Connection | None = None

    async def open(self) -> None:
        if self._db is None:
            self._thread = self._thread or ThreadPoolExecutor(max_workers=1, thread_name_prefix="aloof-sqlite")
            await asyncio.wrap_future(self._thread.submit(self._connect))

    async def close(self) -> None:
        await self._batcher.finish()
        thread, self._thread = self._thread, None
        if thread is not None:
            closed = thread.submit(self._disconnect)
            thread.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(closed))

    async def run(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        """Do all of a job or none of it, and return once that is on disk."""
        result: Result = await self._batcher.submit(job)
        return result

    async def _serve(self, batch: list[Call[Job]]) -> None:
        if self._thread is None or self._db is None:
            raise not_open(str(self._path))
        jobs = [call.request for call in batch]
        results = await asyncio.wrap_future(self._thread.submit(self._transact, self._db, jobs))
        for call, result in zip(batch, results, strict=True):
            call.settle(result)

    def _connect(self) -> None:
        try:
            self._db = self._db or connect(self._path)
        except (sqlite3.Error, OSError) as error:
            raise explain(error, self._path) from error

    def _disconnect(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            db.close()

    def _transact(self, db: sqlite3.Connection, jobs: list[Job]) -> list[object]:
        try:
            with db:
                db.execute("BEGIN")
                return [_attempt(db, job) for job in jobs]
        except sqlite3.Error as error:
            if len(jobs) > 1:  # A full disk undoes the whole transaction. Alone, reads and small writes may succeed.
                return [result for job in jobs for result in self._transact(db, [job])]
            fault = explain(error, self._path)
            return [Unavailable(fault.cause, fault.remedy)]


def _attempt(db: sqlite3.Connection, job: Job) -> object:
    db.execute("SAVEPOINT job")
    try:
        result = job(db)
    except sqlite3.Error:
        raise
    except Exception as error:
        db.execute("ROLLBACK TO job")
        result = error
    db.execute("RELEASE job")
    return result
