"""Concurrent calls gathered into batches, so that they share a round trip or an fsync."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from msgspec import Struct

Item = TypeVar("Item")
Request = TypeVar("Request")
Result = TypeVar("Result")

BATCH_CALLS = 256
BATCH_BYTES = 4 * 2**20


class Call(Struct, Generic[Request]):
    request: Request
    size: int
    answer: asyncio.Future[Any]

    def settle(self, result: object) -> None:
        """Return this to the caller, or raise it if it is an exception. The caller may have given up."""
        if self.answer.done():
            return
        if isinstance(result, Exception):
            self.answer.set_exception(result)
        else:
            self.answer.set_result(result)


class Batcher(Generic[Request]):
    """Serves one batch at a time. Whatever arrives meanwhile forms the next, so a lone call never waits for company."""

    def __init__(self, serve: Callable[[list[Call[Request]]], Awaitable[None]]) -> None:
        self._serve = serve
        self._waiting: deque[Call[Request]] = deque()
        self._pump: asyncio.Task[None] | None = None

    def submit(self, request: Request, size: int = 0) -> asyncio.Future[Any]:
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._serve_all())
        answer = self._pump.get_loop().create_future()  # Asking for the running loop takes a system call.
        self._waiting.append(Call(request, size, answer))
        return answer

    def withdraw_waiting(self) -> list[Call[Request]]:
        calls = list(self._waiting)
        self._waiting.clear()
        return calls

    async def finish(self) -> None:
        if self._pump is not None and not self._pump.done():
            await asyncio.wait([self._pump])

    async def _serve_all(self) -> None:
        while batch := self._next_batch():
            try:
                await self._serve(batch)
            except Exception as error:
                for call in batch:
                    call.settle(error)
            if self._waiting:
                await asyncio.sleep(0)  # Those that were just answered often have a next call, which can go along.

    def _next_batch(self) -> list[Call[Request]]:
        batch: list[Call[Request]] = []
        size = 0
        while self._waiting and len(batch) < BATCH_CALLS and size < BATCH_BYTES:
            call = self._waiting.popleft()
            if not call.answer.cancelled():
                batch.append(call)
                size += call.size
        return batch


def groups(items: Iterable[Item], size_of: Callable[[Item], int], most_bytes: int, most: int) -> Iterator[list[Item]]:
    group: list[Item] = []
    size = 0
    for item in items:
        if group and (len(group) == most or size + size_of(item) > most_bytes):
            yield group
            group, size = [], 0
        group.append(item)
        size += size_of(item)
    if group:
        yield group


async def together(works: Iterable[Awaitable[Result]]) -> list[Result]:
    """Like `gather`, but a failure is raised only when all have ended."""
    results = await asyncio.gather(*works, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return [result for result in results if not isinstance(result, BaseException)]
