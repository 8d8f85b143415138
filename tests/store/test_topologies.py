"""What is particular to a cluster and to sentinels. Both have TLS, passwords and an ACL user."""

import asyncio
import re
from contextlib import contextmanager
from urllib.parse import quote

import pytest

from aloof.model.errors import Unavailable
from aloof.store.base import Outcome
from aloof.store.redis import cluster as cluster_link
from aloof.store.redis import keys, scripts
from tests.store.helpers import START, add, emit, numbered, numbers_after, opened, refusal_of
from tests.support.redis_topologies import PASSWORD
from tests.support.server import free_port, wait_for

pytestmark = pytest.mark.anyio

EVENTS, LOG = keys.EVENT_KEYS[0], keys.log_keys("a")[0]


@pytest.fixture(params=["cluster", "sentinels"])
def topology(request):
    return request.getfixturevalue(request.param)


@contextmanager
def configured(admin, setting, value):
    usual = admin.config_get(setting)[setting]
    admin.config_set(setting, value)
    try:
        yield
    finally:
        admin.config_set(setting, usual)


def another(cluster, key):
    holder = cluster.holder(key)
    return next(node for node in cluster.nodes if node is not holder)


@pytest.mark.parametrize(
    ("pattern", "replacement", "remedy"),
    [
        ("user@", "wrong@", "Give the right ones"),
        (r"ssl_ca_certs=[^&]*", "", "ssl_ca_certs=FILE"),
        (r"127\.0\.0\.1", "localhost", "covers this host name"),
    ],
)
async def test_passwords_certificates_and_host_names_are_checked(topology, pattern, replacement, remedy):
    message = await refusal_of(re.sub(pattern, replacement, topology.url))
    assert remedy in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [("%26sentinel", "", "sentinel_password="), ("/main/", "/other/", "no master named 'other'")],
)
async def test_a_sentinel_that_refuses_is_named(sentinels, right, wrong, words):
    message = await refusal_of(sentinels.url.replace(right, wrong))
    assert words in message
    assert "(sentinel 127.0.0.1:" in message
    assert "hunter2" not in message


async def test_a_client_certificate_reaches_a_node_that_the_url_does_not_list(topology):
    node = topology.primaries()[-1]
    with configured(topology.admin(node), "tls-auth-clients", "yes"):
        with pytest.raises(Unavailable, match=f"node 127.0.0.1:{node.port}"):
            await refusal_of(topology.url)
        async with opened(f"{topology.url}&ssl_certfile={topology.certificate}") as store:
            assert await store.sweep() == []


async def test_a_url_of_the_wrong_kind_is_told_the_right_one(cluster, sentinels, redis_server):
    node, sentinel, plain = (f"127.0.0.1:{it.port}" for it in (cluster.nodes[0], sentinels.sentinels[0], redis_server))
    for url, words in [
        (f"rediss://aloof:{quote(PASSWORD, safe='')}@{node}?ssl_ca_certs={cluster.ca}", f"rediss+cluster://{node},"),
        (f"rediss://:hunter2-admin@{node}/1?ssl_ca_certs={cluster.ca}", f"rediss+cluster://{node},"),
        (f"rediss://:hunter2-admin@{sentinel}?ssl_ca_certs={sentinels.ca}", f"rediss+sentinel://{sentinel}/MASTER"),
        (f"redis+cluster://{plain}", "as redis://"),
        (f"redis+sentinel://{plain}/main", "is not a sentinel"),
    ]:
        message = await refusal_of(url)
        assert words in message
        assert "hunter2" not in message


async def test_a_newer_format_is_refused_untouched(topology):
    async with opened(topology.url) as store:
        await emit(store, "a", [1])
    topology.admin(topology.holder(keys.FORMAT_KEY)).set(keys.FORMAT_KEY, 99)
    before = topology.contents()
    assert "format 99" in await refusal_of(topology.url)
    assert topology.contents() == before


async def test_every_primary_has_to_be_fit_before_anything_is_written(cluster):
    for node in cluster.nodes:
        with configured(cluster.admin(node), "maxmemory-policy", "allkeys-lru"):
            assert f"(node 127.0.0.1:{node.port}) has the eviction policy" in await refusal_of(cluster.url)
        with configured(cluster.admin(node), "min-replicas-to-write", 1), pytest.raises(Unavailable, match="replicas"):
            await refusal_of(cluster.url)
    assert cluster.contents() == {}


async def test_the_database_in_a_sentinel_url_is_that_of_the_primary(sentinels):
    async with opened(sentinels.url.replace("/main/0", "/main/2")):
        assert list(sentinels.admin(sentinels.holder("")).info("keyspace")) == ["db2"]


async def test_the_advised_grants_cover_sharded_channels_on_any_node(topology):
    async with opened(topology.url) as store:
        for channel in (f"aloof:{{{tag}}}:calls" for tag in ("events", "a", "b", "c")):
            listener = await store._link.dedicated(channel)
            await listener.send_command("SSUBSCRIBE", channel)
            assert await listener.read_response() == [b"ssubscribe", channel.encode(), 1]
            assert await store._link.call("SPUBLISH", channel, "hello") == 1
            assert await listener.read_response() == [b"smessage", channel.encode(), b"hello"]
            await listener.disconnect()


async def test_hosts_that_are_away_are_passed_over(topology):
    first = (topology.sentinels if "sentinel" in topology.url else topology.nodes)[0]
    url = topology.url.replace(f"127.0.0.1:{first.port}", f"127.0.0.1:{free_port()}")
    async with opened(url) as store:
        assert (await add(store, "a")).position == 1


async def test_the_primary_serves_on_while_every_sentinel_is_hung(sentinels):
    async with opened(sentinels.url) as store:
        for sentinel in sentinels.sentinels:
            sentinel.pause()
        try:
            await store.check()
            assert (await add(store, "a")).position == 1
        finally:
            for sentinel in sentinels.sentinels:
                sentinel.resume()


async def test_a_cluster_that_is_down_is_unavailable_until_it_is_whole(cluster):
    async with opened(cluster.url) as store:
        node = cluster.holder(LOG)
        slot = cluster.command(node, "KEYSLOT", LOG)
        cluster.command(node, "DELSLOTS", slot)
        try:
            for call in (store.load("a"), store.check()):
                with pytest.raises(Unavailable):
                    await call
        finally:
            cluster.command(node, "ADDSLOTS", slot)
        cluster.await_agreement()
        await store.check()
        assert (await add(store, "a")).position == 1


async def test_resharding_under_load_fails_no_call_and_loses_nothing(cluster):
    logs, counts, is_moving = ["a", "b", "c"], {}, True

    async def write(store, log):
        cursor = START
        while is_moving:
            cursor = await add(store, log, cursor)
            assert await store.commit(log, [Outcome(cursor, numbered(log, [cursor.position]))], b"s") == 1
            counts[log] = cursor.position

    async def read(store):
        while is_moving:
            await store.check()
            await store.sweep()
            await store.progress("r")

    def reshard():
        for key in [LOG, EVENTS, keys.FORMAT_KEY, keys.log_keys("b")[0]] * 2:
            before = counts.copy()
            wait_for(lambda before=before: all(counts.get(log, 0) > before.get(log, 0) for log in logs))
            list(cluster.move(key, another(cluster, key)))

    async with opened(cluster.url) as store, opened(cluster.url) as other, asyncio.TaskGroup() as group:
        for work in (read(other), *(write(store, log) for log in logs)):
            group.create_task(work)
        try:
            await asyncio.to_thread(reshard)
        finally:
            is_moving = False
    async with opened(cluster.url) as store:
        for log in logs:
            assert (await store.load(log)).tail.committed == counts[log]
            assert await numbers_after(store, stream=log) == list(range(1, counts[log] + 1))


async def test_while_a_slot_is_half_moved_single_keys_are_followed_and_scripts_wait(cluster, monkeypatch):
    monkeypatch.setattr(cluster_link, "PAUSES", [0] * 4)
    outbox = keys.outbox_keys(keys.partition_of("a"))
    async with opened(cluster.url) as store:
        await emit(store, "a", [1])
        admin = cluster.admin(cluster.holder(LOG))
        admin.rpush(outbox[0], "parcel")  # So that all three keys exist, and Redis would let the script start.
        admin.hset(outbox[1], "parcel", b"\x90")
        steps = cluster.move(LOG, another(cluster, LOG))
        next(steps)
        try:
            with pytest.raises(Unavailable, match="still moving slot"):
                await store._link.run(scripts.TAKE, outbox, 1, "parcel")
            assert admin.llen(outbox[0]) == 1
            for _ in steps:
                assert await store.summaries() == {"a": b""}
        finally:
            list(steps)
        assert (await store.load("a")).cursor.position == 1
