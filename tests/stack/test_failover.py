"""Two service processes, and a real failover to a replica that has missed the last writes."""

from contextlib import ExitStack

import pytest

from aloof.store.redis import keys, sentinel
from tests.store.helpers import add, opened
from tests.streams.traffic import LOF, record, traffic, unbroken
from tests.support.redis_topologies import Cluster, Sentinels
from tests.support.server import Server, post, results, seen, wait_for

pytestmark = pytest.mark.stack

LOG, EVENTS = keys.log_keys("web")[0], keys.EVENT_KEYS[0]


@pytest.mark.parametrize("kind", [Cluster, Sentinels])
def test_replicas_agree_again_and_say_what_was_lost(tmp_path, sqlite_api, kind):
    points = traffic(900)
    with kind(tmp_path / "redis") as topology, ExitStack() as exits:
        primary = topology.holder(LOG)
        if kind is Cluster:
            assert primary is not topology.holder(EVENTS)
            topology.add_replica(primary)
        servers = [exits.enter_context(Server(topology.url, tmp_path)) for _ in range(2)]
        first, second = (server.http for server in servers)

        verdicts = unbroken(first, "web", LOF, points[:450])
        topology.cut_off_replica(primary)
        for http in (first, second, first):
            results(post(http, "web", traffic(10, seed=9)))
        assert seen(second, "web") == 480
        topology.kill(primary)
        topology.set_patience(1000)
        wait_for(lambda: topology.holder(LOG), seconds=90)
        topology.set_patience(30_000)

        for at, http in enumerate([second] * 4 + [first]):
            batch = points[450 + 90 * at : 540 + 90 * at]
            verdicts += results(wait_for(lambda: accepted(http, batch, f"key{at}"), seconds=60))  # noqa: B023
        assert verdicts == unbroken(sqlite_api, "web", LOF, points)
        *readings, published = record(first, "web")
        assert record(second, "web") == (*readings, published)
        rewound = [event for event in published if event["type"] == "aloof.store.rewound"]
        assert (*readings, [event for event in published if event not in rewound]) == record(sqlite_api, "web")
        assert [event["data"] for event in rewound] == [{"stream": "web", "log": "web", "position": 3, "entries": 3}]
        for server in servers:
            assert "lost 3 acknowledged entries of stream 'web'" in server.log
            assert "aloof_store_rewinds_total 1.0" in server.http.get("/metrics").text
            assert "hunter2" not in server.log


def accepted(http, points, key):
    reply = post(http, "web", points, key)
    return reply.status_code != 503 and reply


@pytest.mark.anyio
async def test_a_planned_failover_is_followed_while_the_old_primary_still_takes_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(sentinel, "monotonic", lambda: 0)
    with Sentinels(tmp_path, count=1) as topology:
        async with opened(topology.url) as store:
            old = topology.holder(LOG)
            wait_for(lambda: b"ok" in topology.command(topology.sentinels[0], "REPLICAS", "main")[0])
            topology.command(topology.sentinels[0], "FAILOVER", "main")
            wait_for(lambda: topology.holder(LOG) is not old)
            await store.check()
            await add(store, "web")
            assert topology.admin(topology.holder(LOG)).exists(LOG)

            new = topology.holder(LOG)
            # To aloof, this is like a sentinel that has not heard of the failover.
            topology.command(topology.sentinels[0], "REMOVE", "main")
            topology.command(topology.sentinels[0], "MONITOR", "main", "127.0.0.1", old.port, 1)
            for seconds_later, followed in [(0, new), (sentinel.SETTLING_SECONDS, old)]:
                monkeypatch.setattr(sentinel, "monotonic", lambda now=seconds_later: now)
                await store._link.find_primaries()
                assert (await store._link.dedicated(LOG)).port == followed.port
