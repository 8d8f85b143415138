"""Keeps numerical libraries to one thread. More would add up in any order, and stall each other on a busy machine."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


@cache
def _pools(_library: str) -> Any:
    """Finding them takes milliseconds."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController()


def one_thread(library: str) -> AbstractContextManager[object]:
    """The library has to be imported by now."""
    limit: AbstractContextManager[object] = _pools(library).limit(limits=1)
    return limit
