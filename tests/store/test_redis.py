"""Keys, staging and the relay."""

import asyncio
import random
from contextlib import suppress

import pytest
from redis.crc import key_slot

from aloof.model.errors import Unavailable
from aloof.store.base import TRAIL_ENTRIES, Checkpoint, Diverged, Outcome, Retention, Trail
from aloof.store.redis import keys, scripts
from aloof.store.redis.link import Link
from tests.store.helpers import START, add, add_many, busy_round, draft, emit, numbered, numbers_after, opened

pytestmark = pytest.mark.anyio

PUBLISHED = keys.published_key(keys.partition_of("a"))
LASTING_KEYS = {keys.FORMAT_KEY, *keys.EVENT_KEYS, PUBLISHED}
LASTING_KEYS |= {keys.partition_key(keys.partition_of("a"), part) for part in ("relayed", "deleted")}


@pytest.fixture
def admin(redis_server):
    with redis_server.client() as client:
        yield client


@pytest.fixture
async def store(redis_url):
    async with opened(redis_url) as store:
        yield store


@pytest.fixture
def before(monkeypatch):
    """Arranges for an action to come just before the next run of a script."""
    run, actions = Link.run, {}

    async def intercepted(link, script, *arguments, **options):
        if action := actions.pop(script, None):
            await action()
        return await run(link, script, *arguments, **options)

    monkeypatch.setattr(Link, "run", intercepted)
    return actions.__setitem__


async def die():
    raise Unavailable("The process died.", "")


def stored_keys(admin) -> set[str]:
    return {key.decode() for key in admin.scan_iter()}


def bulky(cursor) -> Outcome:
    blobs = {name: bytes(scripts.CALL_BYTES) for name in "xyz"}
    return Outcome(cursor, numbered("a", range(1200)), checkpoint=Checkpoint(b"s", blobs))


@pytest.mark.parametrize("name", ["cpu", "", "{}", "{other}", "}{", "水"])
def test_a_log_and_its_partition_share_one_slot(name):
    together = (*keys.history_keys(name), *keys.outbox_keys(keys.partition_of(name)))
    assert len({key_slot(key.encode()) for key in together}) == 1
    assert len({key_slot(key.encode()) for key in keys.EVENT_KEYS}) == 1


def test_the_layout_is_stable():
    assert keys.log_keys("123456789")[0] == "aloof:{38}:log:123456789"


async def test_events_are_a_plain_redis_stream(store, admin):
    await emit(store, "a", [7])
    [(_, fields)] = admin.xrange("aloof:{events}")
    assert fields == {b"stream": b"a", b"type": b"anomaly", b"event": b"7"}


async def test_steady_use_keeps_a_steady_size_and_delete_leaves_nothing(redis_url, admin):
    def lengths():
        commands = {b"hash": admin.hlen, b"list": admin.llen, b"stream": admin.xlen, b"string": admin.strlen}
        return {key: commands[admin.type(key)](key) for key in stored_keys(admin) - {PUBLISHED}}

    async with opened(redis_url, retention=Retention(events=10, keys=5, reply_bytes=1000, set_aside=2)) as store:
        cursor, sizes = START, []
        for _ in range(2):
            for _ in range(10):
                cursor = await busy_round(store, "a", cursor)
            sizes.append(lengths())
        assert sizes[0] == sizes[1]
        assert {admin.ttl(key) for key in stored_keys(admin)} == {-1}
        await store.delete("a")
    assert stored_keys(admin) == LASTING_KEYS


async def test_many_callers_share_one_connection_and_few_round_trips(store, admin):
    earlier = admin.info("stats")
    await asyncio.gather(*(add(store, f"log{number}") for number in range(1000)))
    later = admin.info("stats")
    assert later["total_connections_received"] == earlier["total_connections_received"]
    assert later["total_reads_processed"] - earlier["total_reads_processed"] < 500
    assert len(await store.sweep()) == 1000


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("heir", ["sweep", "losing commit", "sweep after delete"])
async def test_an_interrupted_relay_is_finished_exactly_once(store, redis_url, before, published, heir):
    async def die_after_publishing():
        before(scripts.TAKE, die)

    outcomes = [Outcome(await add(store, "a"), numbered("a", range(1200)))]
    before(scripts.PUBLISH, die_after_publishing if published else die)
    with pytest.raises(Unavailable):
        await store.commit("a", outcomes, b"")
    assert bool(await numbers_after(store)) == published
    async with opened(redis_url) as other:
        if heir == "sweep after delete":
            await other.delete("a")
        assert not await (other.commit("a", outcomes, b"") if heir == "losing commit" else other.sweep())
        assert await numbers_after(other) == list(range(1200))


async def test_a_relay_that_was_overtaken_repeats_nothing(store, redis_url, before):
    async with opened(redis_url) as other:
        before(scripts.PUBLISH, lambda: emit(other, "a", [2]))
        await emit(store, "a", [1])
    assert await numbers_after(store) == [1, 2]


async def test_replicas_racing_in_one_partition_publish_each_event_once(store, redis_url):
    logs = [name for name in map(str, range(1000)) if keys.partition_of(name) == 0][:6]

    async def replica(log):
        async with opened(redis_url) as own:
            for number in range(30):
                await emit(own, log, [number])
                assert await numbers_after(own, stream=log) == list(range(number + 1))

    await asyncio.gather(*map(replica, logs))
    assert len(await numbers_after(store)) == 6 * 30


@pytest.mark.parametrize("lost", ["the commits", "the taking", "the events", "both"])
async def test_the_relay_goes_on_and_repeats_nothing_when_one_node_goes_back(store, redis_server, before, lost):
    partition, go_back = keys.partition_key(keys.partition_of("a"), "*"), []

    async def note(pattern):
        go_back.append(redis_server.snapshot(pattern))

    cursors = await add_many(store, "a", 5)
    outcomes = [Outcome(cursor, numbered("a", [cursor.position])) for cursor in cursors]
    await store.commit("a", outcomes[:1], b"")
    if lost == "the taking":
        before(scripts.TAKE, lambda: note(partition))
    else:
        await note({"the commits": partition, "the events": "aloof:{events}*", "both": "*"}[lost])
    for count in (2, 3, 4):
        await store.commit("a", outcomes[:count], b"")
    go_back[0]()
    await store.sweep()
    await store.commit("a", outcomes, b"")
    assert await numbers_after(store) == ([1, 5] if lost == "the events" else [1, 2, 3, 4, 5])


async def test_a_parcel_that_is_made_again_does_not_take_unpublished_ones_with_it(store, redis_server, before):
    other = next(name for name in map(str, range(1000)) if keys.partition_of(name) == keys.partition_of("a"))
    again, fresh = [[Outcome(await add(store, log), numbered(log, [at]))] for at, log in enumerate(["a", other])]
    go_back = redis_server.snapshot(keys.partition_key(keys.partition_of("a"), "*"))
    await store.commit("a", again, b"")
    go_back()
    before(scripts.TAKE, die)
    with pytest.raises(Unavailable):
        await store.commit(other, fresh, b"")
    await store.commit("a", again, b"")
    assert await numbers_after(store) == [0, 1]


async def test_the_trail_and_the_names_of_published_parcels_are_bounded(store, admin):
    cursors = [await add(store, "a")]
    while len(cursors) < TRAIL_ENTRIES + 50:
        cursors += await asyncio.gather(*(add(store, "a", cursors[-1]) for _ in range(16)))
    outcomes = [Outcome(it, numbered("a", [1] * (it.position < 1100))) for it in cursors[:-20]]
    await store.commit("a", outcomes + [Outcome(it, checkpoint=Checkpoint(b"")) for it in cursors[-20:-10]], b"")
    marks = "".join(cursor.chain[:8] for cursor in cursors[-TRAIL_ENTRIES:]).encode()
    assert await store.trail("a") == Trail(len(cursors), marks, 0)
    assert admin.hstrlen(keys.log_keys("a")[0], "trail") == len(marks)
    assert (admin.zcard(PUBLISHED), len(await numbers_after(store))) == (scripts.REMEMBERED_NAMES, 1099)


@pytest.mark.parametrize("ending", ["another commit", "set aside", "delete"])
async def test_staged_pieces_are_hidden_and_never_orphaned(store, admin, before, ending):
    cursor = await add(store, "a")
    sizes = []
    for _ in range(2):
        before(scripts.COMMIT, die)
        with pytest.raises(Unavailable):
            await store.commit("a", [bulky(cursor)], b"")
        sizes.append({key: admin.hlen(key) for key in stored_keys(admin) if "blobs" in key or "parcels" in key})
    assert sizes[0] == sizes[1]
    assert len(sizes[0]) == 2
    assert (await store.sweep(), await store.fetch("a", ["x"]), await numbers_after(store)) == (["a"], [None], [])
    match ending:
        case "another commit":
            await store.commit("a", [Outcome(cursor)], b"")
            assert await store.commit("a", [bulky(cursor)], b"") == 0
        case "set aside":
            await store.set_aside("a", cursor)
        case "delete":
            await store.delete("a")
            with pytest.raises(Diverged):
                await store.commit("a", [bulky(cursor)], b"")
    assert not [key for key in stored_keys(admin) if key in sizes[0] or "staged" in key]


async def test_a_commit_whose_staged_pieces_were_lost_applies_nothing(store, admin, before):
    async def lose_blobs():
        admin.delete(keys.partition_key(keys.partition_of("a"), "blobs:a"))

    outcomes = [bulky(await add(store, "a"))]
    before(scripts.COMMIT, lose_blobs)
    with pytest.raises(Diverged):
        await store.commit("a", outcomes, b"")
    assert await store.commit("a", outcomes, b"") == 1
    assert await store.fetch("a", "xyz") == list(outcomes[0].checkpoint.put.values())
    assert await numbers_after(store) == list(range(1200))


async def test_an_event_cursor_outlives_a_flush(redis_url, admin):
    async with opened(redis_url, retention=Retention(events=3)) as store:
        await emit(store, "a", range(20))
        reader = (await store.events("now", None, 1)).next
        admin.flushall()
        await emit(store, "a", range(5))
        assert (await numbers_after(store, reader), (await store.events(reader, None, 9)).missed) == ([2, 3, 4], 2)


def large(parts: float) -> bytes:
    return random.Random(parts).randbytes(int(parts * scripts.CALL_BYTES))


@pytest.mark.parametrize("parts", [1, 2, 2.5])
async def test_large_values_are_kept_in_parts_which_go_with_them(store, admin, parts):
    blobs, content = keys.partition_key(keys.partition_of("a"), "blobs:a"), large(parts)
    first = await add(store, "a", body=content)
    await store.commit("a", [Outcome(first, checkpoint=Checkpoint(b"", {"x": content}))], b"")
    assert max(map(len, admin.hvals(blobs))) == scripts.CALL_BYTES
    second = await add(store, "a", first, content[::-1])
    assert [entry.body for entry in (await store.read("a", START)).entries] == [content, content[::-1]]
    assert await store.fetch("a", ["x", "y", "x"]) == [content, None, content]
    await store.commit("a", [Outcome(second, checkpoint=Checkpoint(b"", drop=["x"]))], b"")
    assert [entry.body for entry in (await store.read("a", first)).entries] == [content[::-1]]
    await store.set_aside("a", await add(store, "a", second, content))
    assert admin.lrange(keys.partition_key(keys.partition_of("a"), "aside:a"), 0, -1) == [content]
    [aside] = (await store.load("a")).tail.entries
    await store.commit("a", [Outcome(aside.cursor, checkpoint=Checkpoint(b""))], b"")
    assert not [key for key in stored_keys(admin) if "blobs" in key or "staged" in key]


@pytest.mark.parametrize("mishap", ["repeated key", "failure", "lost part", "death"])
async def test_a_large_body_that_is_not_appended_leaves_nothing(store, admin, before, mishap):
    async def lose_a_part():
        admin.hdel(blobs, max(admin.hkeys(blobs)))

    blobs, cursor = keys.partition_key(keys.partition_of("a"), "blobs:a"), await add(store, "a", key="aa")
    appending = store.append("a", cursor, draft(large(2.5), key="aa" if mishap == "repeated key" else None))
    if mishap == "repeated key":
        assert (await appending).receipt
    else:
        before(scripts.APPEND, lose_a_part if mishap == "lost part" else die)
        before(scripts.ABANDON, die if mishap == "death" else None)
        with pytest.raises(Diverged if mishap == "lost part" else Unavailable):
            await appending
    assert (await store.read("a", cursor)).entries == []
    if mishap == "death":
        assert await store.delete("a")
    assert not [key for key in stored_keys(admin) if "blobs" in key or "staged" in key]


async def test_a_large_append_may_be_repeated(store):
    repeated = draft(large(2))
    assert [(await store.append("a", START, repeated)).position for _ in range(2)] == [1, 1]
    assert [entry.body for entry in (await store.read("a", START)).entries] == [repeated.body]


@pytest.mark.parametrize(("own_parts", "other_parts"), [(2.5, 2.6), (2.5, 1.5), (2.5, 0.5), (0.5, 2.5)])
async def test_a_blob_is_never_made_of_two_senders_parts(store, before, own_parts, other_parts):
    """Replicas on other processors or versions may write the same checkpoint in other bytes."""

    def outcome(parts):
        return Outcome(cursor, checkpoint=Checkpoint(b"", {"x": large(parts), "y": large(1), "z": b"z"}))

    async def another_begins():
        async def stop_after_one_load():
            before(scripts.STAGE, die)

        before(scripts.STAGE, stop_after_one_load)
        with pytest.raises(Unavailable):
            await store.commit("a", [outcome(other_parts)], b"")

    cursor = await add(store, "a")
    before(scripts.COMMIT, another_begins)
    with suppress(Diverged):
        await store.commit("a", [outcome(own_parts)], b"")
    await store.commit("a", [outcome(own_parts)], b"")
    assert await store.fetch("a", ["x"]) == [large(own_parts)]


@pytest.mark.parametrize("by", ["commit", "sweep"])
async def test_an_upload_that_was_left_behind_goes_an_hour_later(store, admin, before, monkeypatch, by):
    monkeypatch.setattr("aloof.store.redis.store.CLEARING_SECONDS", 0)
    staged, cursor = keys.partition_key(keys.partition_of("a"), "staged:a"), await add(store, "a")
    before(scripts.APPEND, die)
    before(scripts.ABANDON, die)
    with pytest.raises(Unavailable):
        await store.append("a", cursor, draft(large(2.5)))
    await store.commit("a", [Outcome(cursor)], b"")
    await store.sweep()
    assert admin.hlen(staged) == 3
    for label, record in admin.hgetall(staged).items():
        position, sent = map(int, record.split())
        admin.hset(staged, label, f"{position} {sent - 3601}")
    await (store.sweep() if by == "sweep" else store.commit("a", [Outcome(await add(store, "a", cursor))], b""))
    assert not [key for key in stored_keys(admin) if "blobs" in key or "staged" in key]
    await store.sweep()
    assert not [key for key in stored_keys(admin) if "uploads" in key]
