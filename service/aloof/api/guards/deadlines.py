"""Time limits on waiting for bodies. One timer serves all: one for each would cost more than every other guard."""

import asyncio
from time import monotonic
from typing import Any

from starlette.types import Message, Receive

from aloof.api.errors import TooSlow

CHECK_SECONDS = 1.0


class Deadlines:
    def __init__(self) -> None:
        self._waiting: dict[asyncio.Task[Any], float] = {}
        self._watching: asyncio.AbstractEventLoop | None = None
        """The loop, while the timer is set. Asking for it takes a system call."""

    async def within(self, deadline: float, receive: Receive) -> Message:
        task = asyncio.current_task(self._watching or self._watch())
        assert task
        self._waiting[task] = deadline
        try:
            return await receive()
        except asyncio.CancelledError:
            if task in self._waiting or task.uncancel():  # Something else cancelled it, or did so too.
                raise
            raise TooSlow("The body arrived too slowly.", "Send it again, without pauses.") from None
        finally:
            self._waiting.pop(task, None)

    def _watch(self) -> asyncio.AbstractEventLoop:
        loop = self._watching = asyncio.get_running_loop()
        loop.call_later(CHECK_SECONDS, self._check)
        return loop

    def _check(self) -> None:
        now = monotonic()
        for task in [task for task, deadline in self._waiting.items() if deadline < now]:
            del self._waiting[task]
            task.cancel()
        self._watching = None
        if self._waiting:
            self._watch()
