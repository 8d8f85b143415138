"""The file, its lock and its disk."""

import asyncio
import sqlite3
import sys
from contextlib import closing

import pytest

from aloof.model.errors import Unavailable
from aloof.store.base import Checkpoint, Outcome, Retention
from aloof.store.sqlite import file
from tests.store.helpers import START, add, busy_round, opened, refusal_of

pytestmark = pytest.mark.anyio

HOLDER = """
import asyncio, sys
from aloof.store.base import Cursor, Draft
from aloof.store.open import open_store

async def main():
    store = open_store(sys.argv[1])
    await store.check()
    await store.append("a", Cursor(), Draft("0" * 32, b"acknowledged"))
    print(flush=True)
    await asyncio.sleep(30)

asyncio.run(main())
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "aloof.db"


@pytest.fixture
def url(path):
    return f"sqlite:///{path}"


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


async def test_folders_are_made_and_files_are_private(tmp_path):
    async with opened(f"sqlite:///{tmp_path}/new/er/x.db") as store:
        await add(store, "a")
        modes = {made.name: made.stat().st_mode & 0o777 for made in (tmp_path / "new/er").iterdir()}
    assert modes == {"x.db": 0o600, "x.db-wal": 0o600}


async def test_a_second_process_is_refused_until_the_first_is_killed(url, monkeypatch):
    holder = await asyncio.create_subprocess_exec(sys.executable, "-c", HOLDER, url, stdout=asyncio.subprocess.PIPE)
    try:
        await holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(file, "LOCK_PATIENCE", 0.05)
            assert "use Redis" in await refusal_of(url)
    finally:
        holder.kill()
    async with opened(url) as store:
        assert [entry.body for entry in (await store.load("a")).tail.entries] == [b"acknowledged"]
    await holder.wait()


@pytest.mark.parametrize(
    ("kind", "cause"), [("text", "not an aloof store"), ("database", "not an aloof store"), ("newer", "format 99")]
)
async def test_a_file_that_is_not_ours_is_refused_untouched(path, url, kind, cause):
    match kind:
        case "text":
            path.write_text("time,value\n" * 100)
        case "database":
            query(path, "CREATE TABLE logs (line)")
        case "newer":
            async with opened(url):
                pass
            query(path, "PRAGMA user_version = 99")
    content = path.read_bytes()
    assert cause in await refusal_of(url)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (content, [path])


async def test_a_path_that_cannot_be_a_file_is_refused(path, url):
    path.touch()
    for unusable in (f"{url}/below.db", f"sqlite:///{path.parent}"):
        assert "cannot be written" in await refusal_of(unusable)


async def test_a_full_disk_refuses_only_what_does_not_fit(url, monkeypatch):
    monkeypatch.setattr(file, "SETTINGS", (*file.SETTINGS, "max_page_count = 100"))
    async with opened(url) as store:
        calls = add(store, "a"), add(store, "big", body=bytes(2**20)), add(store, "b")
        first, failure, last = await asyncio.gather(*calls, return_exceptions=True)
        assert (first.position, type(failure), last.position) == (1, Unavailable, 1)
        assert "is full" in str(failure)
        assert await store.sweep() == ["a", "b"]


async def test_a_call_that_fails_halfway_is_undone_alone(url):
    async with opened(url) as store:
        cursor = await add(store, "a", key="aa")
        broken = Outcome(cursor, reply=("aa", b"r"), checkpoint=Checkpoint(b"", drop=None))
        failure, other = await asyncio.gather(store.commit("a", [broken], b""), add(store, "b"), return_exceptions=True)
        assert (type(failure), other.position) == (TypeError, 1)
        assert ((await store.recall("a", "aa")).reply, await store.sweep()) == (None, ["a", "b"])


async def test_steady_use_keeps_a_steady_size_and_delete_leaves_nothing(path, url):
    cursor, sizes = START, []
    for rounds in (20, 100):
        async with opened(url, retention=Retention(events=10, keys=5, reply_bytes=1000, set_aside=2)) as store:
            for _ in range(rounds):
                cursor = await busy_round(store, "a", cursor)
        sizes.append(path.stat().st_size)
    assert sizes[1] <= sizes[0] + 2 * 4096
    async with opened(url) as store:
        await store.delete("a")
    tables = [name for (name,) in query(path, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert {table for table in tables if query(path, f"SELECT * FROM {table}")} == {"events", "feed", "incident_feed"}
