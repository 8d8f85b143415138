"""What every store must do."""

import asyncio

import pytest

from aloof.model.errors import InvalidInput, Unavailable
from aloof.store.base import (
    Checkpoint,
    Cursor,
    Diverged,
    Draft,
    Entry,
    Event,
    Outcome,
    Receipt,
    Retention,
    Snapshot,
    Tail,
)
from aloof.store.open import open_store
from tests.store.helpers import START, add, add_many, draft, emit, numbered, numbers_after, opened

pytestmark = pytest.mark.anyio

EMPTY = Snapshot(START, None, Tail([], 0))


@pytest.fixture(params=["sqlite", "redis", "cluster", "sentinels"])
def store_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
async def store(store_url):
    async with opened(store_url) as store:
        yield store


async def test_a_store_serves_only_between_check_and_close(store_url):
    store = open_store(store_url)
    with pytest.raises(Unavailable):
        await store.load("a")
    await store.check()
    assert await store.load("a") == EMPTY
    await store.close()
    with pytest.raises(Unavailable):
        await store.load("a")


async def test_a_missing_log_is_empty_and_stays_missing(store):
    assert await store.read("a", START) == Tail([], 0)
    assert await store.fetch("a", ["x"]) == [None]
    assert await store.recall("a", "aa") is None
    assert await store.commit("a", [], b"s") == 0
    assert await store.count_try("a", Cursor(1, "ab"), "x") == 0
    assert (await store.summaries(), await store.sweep(), await store.delete("a")) == ({}, [], False)


async def test_append_returns_all_that_the_caller_has_not_seen(store):
    first = await add(store, "a", body=b"")
    appended = await store.append("a", START, draft(b"\0\xff"))
    assert (appended.position, appended.receipt) == (2, None)
    assert [entry.body for entry in appended.tail.entries] == [b"", b"\0\xff"]
    assert await store.read("a", first) == Tail(appended.tail.entries[1:], 0)


async def test_a_repeated_append_is_known_before_its_key_or_a_revision(store):
    repeated = draft(key="aa", revises=True)
    await store.append("a", START, repeated)
    again = await store.append("a", START, repeated)
    assert (again.position, again.receipt, len(again.tail.entries)) == (1, None, 1)


async def test_an_unseen_revision_voids_a_draft(store):
    [revision] = (await store.append("a", START, draft(revises=True))).tail.entries
    assert await store.append("a", START, draft(key="aa")) == (Tail([revision], 0), None, None)
    assert (await store.append("a", revision.cursor, draft(key="aa"))).position == 2


async def test_any_unseen_entry_voids_a_draft_that_has_to_be_next(store):
    first, next_only = await add(store, "a"), Draft("ab" * 16, b"", only_next=True)
    assert (await store.append("a", START, next_only)).position is None
    assert (await store.append("a", first, next_only)).tail.entries[0].cursor == first.followed_by(next_only.token)
    await add(store, "a")
    assert (await store.append("a", first, next_only)).position == 2


async def test_a_known_key_gets_a_receipt_and_then_the_reply(store):
    [entry] = (await store.append("a", START, draft(key="aa", revises=True))).tail.entries
    assert await store.append("a", START, draft(key="aa")) == (Tail([entry], 0), None, Receipt("f1", 1, None))
    await store.commit("a", [Outcome(entry.cursor, reply=("aa", b""))], b"")
    assert await store.recall("a", "aa") == Receipt("f1", 1, b"")
    assert await store.recall("b", "aa") is None


@pytest.mark.parametrize("change", [{"position": 2}, {"position": -1}, {"chain": "00"}, {"epoch": 1}])
async def test_a_cursor_from_another_history_diverges(store, change):
    wrong = (await add(store, "a"))._replace(**change)
    with pytest.raises(Diverged):
        await store.read("a", wrong)
    with pytest.raises(Diverged):
        await store.append("a", wrong, draft())
    with pytest.raises(Diverged):
        await store.commit("a", [Outcome(wrong)], b"")
    assert await store.count_try("a", wrong, "x") == 0
    assert len((await store.load("a")).tail.entries) == 1


async def test_commit_applies_only_what_lies_past_the_watermark(store):
    outcomes = [Outcome(cursor, numbered("a", [cursor.position])) for cursor in await add_many(store, "a", 3)]
    assert await store.commit("a", outcomes[:1], b"one") == 1
    assert await store.sweep() == ["a"]
    assert await store.commit("a", outcomes, b"three") == 2
    assert await store.commit("a", outcomes, b"late") == 0
    assert await numbers_after(store) == [1, 2, 3]
    assert (await store.summaries(), await store.sweep()) == ({"a": b"three"}, [])


async def test_notes_and_the_due_time_follow_the_commits(store):
    one, two, three = await add_many(store, "a", 3)
    outcomes = [
        Outcome(one, notes={"x": b"1", "y": b"1", "z": b"1"}, due=50),
        Outcome(two, notes={"x": b"2", "y": None}, due=2**52),
    ]
    assert await store.notes("a") is None
    await store.commit("a", outcomes[:1], b"")
    assert (await store.due(49), await store.due(50)) == ([], ["a"])
    for some in (outcomes, outcomes[:1]):
        await store.commit("a", some, b"")
    assert (await store.notes("a"), await store.notes("a", ["y", "z"])) == ({"x": b"2", "z": b"1"}, {"z": b"1"})
    assert (await store.due(2**52 - 1), await store.due(2**52)) == ([], ["a"])
    await store.commit("a", [Outcome(three)], b"")
    assert await store.due(2**52) == []
    await store.commit("a", [Outcome(await add(store, "a", three), due=1)], b"")
    await store.delete("a")
    await store.commit("b", [Outcome(await add(store, "b"))], b"")
    assert (await store.notes("a"), await store.notes("b"), await store.due(1)) == (None, {}, [])


@pytest.mark.parametrize("picked", [[1], [0, 2]])
async def test_commit_leaves_no_gap(store, picked):
    cursors = await add_many(store, "a", 3)
    with pytest.raises(Diverged):
        await store.commit("a", [Outcome(cursors[at], numbered("a", [at])) for at in picked], b"s")
    assert ((await store.read("a", START)).committed, await numbers_after(store)) == (0, [])


async def test_a_checkpoint_trims_through_the_one_before(store):
    one, two, three, four = await add_many(store, "a", 4)
    await store.commit("a", [Outcome(one), Outcome(two, checkpoint=Checkpoint(b"2", {"x": b"X", "y": b""}))], b"")
    assert len((await store.read("a", START)).entries) == 4
    await store.commit("a", [Outcome(three, checkpoint=Checkpoint(b"3", {"z": b"Z"}, ["x"]))], b"")
    assert await store.load("a") == Snapshot(three, b"3", Tail([Entry(four, b"body")], 3))
    assert await store.fetch("a", ["x", "y", "z"]) == [None, b"", b"Z"]
    assert len((await store.read("a", two)).entries) == 2
    for trimmed in (START, one):
        with pytest.raises(Diverged):
            await store.read("a", trimmed)


async def test_checkpoints_of_one_commit_apply_in_order(store):
    cursors = await add_many(store, "a", 4)
    checkpoints = [
        Checkpoint(b"1", {"lost": b"L"}),
        Checkpoint(b"2", {"x": b"X", "y": b"Y"}),
        Checkpoint(b"3", drop=["x", "y"]),
        Checkpoint(b"4", {"x": b"X"}),
    ]
    await store.commit("a", [Outcome(cursors[0])], b"")
    outcomes = [Outcome(cursor, checkpoint=it) for cursor, it in zip(cursors, checkpoints, strict=True)]
    assert await store.commit("a", outcomes, b"") == 3
    assert await store.fetch("a", ["lost", "x", "y"]) == [None, b"X", None]
    assert (await store.load("a")).state == b"4"
    with pytest.raises(Diverged):
        await store.read("a", cursors[1])


async def test_large_tails_checkpoints_and_bursts_come_back_whole(store):
    bodies = [bytes([at]) * 2**20 for at in range(5)] + [b"small"] * 600
    cursor = START
    for body in bodies:
        cursor = await add(store, "a", cursor, body)
    entries = (await store.append("a", START, draft(b"last"))).tail.entries
    assert [entry.body for entry in entries] == [*bodies, b"last"]
    assert (await store.load("a")).tail.entries == entries

    blobs = {f"b{at}": at.to_bytes(2) * (2**19 if at < 6 else 4) for at in range(9000)}
    outcomes = [Outcome(entry.cursor) for entry in entries[:-1]]
    outcomes.append(Outcome(entries[-1].cursor, numbered("a", range(20_000)), checkpoint=Checkpoint(b"", blobs)))
    assert await store.commit("a", outcomes, b"") == len(entries)
    assert await store.fetch("a", list(blobs)) == list(blobs.values())
    assert await numbers_after(store) == list(range(20_000))


async def test_tries_are_counted_once_each_and_for_the_next_entry_alone(store):
    one, two = await add_many(store, "a", 2)
    made = [(one, "x"), (two, "y"), (one, "y"), (one, "x"), (one, "y"), (one, "z")]
    assert [await store.count_try("a", *it) for it in made] == [1, 0, 2, 1, 2, 3]
    await store.commit("a", [Outcome(one)], b"")
    assert [await store.count_try("a", cursor, "z") for cursor in (one, two)] == [0, 1]


async def test_pulses_are_counted_only_for_the_next_entry_to_commit(store):
    one, two = await add_many(store, "a", 2)
    assert [await store.count_pulses("a", one, more) for more in (0, 1, 1, 0)] == [0, 1, 2, 2]
    assert await store.count_pulses("a", two, 1) is None
    await store.commit("a", [Outcome(one)], b"")
    assert await store.count_pulses("a", one, 0) is None


async def test_setting_aside_starts_one_new_epoch(store):
    one, two = await add_many(store, "a", 2)
    later_one, later_two = one._replace(epoch=1), two._replace(epoch=1)
    await store.count_try("a", one, "x")
    for cursor in (two, one, one, later_one):
        await store.set_aside("a", cursor)
    tail = Tail([Entry(later_one, None), Entry(later_two, b"body")], 0)
    assert await store.load("a") == Snapshot(Cursor(epoch=1), None, tail)
    assert await store.read("a", START) == tail
    assert await store.count_try("a", later_one, "x") == 1
    with pytest.raises(Diverged):
        await store.commit("a", [Outcome(one)], b"")
    assert await store.commit("a", [Outcome(later_one)], b"") == 1


async def test_delete_leaves_only_events(store):
    cursor = await add(store, "a", key="aa")
    await store.commit("a", [Outcome(cursor, numbered("a", [1]), ("aa", b"r"), Checkpoint(b"s", {"x": b"X"}))], b"s")
    await add(store, "a", cursor)
    assert [await store.delete("a"), await store.delete("a")] == [True, False]
    assert (await store.load("a"), await store.summaries(), await store.sweep()) == (EMPTY, {}, [])
    await add(store, "a")
    assert (await store.fetch("a", ["x"]), await store.recall("a", "aa")) == ([None], None)
    assert await numbers_after(store) == [1]
    with pytest.raises(Diverged):
        await store.read("a", cursor)


async def test_any_text_names_a_log(store):
    names = ["", "{a}", "}{", "a", "A", "a:heads", "heads:a", "a b\n\0", "température/水", "*", "1", "1.0"]
    for number, name in enumerate(names):
        await emit(store, name, [number])
    assert set(await store.summaries()) == set(names)
    assert [await numbers_after(store, stream=name) for name in names] == [[at] for at in range(len(names))]


async def test_concurrent_callers_each_count_once(store):
    async def post(number):
        log = f"log{number % 7}"
        entries = (await store.append(log, START, draft(b"%d" % number))).tail.entries
        return await store.commit(log, [Outcome(it.cursor, [Event(log, "t", it.body)]) for it in entries], b"")

    *applied, failure = await asyncio.gather(
        *map(post, range(300)), store.read("log0", Cursor(1, "00")), return_exceptions=True
    )
    assert (sum(applied), type(failure)) == (300, Diverged)
    assert sorted(await numbers_after(store)) == list(range(300))


async def test_a_caller_that_gives_up_does_not_disturb_the_others(store):
    cursors = [await add(store, log) for log in "ab"]
    quitter, stayer = (asyncio.create_task(store.read(log, START)) for log in "ab")
    for _ in range(2):
        await asyncio.sleep(0)
    quitter.cancel()
    assert (await stayer).entries[0].cursor == cursors[1]


async def test_only_the_newest_keys_are_kept(store_url):
    async with opened(store_url, retention=Retention(keys=2)) as store:
        for key in ("aa", "bb", None, "cc"):
            await add(store, "a", key=key)
        assert [bool(await store.recall("a", key)) for key in ("aa", "bb", "cc")] == [False, True, True]
        assert (await add(store, "a", key="aa")).position == 5


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(("sizes", "kept"), [([4, 4, 6, 99], [4, 6, 99]), ([1, 11, 2], [2]), ([5, 5, 5], [5, 5, 5])])
async def test_replies_are_dropped_oldest_first(store_url, sizes, kept, together):
    async with opened(store_url, retention=Retention(reply_bytes=10)) as store:
        replies = {f"{at}a": bytes(size) for at, size in enumerate(sizes)}
        outcomes = [Outcome(await add(store, "a", key=key), reply=(key, reply)) for key, reply in replies.items()]
        for group in [outcomes] if together else [[outcome] for outcome in outcomes]:
            await store.commit("a", group, b"")
        expected = [None] * (len(sizes) - len(kept)) + [bytes(size) for size in kept]
        assert [(await store.recall("a", key)).reply for key in replies] == expected


async def test_events_resume_from_any_cursor(store):
    before = await store.events("now", None, 10)
    await emit(store, "a", range(5))
    page = await store.events(before.next, None, 3)
    assert ([event for _, event in page.events], page.missed) == (numbered("a", range(3)), 0)
    assert await numbers_after(store, page.events[0][0]) == [1, 2, 3, 4]
    assert await numbers_after(store, page.next) == [3, 4]
    now = await store.events("now", None, 10)
    assert now == await store.events(now.next, None, 10) == ([], now.next, 0)
    await emit(store, "b", [5])
    assert await numbers_after(store, now.next) == [5]


async def test_a_filtered_read_scans_until_it_finds_a_match(store):
    for log, numbers in [("noise", range(1700)), ("a", [1, 2]), ("noise", range(700))]:
        await emit(store, log, numbers)
    first = await store.events(None, "a", 1)
    second = await store.events(first.next, "a", 5)
    assert [event for _, event in first.events + second.events] == numbered("a", [1, 2])
    assert second.next == (await store.events("now", None, 1)).next


async def test_missed_events_are_counted_once(store_url):
    async with opened(store_url, retention=Retention(events=3)) as store:
        start = (await store.events("now", None, 1)).next
        await emit(store, "a", [1, 2])
        seen = (await store.events(None, None, 1)).next
        await emit(store, "a", range(3, 11))
        assert await numbers_after(store, seen) == [8, 9, 10]
        assert [(await store.events(after, None, 1)).missed for after in (None, start, seen)] == [0, 7, 6]
        for stream, limit in [(None, 1), ("other", 1)]:
            page = await store.events(seen, stream, limit)
            assert (page.missed, (await store.events(page.next, stream, limit)).missed) == (6, 0)


async def test_a_cursor_from_elsewhere_starts_at_the_oldest_event(store):
    await emit(store, "a", [1, 2])
    era = (await store.events("now", None, 1)).next.split("-")[0]
    for cursor in ("abc-1-1", f"{era}-999999999999999-1"):
        assert await numbers_after(store, cursor) == [1, 2]


@pytest.mark.parametrize("text", ["", "junk", "1-2", "a-1-1\n", "a-1-" + "9" * 30, "a-1-٣"])
async def test_text_that_is_no_cursor_is_refused(store, text):
    with pytest.raises(InvalidInput):
        await store.events(text, None, 1)


async def test_everything_survives_reopening(store_url):
    async with opened(store_url) as store:
        await emit(store, "a", [1, 2])
        await add(store, "a")
        snapshot, page = await store.load("a"), await store.events(None, None, 1)
    async with opened(store_url) as store:
        assert (await store.load("a"), await numbers_after(store, page.next)) == (snapshot, [2])


async def test_incident_events_have_a_feed_that_other_events_cannot_crowd(store_url):
    async with opened(store_url, retention=Retention(events=5, incident_events=3)) as store:
        start = (await store.incident_events("now", 1)).next
        incidents = [Event("a", "aloof.incident.opened", b"%d" % number) for number in range(5)]
        first, second = await add_many(store, "a", 2)
        for _ in range(2):
            await store.commit("a", [Outcome(first, [*incidents[:2], *numbered("a", range(50))])], b"")
        page = await store.incident_events(start, 10)
        assert ([event for _, event in page.events], page.missed) == (incidents[:2], 0)
        await store.commit("a", [Outcome(second, incidents[2:])], b"")
        assert [event for _, event in (await store.incident_events(page.next, 2)).events] == incidents[2:4]
        assert (await store.incident_events(start, 10)).missed == 2
        assert await numbers_after(store) == [48, 49, 2, 3, 4]


async def test_an_announcement_is_published_once_for_each_name(store):
    for name, event in zip("aab", numbered("a", range(3)), strict=True):
        await store.announce(name, event)
    assert await numbers_after(store) == [0, 2]


async def test_only_the_holder_of_a_lease_saves_progress(store):
    assert await store.progress("r") is None
    assert not await store.save_progress("r", "one", b"early", [])
    assert [await store.lease("r", holder, 60_000) for holder in ("one", "two", "one")] == [True, False, True]
    assert await store.lease("other", "two", 60_000)
    for _ in range(2):
        assert await store.save_progress("r", "one", b"\0first", numbered("", [1]))
    assert not await store.lease("r", "two", 0)
    assert await store.lease("r", "one", 20)
    await asyncio.sleep(0.03)
    assert await store.lease("r", "two", 60_000)
    assert not await store.save_progress("r", "one", b"late", numbered("", [2]))
    assert (await store.progress("r"), await numbers_after(store)) == (b"\0first", [1])


async def test_progress_outlives_the_process(store_url):
    async with opened(store_url) as store:
        await store.lease("r", "one", 60_000)
        await store.save_progress("r", "one", b"kept", [])
        await store.lease("r", "one", 0)
    async with opened(store_url) as store:
        assert await store.lease("r", "two", 60_000)
        assert await store.progress("r") == b"kept"
