"""Bounds on the work that one process has in hand. docs/api.md lists them for users."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic

from starlette.types import Message, Receive

from aloof.api.guards.deadlines import Deadlines
from aloof.api.guards.rules import Lane
from aloof.model import limits
from aloof.model.errors import Unavailable

IN_FLIGHT: dict[Lane, int] = {"requests": 2048, "heavy jobs": 8, "event streams": 256, "scrapes": 16, "files": 256}
BODY_BYTES_IN_FLIGHT = 96 * 2**20
"""The largest body, and room for telemetry beside it."""
SMALL_BODY = 16 * 2**10
"""Bodies up to this size are bounded by their number, so that a large upload does not shut them out."""
EXPANDING = 2
"""How many bodies are expanded at once. Until then, their size is not known."""
PATIENCE_SECONDS = 15.0
SLOWEST_BYTES_A_SECOND = 64 * 2**10
TICKET = "aloof.ticket"
"""Where the ASGI scope has the request's `Ticket`."""


class Load:
    def __init__(self) -> None:
        self.places = dict(IN_FLIGHT)
        self.body_bytes = 0
        self.expanding = asyncio.Semaphore(EXPANDING)
        self.deadlines = Deadlines()


class Ticket:
    """One request's share of the load. Making one raises `Unavailable` if there is no room."""

    __slots__ = ("_deadline", "_held", "_lane", "_load", "_receive", "_received")

    def __init__(self, load: Load, lane: Lane, declared_bytes: int, receive: Receive) -> None:
        if not load.places[lane]:
            raise _overloaded(f"{IN_FLIGHT[lane]:,} {lane}")
        self._load, self._lane, self._receive = load, lane, receive
        self._held = self._received = 0
        self._deadline: float | None = 0.0
        if declared_bytes <= limits.BODY_BYTES:  # The route refuses a larger one, unread and for good.
            self._hold(declared_bytes)
        load.places[lane] -= 1

    def _hold(self, size: int) -> None:
        """Counts the body as this large from now on."""
        if size > SMALL_BODY and size > self._held:
            others = self._load.body_bytes - self._held
            if others + size > BODY_BYTES_IN_FLIGHT:
                raise _overloaded(f"{others / 2**20:.1f} MiB of other bodies")
            self._load.body_bytes, self._held = others + size, size

    async def expanded(self, expand: Callable[[], Awaitable[bytes]]) -> bytes:
        """Counts a compressed body at its true size, before decoding multiplies that."""
        async with self._load.expanding:
            body = await expand()
        try:
            self._hold(len(body))
            return body
        finally:
            del body  # A refusal's traceback would keep it.

    def give_back(self) -> None:
        self._load.places[self._lane] += 1
        self._load.body_bytes -= self._held

    async def receive(self) -> Message:
        """The next part of the body. Each part earns time for the rest."""
        if self._deadline is None:  # The body is in, and the caller is waiting to hear of a hang-up.
            return await self._receive()
        deadline = self._deadline or monotonic() + PATIENCE_SECONDS
        message = await self._load.deadlines.within(deadline, self._receive)
        size = len(message.get("body", b""))
        self._received += size
        self._hold(self._received)
        self._deadline = None
        if message.get("more_body"):
            self._deadline = min(deadline + size / SLOWEST_BYTES_A_SECOND, monotonic() + PATIENCE_SECONDS)
        return message


def _overloaded(work: str) -> Unavailable:
    return Unavailable(f"The service is overloaded: it has {work} in hand.", "Try again shortly, or add replicas.")
