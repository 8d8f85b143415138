"""Keeps computing off the event loop, and times it and the store."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from threading import Event
from time import perf_counter
from typing import Any, TypeVar

from aloof.store.base import Store
from aloof.streams.tries import Trier
from aloof.telemetry import Telemetry

T = TypeVar("T")


def _give_way() -> None:
    """So that the event loop, and a Redis on the same cores, run as soon as they wake. Elsewhere it is per process."""
    if sys.platform == "linux":
        os.nice(5)


class Workers:
    def __init__(self, telemetry: Telemetry) -> None:
        self._timer = cache(telemetry.engine_seconds.labels)
        self.kernels_ready = Event()
        # Far more threads than cores, so that a few long rankings do not make every stream queue.
        self._pool = ThreadPoolExecutor(32, "aloof-worker", initializer=_give_way)
        self.retrying = Trier()

    def run(self, work: Callable[[], T]) -> Awaitable[T]:
        return asyncio.get_running_loop().run_in_executor(self._pool, copy_context().run, work)

    def engine(self, operation: str, work: Callable[[], T]) -> Awaitable[T]:
        return self.run(partial(self.timed, operation, work))

    def timed(self, operation: str, work: Callable[[], T]) -> T:
        """In the caller's own thread."""
        started = perf_counter()
        try:
            return work()
        finally:
            self._timer(operation).observe(perf_counter() - started)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class TimedStore:
    """Stands in for a store, and records how long each call takes."""

    def __init__(self, store: Store, telemetry: Telemetry) -> None:
        self._store, self._telemetry = store, telemetry

    def __getattr__(self, operation: str) -> Callable[..., Awaitable[Any]]:
        call, histogram = getattr(self._store, operation), self._telemetry.store_seconds.labels(operation)

        async def timed(*arguments: Any) -> Any:
            started = perf_counter()
            try:
                return await call(*arguments)
            finally:
                histogram.observe(perf_counter() - started)

        setattr(self, operation, timed)
        return timed
