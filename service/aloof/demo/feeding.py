"""Posts the shop's points through the public API, as any sender would."""

import asyncio
import logging
import time
from collections.abc import Sequence

import httpx

from aloof.config_file import ConfigFile, Gauges
from aloof.demo.shop import RECENT, Shop, Source

log = logging.getLogger("aloof")

LONGEST_CATCH_UP = 600
"""Seconds. A machine that has slept for longer leaves a gap."""


def demo_config() -> ConfigFile:
    streams = {source.stream: source.config for source in Shop(0).sources()}
    return ConfigFile(streams=streams, gauges=Gauges(streams=list(streams)))


class Feeder:
    def __init__(self, http: httpx.AsyncClient, shop: Shop) -> None:
        self._http, self._sources = http, shop.sources()
        self._start = self._sent_to = shop.start

    async def load_history(self) -> None:
        recent = self._start - RECENT
        for source in self._sources:
            await self._post(source, "backfill", range(self._start - source.history, recent))
            await self._post(source, "points", range(recent, self._start))

    async def send_until(self, now: int) -> None:
        for source in self._sources:
            await self._post(source, "points", range(max(self._sent_to, now - LONGEST_CATCH_UP), now + 1))
        self._sent_to = max(self._sent_to, now + 1)

    async def keep_sending(self) -> None:
        while True:
            await self.send_until(int(time.time()))
            await asyncio.sleep(1 - time.time() % 1)

    async def _post(self, source: Source, route: str, seconds: Sequence[int]) -> None:
        if points := [point for at in seconds if at % source.step == 0 for point in source.points_at(at)]:
            reply = await self._http.post(f"/v1/streams/{source.stream}/{route}", json=points)
            if reply.is_error:  # As after a visitor's change of config. The other streams go on.
                log.warning("Stream %s refused the demo's points: %s", source.stream, reply.text)
