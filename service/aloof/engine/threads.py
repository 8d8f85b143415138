"""The threads that the engine computes in, beside its caller's."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any

from numba import config

CORES: int = min(config.NUMBA_NUM_THREADS, 4)
"""That one stream may use. The part that they can share is too small for more to help."""


@cache
def _helpers(_process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(CORES - 1, "aloof-helper")


@contextmanager
def helped_by(jobs: Iterable[Callable[[], None]]) -> Iterator[None]:
    """The jobs take work off the caller meanwhile. One that finds no free thread in that time is not run."""
    offers = []
    try:
        with suppress(RuntimeError):  # The interpreter is shutting down.
            for job in jobs:
                offers.append(_helpers(os.getpid()).submit(job))
        yield
    finally:
        for offer in offers:
            if not offer.cancel():
                offer.result()


@cache
def _pools(_library: str) -> Any:
    """Finding them takes milliseconds."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController()


def one_thread(library: str) -> AbstractContextManager[object]:
    """More would add up in any order, and stall each other on a busy machine. The library has to be imported by now."""
    limit: AbstractContextManager[object] = _pools(library).limit(limits=1)
    return limit
