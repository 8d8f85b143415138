"""Short ways to open a store and fill it."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import pytest

from aloof.model.errors import UnfitStore
from aloof.store.base import Checkpoint, Claim, Cursor, Draft, Event, Outcome, Store
from aloof.store.open import open_store

START = Cursor()


@asynccontextmanager
async def opened(url: str, **options: Any) -> AsyncIterator[Store]:
    store = open_store(url, **options)
    try:
        await store.check()
        yield store
    finally:
        await store.close()


async def refusal_of(url: str) -> str:
    with pytest.raises(UnfitStore) as refusal:
        async with opened(url):
            pass
    return str(refusal.value)


def draft(body: bytes = b"body", *, revises: bool = False, key: str | None = None) -> Draft:
    return Draft(secrets.token_hex(16), body, revises, Claim(key, "f1") if key else None)


async def add(store: Store, log: str, after: Cursor = START, body: bytes = b"body", key: str | None = None) -> Cursor:
    appended = await store.append(log, after, draft(body, key=key))
    assert appended.position == appended.tail.entries[-1].cursor.position
    return appended.tail.entries[-1].cursor


async def add_many(store: Store, log: str, count: int) -> list[Cursor]:
    cursors = [START]
    for _ in range(count):
        cursors.append(await add(store, log, cursors[-1]))
    return cursors[1:]


def numbered(stream: str, numbers: Sequence[int]) -> list[Event]:
    return [Event(stream, "anomaly", b"%d" % number) for number in numbers]


async def emit(store: Store, log: str, numbers: Sequence[int]) -> None:
    cursor = await add(store, log, (await store.load(log)).cursor)
    await store.commit(log, [Outcome(cursor, numbered(log, numbers), checkpoint=Checkpoint(b""))], b"")


async def numbers_after(store: Store, after: str | None = None, stream: str | None = None) -> list[int]:
    return [int(event.body) for _, event in (await store.events(after, stream, 10**6)).events]


async def busy_round(store: Store, log: str, after: Cursor) -> Cursor:
    """One entry that uses everything that a log can hold."""
    key, position = secrets.token_hex(16), after.position + 1
    cursor = await add(store, log, after, bytes(2000), key)
    await store.count_try(log, cursor, "x")
    await store.set_aside(log, cursor)
    cursor = cursor._replace(epoch=cursor.epoch + 1)
    checkpoint = Checkpoint(bytes(2000), {f"blob{position}": bytes(5000)}, [f"blob{position - 1}"])
    assert await store.commit(log, [Outcome(cursor, numbered(log, range(3)), (key, bytes(500)), checkpoint)], b"s") == 1
    return cursor
