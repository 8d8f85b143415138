"""Export and import, at the level of the store."""

import asyncio
import io
import signal
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from click.testing import CliRunner

from aloof import cli
from aloof.model.errors import Unavailable, UnfitStore, Unreadable
from aloof.store import records
from aloof.store.archive import HEADER, read_archive
from aloof.store.base import Checkpoint, Event, Outcome, Retention
from aloof.store.redis import exporting
from aloof.store.redis.relay import Relay
from aloof.store.transfer import export_store, import_store
from tests.store.helpers import START, add, busy_round, draft, emit, numbers_after, opened, refusal_of
from tests.support.redis_server import RedisServer
from tests.support.redis_topologies import Cluster, Sentinels

LOGS = ("a", "a/0", "{é}: x", "never committed")
KEPT = Retention(events=700, keys=4, reply_bytes=1200, set_aside=2)


def on(url, work):
    async def run():
        async with opened(url, retention=KEPT) as store:
            return await work(store)

    return asyncio.run(run())


async def fill(store):
    """Returns cursors into both feeds, and the idempotency keys."""
    await emit(store, "deleted", range(800))
    await store.delete("deleted")
    for log in LOGS[:-1]:
        cursor = START
        for _ in range(3):
            cursor = await busy_round(store, log, cursor)
        cursor = await add(store, log, cursor, b"", "aa")
        checkpoint = Checkpoint(b"state", {"big": bytes(3 * 2**20), "empty": b""})
        events, notes = [Event(log, "aloof.incident.opened", b"1")], {"n": b"note", "é": b""}
        await store.commit(log, [Outcome(cursor, events, ("aa", b"r"), checkpoint, notes, 1_700_000_000_123_457)], b"s")
        cursor = await add(store, log, cursor, b"tried" * 2**17, "bb")
        assert await store.count_try(log, cursor, "t") == 1
        await store.append(log, cursor, draft(b"revises", revises=True))
    await store.set_aside(LOGS[-1], await add(store, LOGS[-1]))
    await store.lease("webhook:a", "me", 60_000)
    await store.save_progress("webhook:a", "me", b"progress", [])
    return (await store.events(None, None, 650)).next, (await store.incident_events(None, 1)).next


async def view(store, cursors):
    found = [await store.summaries(), await store.sweep(), await store.progress("webhook:a")]
    found += [await store.due(1_700_000_000_123_456), await store.due(1_700_000_000_123_457)]
    found += [await store.events(it, None, 1000) for it in (None, "now", cursors[0])]
    found += [await store.incident_events(it, 1000) for it in (None, cursors[1])]
    for log in LOGS:
        found += [await store.load(log), await store.notes(log), await store.fetch(log, ["big", "empty", "blob3"])]
        found += [await store.recall(log, key) for key in ("aa", "bb")]
    return found


def exported(url):
    export_store(url, sink := io.BytesIO())
    return sink.getvalue()


def rows(archive):
    """Whatever their order and grouping. Redis does not know where a body that is set aside was."""
    found, owner = [], None
    for record in read_archive(io.BytesIO(archive)):
        if hasattr(record, "rows"):
            kept = (row[::2] if isinstance(record, records.Aside) else row for row in record.rows)
            found += [(owner, type(record).__name__, hash(row)) for row in kept]
        else:
            found.append((owner := repr(record), "", 0))
    return sorted(found)


@pytest.fixture
def other_url(store_url, request):
    return request.getfixturevalue("redis_url" if store_url.startswith("sqlite") else "sqlite_url")


@pytest.fixture
def archive(tmp_path):
    on(url := f"sqlite:///{tmp_path}/source.db", fill)
    return exported(url)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def test_the_other_kind_of_store_holds_the_same_and_goes_on_the_same(store_url, other_url):
    cursors = on(store_url, fill)
    before, archive = on(store_url, lambda store: view(store, cursors)), exported(store_url)
    tally = import_store(other_url, io.BytesIO(archive))
    assert (tally.logs, tally.events) == (len(LOGS), KEPT.events)
    assert on(other_url, lambda store: view(store, cursors)) == before
    assert rows(exported(other_url)) == rows(archive)
    assert {kind for _, kind, _ in rows(archive)} == {"", "Events", *(it.__name__ for it in records.Part.__args__)}

    async def go_on(store):
        snapshot = await store.load("a")
        tried, revising = (entry.cursor for entry in snapshot.tail.entries)
        found = [await store.count_try("a", tried, "u"), (await store.append("a", tried, draft())).position]
        await store.commit("a", [Outcome(tried, reply=("bb", bytes(300))), Outcome(revising)], b"")
        cursor = revising
        for key in ("c1", "c2", "c3"):
            cursor = await add(store, "a", cursor, key=key)
            await store.commit("a", [Outcome(cursor, [Event("a", "x", b"9")], (key, bytes(600)))], b"")
        found += [await store.recall("a", key) for key in ("aa", "bb", "c1")]
        return found, await numbers_after(store, cursors[0]), await store.lease("webhook:a", "me", 1)

    assert on(other_url, go_on) == on(store_url, go_on)


@pytest.mark.stack
@pytest.mark.parametrize("kind", [Cluster, Sentinels])
def test_into_and_out_of_each_topology(kind, archive, tmp_path):
    with kind(tmp_path / "redis") as topology:
        with pytest.raises(Unreadable):
            import_store(topology.url, Pipe(archive[:-1]))
        import_store(topology.url, Pipe(archive))
        assert rows(exported(topology.url)) == rows(archive)


@pytest.mark.parametrize("published", [False, True])
def test_events_that_a_dead_process_left_in_an_outbox_are_moved_once(published, redis_url, sqlite_url, monkeypatch):
    publish = Relay._publish

    async def die(*arguments):
        if published:
            await publish(*arguments)
        raise InterruptedError

    on(redis_url, lambda store: emit(store, "s", [1]))
    monkeypatch.setattr(Relay, "_publish", die)
    with pytest.raises(InterruptedError):
        on(redis_url, lambda store: emit(store, "s", [2, 3]))
    import_store(sqlite_url, io.BytesIO(exported(redis_url)))
    assert on(sqlite_url, numbers_after) == [1, 2, 3]


def export_during(url, kind, work, times, monkeypatch):
    """Does the work whenever the export has written a record of that kind, so many times."""

    class Disturbed(exporting._Export):
        def __init__(self, link, write):
            def disturbed(record):
                write(record)
                if isinstance(record, kind) and next(left, None):
                    with ThreadPoolExecutor() as pool:
                        pool.submit(on, url, work).result()

            super().__init__(link, disturbed)

    left = iter(range(1, times + 1))
    monkeypatch.setattr(exporting, "_Export", Disturbed)
    tally = export_store(url, sink := io.BytesIO())
    assert tally.was_in_use
    return io.BytesIO(sink.getvalue())


async def one_round(store):
    await busy_round(store, "s", (await store.load("s")).cursor)


def test_a_log_that_moves_on_during_an_export_is_copied_again(redis_url, store_url, redis_server, monkeypatch):
    async def whole(store):
        return await store.load("s"), await store.fetch("s", ["blob1", "blob2", "blob3"])

    on(redis_url, one_round)
    archive = export_during(redis_url, records.Entries, one_round, 2, monkeypatch)
    expected = on(redis_url, whole)
    with pytest.raises(Unavailable, match="Stop the services"):
        export_during(redis_url, records.Entries, one_round, 99, monkeypatch)
    with redis_server.client() as client:
        client.flushall()
    assert import_store(store_url, archive).logs == 1
    assert on(store_url, whole) == expected


def test_entries_that_come_during_an_export_are_left_out_with_their_keys(redis_url, sqlite_url, monkeypatch):
    async def one_more(store):
        cursor = await add(store, "s", (await store.load("s")).cursor, key="aa")
        await store.commit("s", [Outcome(cursor, [Event("s", "x", b"9")], ("aa", b"reply"), notes={"n": b""})], b"new")

    on(redis_url, one_round)
    before = rows(exported(redis_url))
    assert rows(export_during(redis_url, records.Log, one_more, 1, monkeypatch).getvalue()) == before


def test_a_feed_that_is_trimmed_during_an_export_has_no_gap(redis_url, sqlite_url, monkeypatch):
    on(redis_url, lambda store: emit(store, "s", range(700)))
    archive = export_during(redis_url, records.Events, lambda store: emit(store, "s", range(300)), 1, monkeypatch)
    import_store(sqlite_url, archive)
    assert on(sqlite_url, numbers_after) == list(range(300, 700))


def test_a_bad_file_is_refused_with_nothing_written(archive, redis_url, redis_server, tmp_path):
    middle = len(archive) // 2
    bad = {
        b"": "empty",
        b"time,value\n": "not an aloof archive",
        archive.replace(HEADER, b"aloof archive 2 1\n"): "version 2 of store format 1",
        archive.replace(HEADER, b"aloof archive 1 2\n"): "version 1 of store format 2",
        archive[:middle] + b"x" + archive[middle + 1 :]: "damaged",
        HEADER + b"\xff" + archive[len(HEADER) + 1 :]: "damaged",
        archive + archive: "after its end",
        **dict.fromkeys([HEADER, archive[:middle], archive[:-8], archive[:-1]], "cut short"),
    }
    for content, cause in bad.items():
        for url in (redis_url, f"sqlite:///{tmp_path}/new/aloof.db"):
            with pytest.raises(Unreadable, match=cause):
                import_store(url, io.BytesIO(content))
    assert not (tmp_path / "new").exists()
    with redis_server.client() as client:
        assert client.dbsize() == 0


def test_an_interrupted_import_is_not_served_and_can_be_repeated(archive, store_url, tmp_path):
    on(small_url := f"sqlite:///{tmp_path}/small.db", one_round)
    with pytest.raises(Unreadable, match="cut short"):
        import_store(store_url, Pipe(archive[:-1]))
    assert "has not finished" in asyncio.run(refusal_of(store_url))
    with pytest.raises(UnfitStore, match="has not finished"):
        exported(store_url)
    import_store(store_url, Pipe(small := exported(small_url)))
    with pytest.raises(UnfitStore, match="already has data"):
        import_store(store_url, Pipe(archive))
    assert rows(exported(store_url)) == rows(small)


def files_in(folder):
    return {it: it.read_bytes() for it in folder.rglob("*") if it.is_file() and it.suffix != ".log"}


def change_and_die(path, statement):
    """The change is left in the journal."""
    program = "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.executescript(sys.argv[2]); os._exit(0)"
    subprocess.run([sys.executable, "-c", program, path, f"PRAGMA locking_mode = EXCLUSIVE; {statement}"], check=True)


@pytest.fixture
def commands(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("aloof.logs.start", lambda _: None)
    return lambda *arguments: CliRunner().invoke(cli.main, list(map(str, arguments)))


@pytest.mark.parametrize("kind", ["file", "file with a journal", "redis"])
def test_a_newer_store_is_refused_untouched_by_every_command(kind, archive, commands, tmp_path):
    (file := tmp_path / "archive").write_bytes(archive)
    folder = tmp_path / "store"
    with ExitStack() as servers:
        redis = servers.enter_context(RedisServer(folder, "--appendfsync", "always")) if kind == "redis" else None
        on(url := redis.url if redis else f"sqlite:///{folder}/aloof.db", one_round)
        if redis:
            servers.enter_context(redis.client()).set("aloof:format", 2)
        elif kind == "file":
            servers.enter_context(closing(sqlite3.connect(folder / "aloof.db"))).execute("PRAGMA user_version = 2")
            servers.close()
        else:
            change_and_die(folder / "aloof.db", "PRAGMA user_version = 2")
        before = files_in(folder)
        for command in (["serve", "--port", 0, "--log-format", "text"], ["export", tmp_path / "out"], ["import", file]):
            result = commands(*command, "--store", url)
            assert (result.exit_code, "holds format 2" in result.output) == (1, True), result.output
            assert files_in(folder) == before
    assert not list(tmp_path.glob("*out*"))


def test_export_reads_a_journal_changes_nothing_and_keeps_its_file_private(commands, redis_url, redis_server, tmp_path):
    url, out = f"sqlite:///{tmp_path}/a b?#/aloof.db", tmp_path / "out"
    for missing in (url, redis_url):
        assert "no aloof store" in commands("export", "--store", missing, out).output
    with redis_server.client() as client:
        assert (client.dbsize(), list(tmp_path.iterdir())) == (0, [])
    on(url, one_round)
    change_and_die(tmp_path / "a b?#/aloof.db", "UPDATE logs SET name = 'renamed'")
    before = files_in(tmp_path)
    assert "Exported 1 stream or shard and 3 events" in commands("export", "--store", url, out).output
    assert files_in(tmp_path) == {**before, out: (archive := out.read_bytes())}
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert "exists" in commands("export", "--store", url, out).output
    assert "hush" not in commands("export", "redis://:hush@127.0.0.1").output
    assert commands("import", "--store", redis_url, out).exit_code == 0
    with redis_server.client() as client:
        changes = client.info()["rdb_changes_since_last_save"]
        assert rows(exported(redis_url)) == rows(archive)
        assert client.info()["rdb_changes_since_last_save"] == changes
    assert list(on(redis_url, lambda store: store.summaries())) == ["renamed"]
