"""The life of the service: starting, watching the store, finishing others' work, and stopping."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic, perf_counter
from typing import cast

from aloof.engine.warm_up import announcing_compilation, load_kernels
from aloof.formats.read import load_format_kernels
from aloof.formats.wire import load_wire_kernels
from aloof.model.errors import AloofError, Unavailable, UnfitStore
from aloof.notify.courier import Courier
from aloof.notify.links import incident_url
from aloof.settings import Settings
from aloof.store.base import Retention, Store
from aloof.store.open import open_store
from aloof.store.redis.store import RedisStore
from aloof.streams.budget import Budget, default_budget
from aloof.streams.clock import now
from aloof.streams.heap import return_freed
from aloof.streams.intake import Intake
from aloof.streams.intake_defaults import declared_configs, telemetry_config
from aloof.streams.routing import Router
from aloof.streams.service import Streams
from aloof.streams.spread import reads
from aloof.streams.spread.calls import Spread
from aloof.streams.spread.settings import hand_down
from aloof.streams.workers import TimedStore, Workers
from aloof.telemetry import Telemetry

log = logging.getLogger("aloof")

CHECK_SECONDS = 0.25
SWEEP_SECONDS = 1.0
TICK_SECONDS = 1.0
RELEASE_SECONDS = 90.0


class Runtime:
    def __init__(self, settings: Settings) -> None:
        retention = Retention(events=settings.event_retention)
        store = open_store(settings.store, retention=retention, accept_data_loss=settings.accept_data_loss)
        self.config = settings.config
        self.store_description = store.description
        self.telemetry = Telemetry()
        self.store = cast(Store, TimedStore(store, self.telemetry))
        self.workers = Workers(self.telemetry)
        self.router = Router(settings.config.rules)
        bus = store.bus if isinstance(store, RedisStore) else None
        of_telemetry = telemetry_config(is_shared=bus is not None)
        declared = declared_configs(settings.config, of_telemetry)
        self.budget = Budget(settings.memory_budget or default_budget(settings.workers))
        self.streams = Streams(self.store, self.workers, self.telemetry, declared, self.budget, settings.max_streams)
        self.intake = Intake(self.streams, self.store, self.workers, of_telemetry)
        self.spread = Spread(self.streams, self.intake, self.store, self.workers, bus)
        self.own_url = ""
        """Set by the server that listens."""
        self._external_url = settings.external_url
        self._couriers = [
            Courier(it, self.store, self.telemetry, partial(reads.point, self.spread), self._link)
            for it in self.config.receivers
        ]
        self.kernels_ready = self.workers.kernels_ready
        self.stopping = False
        self._store_fault: str | None = None
        self._may_have_lost = False
        self._loops: list[asyncio.Task[None]] = []
        self._catching_up: dict[str, asyncio.Task[None]] = {}
        self._ticking: dict[str, asyncio.Task[None]] = {}
        self._listening_since = monotonic()

    async def start(self) -> None:
        """Raises `UnfitStore`. A store that is merely away is waited for."""
        try:
            with suppress(Unavailable):
                await self.check_store()
        except UnfitStore:
            await self.store.close()
            raise
        log.info("Store: %s", self.store_description)
        await asyncio.gather(*(courier.start() for courier in self._couriers))
        self.spread.peers.start()
        # A daemon, so that stopping need not wait for the compiler.
        threading.Thread(target=self._load_kernels, name="aloof-compiler", daemon=True).start()
        self._loops = [
            asyncio.create_task(_every(CHECK_SECONDS, self.check_store, "check the store")),
            asyncio.create_task(_every(RELEASE_SECONDS, self.streams.residents.release, "release idle streams")),
            asyncio.create_task(_every(TICK_SECONDS, self._tick_due, "look for silences")),
            asyncio.create_task(self._sweep()),
            asyncio.create_task(_every(CHECK_SECONDS, self._review, "look for lost entries")),
            asyncio.create_task(_every(CHECK_SECONDS, self._share, "share out the shards")),
            asyncio.create_task(_every(CHECK_SECONDS, self._declare, "apply the config file")),
        ]

    async def stop(self) -> None:
        self.stopping = True
        for loop in self._loops:
            loop.cancel()
        await asyncio.wait(self._loops)
        await self.intake.drain()
        await asyncio.gather(*(courier.stop() for courier in self._couriers))
        await self.spread.peers.stop()
        await self.intake.drain()
        await self.streams.residents.drain()
        # With a checkpoint at the end of each log, the next start, perhaps of another version, replays nothing.
        with _surviving("take the last checkpoints"):
            await self.streams.residents.release(everything=True)
        await self.streams.residents.drain()
        await self.store.close()
        self.workers.close()

    async def check_store(self) -> None:
        try:
            await self.store.check()
        except (Unavailable, UnfitStore) as fault:
            if self._store_fault != str(fault) and (self._loops or isinstance(fault, Unavailable)):
                log.error("%s", fault)
            self._store_fault = str(fault)
            self.telemetry.store_up.set(0)
            raise
        if self._store_fault:
            log.info("The store is back.")
            self._may_have_lost = True
            self._listening_since = monotonic()
        self._store_fault = None
        self.telemetry.store_up.set(1)

    def _link(self, stream: str, incident_id: str) -> str:
        return incident_url(self._external_url or self.own_url, stream, incident_id)

    def _load_kernels(self) -> None:
        started = perf_counter()
        notice = "First start: compiling the engine, which takes a few minutes at most."
        with announcing_compilation(lambda: log.info(notice)):
            load_wire_kernels()  # First, since telemetry is taken while the rest compile.
            load_kernels()
            load_format_kernels()
        return_freed()
        log.info("Ready after %.1f s.", perf_counter() - started)
        self._listening_since = monotonic()
        self.kernels_ready.set()

    async def _share(self) -> None:
        peers = self.spread.peers
        if self.kernels_ready.is_set() and not peers.is_scoring:
            await peers.offer(True)
        await self.streams.residents.make_room(self.spread.is_mine)
        self.telemetry.replicas.set(len(peers))
        self.telemetry.shards.set(len(self.streams.residents.shards()))

    async def _review(self) -> None:
        if self._may_have_lost:
            self._may_have_lost = False
            await self.streams.residents.review()

    async def _declare(self) -> None:
        if self.kernels_ready.is_set() and not self._store_fault:
            for name in list(self.streams.unapplied):
                with _surviving(f"apply the config file to stream {name!r}"):
                    await self.streams.catch_up(name)
                    await hand_down(self.spread, name)

    async def _tick_due(self) -> None:
        """The store knows when each stream is due, whether or not any process holds it."""
        if self.kernels_ready.is_set() and not self._store_fault:
            for name in set(filter(self.spread.is_mine, await self.store.due(now()))) - self._ticking.keys():
                self._ticking[name] = asyncio.create_task(self._tick(name))

    async def _tick(self, name: str) -> None:
        with _surviving(f"report a silence in stream {name!r}"):
            await self.streams.tick(name, monotonic() - self._listening_since)
        del self._ticking[name]

    async def _sweep(self) -> None:
        """A log that is stuck at one place for two sweeps has probably lost the process that appended to it."""
        suspects: set[tuple[str, int]] | None = None
        while True:
            if self.kernels_ready.is_set():
                with _surviving("sweep the store"):
                    names = filter(self.spread.is_mine, await self.store.sweep())
                    unfinished = {(name, await self.store.watermark(name)) for name in names}
                    stuck = {name for name, _ in (unfinished if suspects is None else unfinished & suspects)}
                    for name in stuck - self._catching_up.keys():
                        self._catching_up[name] = asyncio.create_task(self._catch_up(name))
                    suspects = unfinished
            await asyncio.sleep(SWEEP_SECONDS if suspects is not None else 0.05)

    async def _catch_up(self, name: str) -> None:
        with _surviving(f"finish the log of stream {name!r}"):
            await self.streams.catch_up(name)
        del self._catching_up[name]


@contextmanager
def _surviving(task: str) -> Iterator[None]:
    """Background work is tried again later, whatever went wrong. `check_store` logs the store's own faults."""
    try:
        with suppress(AloofError):
            yield
    except Exception:
        log.exception("Could not %s.", task)


async def _every(seconds: float, work: Callable[[], Awaitable[None]], task: str) -> None:
    while True:
        await asyncio.sleep(seconds)
        with _surviving(task):
            await work()
