"""A connection that breaks may publish a message between replicas twice."""

from contextlib import AsyncExitStack

import pytest

from aloof.store.base import Retention
from aloof.store.open import open_store
from aloof.streams.spread.peers import PIECE_BYTES, Peers

pytestmark = pytest.mark.anyio


class RepeatingBus:
    def __init__(self, bus):
        self._bus, self.listen = bus, bus.listen

    async def publish(self, channel, message):
        await self._bus.publish(channel, message)
        return await self._bus.publish(channel, message)


@pytest.mark.parametrize("size", [10, 2 * PIECE_BYTES + 10])
async def test_a_call_that_is_published_twice_is_served_once(redis_url, size):
    served = []

    async def serve(request):
        served.append(len(request))
        return b"done"

    async with AsyncExitStack() as stack:
        store = open_store(redis_url, retention=Retention(), accept_data_loss=False)
        stack.push_async_callback(store.close)
        await store.check()
        caller, callee = Peers(RepeatingBus(store.bus), serve), Peers(store.bus, serve)
        for peers in (callee, caller):
            peers.start()
            stack.push_async_callback(peers.stop)
            await peers.met.wait()
        assert [await caller.call(callee.name, request) for request in (bytes(size), b"next")] == [b"done"] * 2
    assert served == [size, 4]
