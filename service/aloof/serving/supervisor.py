"""Several workers behind one port.

The supervisor accepts each connection and hands it to the workers in turn. Left to the kernel, a balancer's few lasting
connections would often fall to one worker. No request passes through this process.
"""

import asyncio
import signal
import socket
from collections import deque
from contextlib import suppress

from prometheus_client import Counter, Gauge, generate_latest

from aloof.logs import log
from aloof.model.errors import AloofError, UnfitStore
from aloof.serving.channel import Kind
from aloof.serving.child import Child
from aloof.serving.listening import listen
from aloof.serving.totals import Totals
from aloof.settings import Settings
from aloof.telemetry import process_registry

REPORT_SECONDS = 2.0
"""A worker that is killed takes with it what it counted since its last report."""
REPORT_PATIENCE_SECONDS = 1.0
REPLACE_SECONDS = 1.0


def supervise(settings: Settings, host: str, port: int) -> None:
    if settings.store.lower().startswith("sqlite:"):
        raise UnfitStore(
            f"A SQLite store serves one process, not {settings.workers} workers.",
            "Leave out --workers, or use Redis (a redis:// URL). `aloof export` and `aloof import` move the data.",
        )
    listener, url = listen(settings, host, port)
    with listener:
        listener.setblocking(False)
        asyncio.run(Supervisor(settings, listener, url).run())


class Supervisor:
    def __init__(self, settings: Settings, listener: socket.socket, url: str) -> None:
        self._settings, self._listener, self._url = settings, listener, url
        self._children: deque[Child] = deque()
        self._is_compiled = self._has_started = False
        self._stop_signal: int | None = None
        self._failure: AloofError | None = None
        self._scrapes: asyncio.Queue[Child] = asyncio.Queue()
        self._totals, self._registry = Totals(), process_registry()
        ready = Gauge("aloof_workers", "Workers that are ready.", registry=self._registry)
        ready.set_function(lambda: sum(child.is_ready for child in self._children))
        self._deaths = Counter("aloof_worker_deaths_total", "Workers that ended unasked.", registry=self._registry)

    async def run(self) -> None:
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, self._on_signal, stop)
        async with asyncio.TaskGroup() as tasks:
            self._accepting = tasks.create_task(self._accept())
            self._accepting.add_done_callback(lambda _: self._listener.close())
            chores = [self._accepting, tasks.create_task(self._answer_scrapes()), tasks.create_task(self._poll())]
            await asyncio.gather(*(self._keep(number) for number in range(1, self._settings.workers + 1)))
            for chore in chores:
                chore.cancel()
        if self._failure:
            raise self._failure

    def _on_signal(self, number: int) -> None:
        self._stop(signal.SIGKILL if number == self._stop_signal == signal.SIGINT else number)

    def _stop(self, number: int) -> None:
        """Each worker drains by itself after SIGTERM, and is given connections meanwhile."""
        self._stop_signal = number
        seconds = self._settings.drain_seconds if number == signal.SIGTERM else 0
        asyncio.get_running_loop().call_later(seconds, self._accepting.cancel)
        for child in self._children:
            child.signal(number)

    async def _keep(self, number: int) -> None:
        while not self._stop_signal:
            child = await Child.spawn(self._settings, self._url, number)
            self._children.append(child)
            if self._stop_signal:
                child.signal(self._stop_signal)
            elif number == 1 or self._is_compiled:  # The rest wait, and find the kernels in the cache.
                child.channel.send(Kind.START)
            failure = await self._follow(child)
            was_ready, status = child.is_ready, await child.end()
            self._children.remove(child)
            self._totals.retire(child)
            ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            if self._stop_signal:
                if status > 0 or status == -signal.SIGKILL:
                    self._failure = self._failure or AloofError(f"Worker {number} {ending}.", "See the log above.")
            elif was_ready or self._has_started:
                log.error("Worker %d %s, and is being replaced.", number, f"failed: {failure}" if failure else ending)
                self._deaths.inc()
                await asyncio.sleep(REPLACE_SECONDS)
            else:
                self._failure = failure or AloofError(f"Worker {number} {ending} as it started.", "See the log above.")
                self._stop(signal.SIGINT)

    async def _follow(self, child: Child) -> AloofError | None:
        """Until it ends. Returns what kept it from starting."""
        failure = None
        async for kind, content in child.channel:
            match kind:
                case Kind.FAILED:
                    failure = content
                case Kind.SERVING:
                    if not self._is_compiled:
                        log.info("Listening on %s with %d workers", self._url, self._settings.workers)
                    child.is_serving = True
                case Kind.READY:
                    child.is_ready = True
                    self._note_ready()
                case Kind.METRICS:
                    self._totals.update(child, content)
                    child.has_reported.set()
                case Kind.SCRAPE:
                    self._scrapes.put_nowait(child)
        return failure

    def _note_ready(self) -> None:
        self._is_compiled = True
        self._has_started |= sum(child.is_ready for child in self._children) == self._settings.workers
        for child in self._children:
            child.channel.send(Kind.START)
            if self._has_started:
                child.channel.send(Kind.ALL_READY)

    async def _accept(self) -> None:
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError as error:
                log.warning("Could not accept a connection: %s.", error.strerror)
                await asyncio.sleep(0.1)
                continue
            with connection:
                while not self._hand_over(connection):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
            await asyncio.sleep(0)  # A steady flow of connections would keep all else waiting.

    def _hand_over(self, connection: socket.socket) -> bool:
        ready = [child for child in self._children if child.is_ready]
        for child in ready or [child for child in self._children if child.is_serving]:
            if child.take(connection):
                self._children.remove(child)
                self._children.append(child)
                return True
        return False

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(REPORT_SECONDS)
            for child in self._children:
                child.ask_for_metrics()

    async def _answer_scrapes(self) -> None:
        """A worker that is stuck counts with its last report."""
        while True:
            askers = [await self._scrapes.get()]
            askers += [self._scrapes.get_nowait() for _ in range(self._scrapes.qsize())]
            with suppress(TimeoutError):
                async with asyncio.timeout(REPORT_PATIENCE_SECONDS):
                    await asyncio.gather(*map(_fresh_report, self._children))
            self._totals.update(self, list(self._registry.collect()))
            text = generate_latest(self._totals)
            for asker in askers:
                asker.channel.send(Kind.TOTALS, text)


async def _fresh_report(child: Child) -> None:
    await child.has_reported.wait()  # One that is on its way may be older than the scrape.
    child.ask_for_metrics()
    await child.has_reported.wait()
