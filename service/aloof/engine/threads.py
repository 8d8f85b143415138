"""The threads that the engine computes in, beside its caller's."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from threading import Lock
from typing import Any

from numba import config

CORES: int = min(config.NUMBA_NUM_THREADS, 4)
"""That one stream may use. The part that they can share is too small for more to help."""
_KEPT_FREE = 2
_are_wanted = False


def keep_cores_free(are_wanted: bool) -> None:
    """For small requests. A thread that wakes to find all cores busy waits for milliseconds."""
    global _are_wanted
    _are_wanted = are_wanted


def are_cores_short() -> bool:
    return _are_wanted and config.NUMBA_NUM_THREADS <= _KEPT_FREE


def cores() -> int:
    """That one stream may use just now."""
    return max(1, min(CORES, config.NUMBA_NUM_THREADS - _KEPT_FREE)) if _are_wanted else CORES


@cache
def _helpers(_process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(CORES - 1, "aloof-helper")


class _Offer:
    """A job that can be taken back. A cancelled future would keep it, and its arrays, in the queue."""

    def __init__(self, job: Callable[[], None]) -> None:
        self._jobs, self._running = [job], Lock()
        self._failure: Exception | None = None

    def run(self) -> None:
        with self._running:
            try:
                if self._jobs:
                    self._jobs.pop()()
            except Exception as failure:
                self._failure = failure

    def take_back(self) -> Exception | None:
        with self._running:
            self._jobs.clear()
            return self._failure


@contextmanager
def helped_by(jobs: Iterable[Callable[[], None]]) -> Iterator[None]:
    """The jobs take work off the caller meanwhile. One that finds no free thread in that time is not run."""
    offers = list(map(_Offer, jobs))
    try:
        with suppress(RuntimeError):  # No thread can be started, or the interpreter is shutting down.
            for offer in offers:
                _helpers(os.getpid()).submit(offer.run)
        yield
    finally:
        failures = [offer.take_back() for offer in offers]
    for failure in filter(None, failures):
        raise failure


@cache
def _pools(_library: str) -> Any:
    """Finding them takes milliseconds."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController()


def one_thread(library: str) -> AbstractContextManager[object]:
    """More would add up in any order, and stall each other on a busy machine. The library has to be imported by now."""
    limit: AbstractContextManager[object] = _pools(library).limit(limits=1)
    return limit
