"""A try that the store cuts short says nothing against the batch."""

import asyncio
from contextlib import suppress

import pytest

from aloof.model.errors import Unavailable
from aloof.store.base import Cursor, Draft, Retention
from aloof.store.open import open_store
from aloof.streams import tries
from tests.support.server import events, post, problem, seen, wait_for


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(tries, "PULSE_SECONDS", 0.02)
    monkeypatch.setattr(tries, "SILENCE_SECONDS", 0.5)


def fail(monkeypatch, store, operation, times, after_it_ran):
    real, left = getattr(store, operation), iter(range(times))

    async def failing(*arguments):
        if next(left, None) is None:
            return await real(*arguments)
        if after_it_ran:
            await real(*arguments)
        raise Unavailable("The connection broke.", "Try again.")

    monkeypatch.setattr(store, operation, failing)


@pytest.mark.parametrize(("commits", "counts"), [(tries.TRIES + 4, 0), (3, tries.TRIES + 1)])
def test_a_batch_outlasts_failed_commits_and_counts_whose_replies_are_lost(api, monkeypatch, commits, counts):
    runtime = api.app.state.runtime
    api.put("/v1/streams/web", json={}).raise_for_status()
    fail(monkeypatch, runtime.store, "commit", commits, after_it_ran=False)
    fail(monkeypatch, runtime.store, "count_try", counts, after_it_ran=True)
    problem(post(api, "web", {"x": 1}), 503)
    api.portal.call(runtime.streams.residents.release, True)  # Now it is as if another process had left the batch.
    wait_for(lambda: api.get("/v1/streams/web").is_success)
    assert (seen(api, "web"), events(api)) == (1, [])


@pytest.mark.anyio
async def test_a_batch_is_kept_while_those_who_hold_its_tries_keep_coming_back(redis_url):
    store = open_store(redis_url, retention=Retention(), accept_data_loss=False)
    await store.check()
    (entry,) = (await store.append("web", Cursor(), Draft("0" * 32, b"body"))).tail.entries

    async def attempt(trier):
        with suppress(Unavailable):
            async with tries.counted_try(store, "web", entry, trier):
                await store.read("web", Cursor())
                raise Unavailable("The commit failed.", "Try again.")

    holders = [tries.Trier() for _ in range(tries.TRIES)]
    await asyncio.gather(*map(attempt, holders))
    latecomer = asyncio.create_task(attempt(tries.Trier()))
    for holder in holders * 10:
        await attempt(holder)
        await asyncio.sleep(0.05)
    assert not latecomer.done()
    assert (await store.read("web", Cursor())).entries == [entry]
    latecomer.cancel()
    await store.close()
