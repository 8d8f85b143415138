"""A timeout that does not blame Redis for this process's own stalls."""

import asyncio

TICK = 0.25


class Watchdog:
    """Expires a timeout after so long without progress. It counts ticks, so a blocked event loop costs only one."""

    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._timeout, self._seconds, self._left = timeout, seconds, seconds
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(TICK, self._tick)

    def note_progress(self) -> None:
        self._left = self._seconds

    def close(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        self._left -= TICK
        if self._left > 0:
            self._timer = self._loop.call_later(TICK, self._tick)
        else:
            self._timeout.reschedule(self._loop.time())
