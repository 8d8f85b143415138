"""Redis may lose a message between replicas, and a connection that breaks may send one twice."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from aloof.model.errors import Unavailable
from aloof.store.base import Retention
from aloof.store.open import open_store
from aloof.streams.spread.peers import PIECE_BYTES, Peers

pytestmark = pytest.mark.anyio


class FlakyBus:
    def __init__(self, bus):
        self._bus, self.copies = bus, 1
        self.is_connectable, self.is_reconnecting = asyncio.Event(), asyncio.Event()
        self.is_connectable.set()

    async def listen(self, *channels):
        if not self.is_connectable.is_set():
            self.is_reconnecting.set()
            await self.is_connectable.wait()
        async for message in self._bus.listen(*channels):
            yield message

    async def publish(self, channel, message):
        return [await self._bus.publish(channel, message) for _ in range(self.copies)][-1]


@pytest.fixture
async def pair(redis_url):
    """A caller, its bus, a replica that echoes, and a queue of the requests that this one has served."""
    served = asyncio.Queue()

    async def echo(request):
        served.put_nowait(request)
        return request

    async with AsyncExitStack() as stack:
        store = open_store(redis_url, retention=Retention(), accept_data_loss=False)
        stack.push_async_callback(store.close)
        await store.check()
        caller, callee = Peers(bus := FlakyBus(store.bus), echo), Peers(store.bus, echo)
        for peers in (callee, caller):
            peers.start()
            stack.push_async_callback(peers.stop)
            await peers.met.wait()
        yield caller, bus, callee, served


@pytest.mark.parametrize("size", [10, 2 * PIECE_BYTES + 10])
async def test_a_call_that_is_published_twice_is_served_once(pair, size):
    caller, bus, callee, served = pair
    bus.copies = 2
    for request in (bytes(size), b"next"):
        is_echoed = await caller.call(callee.name, request) == request
        assert is_echoed
    assert [len(served.get_nowait()) for _ in range(served.qsize())] == [size, 4]


async def test_a_call_whose_reply_came_while_the_caller_was_reconnecting_ends(pair, redis_server):
    caller, bus, callee, served = pair
    bus.is_connectable.clear()
    with redis_server.client() as admin:
        admin.client_kill_filter(_id=max(int(it["id"]) for it in admin.client_list("pubsub")))
    await bus.is_reconnecting.wait()
    call = asyncio.create_task(caller.call(callee.name, b"lost"))
    await served.get()
    await callee.offer(False)  # It follows the reply on the same connection.
    bus.is_connectable.set()
    with pytest.raises(Unavailable):
        await asyncio.wait_for(call, 10)
