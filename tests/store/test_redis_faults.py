"""A Redis that is unfit, full, down, hung or forgetful."""

import asyncio
import shutil
import time

import pytest

from aloof.model.errors import Unavailable, UnfitStore
from aloof.store.base import Checkpoint, Diverged, Outcome
from aloof.store.redis import pipe, watchdog
from aloof.store.redis.address import parse_address
from aloof.store.redis.fitness import require_safe_settings
from tests.store.helpers import START, add, draft, emit, numbered, numbers_after, opened, refusal_of
from tests.support.redis_server import RedisServer

pytestmark = pytest.mark.anyio


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def admin(server):
    with server.client() as client:
        yield client


@pytest.fixture
async def store(server):
    async with opened(server.url) as store:
        yield store


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--maxmemory-policy", "allkeys-lru"], "maxmemory-policy noeviction"),
        (["--appendonly", "no"], "--accept-data-loss"),
    ],
)
async def test_unsafe_settings_are_refused_with_the_remedy(tmp_path, options, remedy):
    with RedisServer(tmp_path, *options) as server, server.client() as client:
        assert remedy in await refusal_of(server.url)
        assert client.dbsize() == 0


def test_an_old_server_is_refused():
    info = "# Server\r\nredis_version:6.2.14\r\naof_enabled:1\r\n"
    with pytest.raises(UnfitStore, match=r"7\.0 or newer"):
        require_safe_settings(info, parse_address("redis://127.0.0.1"), accept_data_loss=False)


async def test_a_managed_cache_will_do_if_the_loss_is_accepted(tmp_path):
    options = ["--appendonly", "no", "--maxmemory-policy", "volatile-lru", "--rename-command", "CONFIG", ""]
    with RedisServer(tmp_path, *options) as server:
        async with opened(server.url, accept_data_loss=True) as store:
            assert (await add(store, "a")).position == 1


async def test_credentials_are_checked_and_never_repeated(server, admin):
    admin.execute_command("ACL SETUSER aloof on >right ~aloof:* &aloof:* +@all -@admin")
    admin.execute_command("ACL SETUSER mute on >right ~aloof:* +@all -@admin")
    admin.execute_command("ACL SETUSER reader on >right ~* +@read")
    admin.config_set("requirepass", "other")
    for credentials in ("", ":hunter2@", "aloof:hunter2@"):
        message = await refusal_of(server.url.replace("//", f"//{credentials}"))
        assert "password" in message
        assert "hunter2" not in message
    for user in ("reader", "mute"):
        assert "Grant the user ~aloof:* &aloof:*" in await refusal_of(server.url.replace("//", f"//{user}:right@"))
    url = server.url.replace("//", "//aloof:right@")
    assert "no such database" in await refusal_of(url + "99")
    async with opened(url) as store:
        await emit(store, "a", [1])
        assert await numbers_after(store) == [1]


async def test_a_unix_socket_works(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unix")
    with RedisServer(folder, "--unixsocket", str(folder / "s")):
        async with opened(f"unix://{folder}/s") as store:
            assert (await add(store, "a")).position == 1


async def test_another_format_stops_all_use(store, admin):
    admin.set("aloof:format", "99")
    with pytest.raises(UnfitStore, match="format 99"):
        await store.check()
    with pytest.raises(Unavailable, match="format 99"):
        await add(store, "a")
    assert (admin.keys(), admin.get("aloof:format")) == ([b"aloof:format"], b"99")


async def test_a_full_redis_refuses_appends_and_finishes_the_rest(store, admin):
    cursor = await add(store, "a", key="aa")
    admin.script_flush()
    admin.config_set("maxmemory", 1)
    keys = set(admin.keys())
    with pytest.raises(Unavailable, match="is full"):
        await add(store, "b")
    assert set(admin.keys()) == keys
    assert await store.count_try("a", cursor, "x") == 1
    await store.set_aside("a", cursor)
    blobs = {name: bytes(2**21) for name in "xy"}
    outcome = Outcome(cursor._replace(epoch=1), numbered("a", [1]), ("aa", b"r"), Checkpoint(b"s", blobs))
    assert await store.commit("a", [outcome], b"s") == 1
    await store.check()
    assert (await numbers_after(store), await store.summaries(), await store.sweep()) == ([1], {"a": b"s"}, [])
    assert ((await store.load("a")).state, await store.fetch("a", ["x"])) == (b"s", [blobs["x"]])
    assert await store.delete("a")
    admin.config_set("maxmemory", 0)
    assert (await add(store, "b")).position == 1


async def test_after_an_outage_nothing_is_sent_until_a_check_passes(server, store):
    cursor = await add(store, "a")
    server.stop()
    for call in (store.load("a"), store.sweep(), store.check()):
        with pytest.raises(Unavailable):
            await call
    server.start()
    with pytest.raises(Unavailable):
        await store.load("a")
    await store.check()
    assert (await add(store, "a", cursor)).position == 2


async def test_a_hung_redis_fails_every_waiting_call(server, store):
    repeated = draft()
    await store.append("other", START, draft())
    server.pause()
    calls = [store.append("a", START, repeated), *(store.load("a") for _ in range(1000)), store.check()]
    failures = await asyncio.gather(*calls, return_exceptions=True)
    assert {(type(failure), "does not answer" in str(failure)) for failure in failures} == {(Unavailable, True)}
    server.resume()
    await store.check()
    assert (await store.append("a", START, repeated)).position == 1


async def test_a_stall_of_this_process_is_not_blamed_on_redis(server, store, monkeypatch):
    monkeypatch.setattr(pipe, "PATIENCE", 0.4)
    monkeypatch.setattr(watchdog, "TICK", 0.02)
    server.pause()
    reading = asyncio.create_task(store.read("a", START))
    await asyncio.sleep(0.01)
    server.resume()
    time.sleep(0.5)  # noqa: ASYNC251
    assert (await reading).entries == []


async def test_a_dropped_connection_and_lost_scripts_go_unnoticed(store, admin):
    cursor = await add(store, "a")
    admin.client_kill_filter(_type="normal", skipme=True)
    admin.script_flush()
    assert (await add(store, "a", cursor)).position == 2


async def test_a_server_that_refuses_writes_is_unavailable(store, admin):
    admin.config_set("min-replicas-to-write", 1)
    for call in (add(store, "a"), store.load("a"), store.check()):
        with pytest.raises(Unavailable, match="replicas"):
            await call
    admin.config_set("min-replicas-to-write", 0)
    await store.check()
    assert (await add(store, "a")).position == 1


async def test_a_lost_tail_is_noticed_by_logs_and_hides_no_later_event(server, store, tmp_path):
    await emit(store, "a", [1])
    server.stop()
    shutil.copytree(server.folder, tmp_path / "earlier")
    server.start()
    await emit(store, "a", [2, 3, 4])
    lost, reader = (await store.load("a")).cursor, (await store.events("now", None, 1)).next
    server.kill()
    server.folder = tmp_path / "earlier"
    server.start()

    idle_reader = (await store.events(reader, None, 1)).next
    await emit(store, "a", [5])
    assert (await store.load("a")).cursor.position == lost.position
    with pytest.raises(Diverged):
        await store.read("a", lost)
    assert [await numbers_after(store, after) for after in (None, reader, idle_reader)] == [[1, 5], [5], [5]]
