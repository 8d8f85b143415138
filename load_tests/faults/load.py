"""Senders and a reader, who take each request to random replicas until one answers it."""

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import httpx

from load_tests.faults.points import BULK, CONFIGS, START, TELEMETRY, Point, bulk, posts, scrapes, send

SENDERS, WRITERS = 4, 2
PAUSE_SECONDS = 0.15
TIMEOUT_SECONDS = 2.0
"""Shorter than many faults, so that a request is repeated while a replica still holds its first copy."""
PATIENCE_SECONDS = 120.0
REPEATED = 0.05
"""The share of answered requests that are sent once more."""
STRAYING = 0.03
"""The share of the bulk sender's requests that go to a random replica. The others go where the one before went."""


class Acknowledged(NamedTuple):
    sender: int
    points: list[Point]
    replies: list[bytes]
    port: int | None
    """Of the replica that answered first."""


@dataclass
class Traffic:
    acknowledged: list[Acknowledged] = field(default_factory=list)
    followed: list[dict[str, Any]] = field(default_factory=list)
    """The events that the reader has had, up to `cursor`."""
    cursor: str | None = None
    failures: list[str] = field(default_factory=list)
    """Of each attempt that was not answered with success: the status and text, or the kind of error."""


class _User:
    def __init__(self, replicas: Sequence[httpx.Client], traffic: Traffic, seed: str, stop: threading.Event) -> None:
        self._replicas, self._traffic, self._dice, self._stop = replicas, traffic, random.Random(seed), stop
        self._last: httpx.Client | None = None

    def send(self, sender: int, batches: Iterator[list[Point]]) -> None:
        while not self._stop.wait(self._dice.uniform(0, 2 * PAUSE_SECONDS)):
            request = partial(send, batch=(batch := next(batches)), key=str(uuid.uuid4()))
            stays = batch[0].stream == BULK and self._dice.random() >= STRAYING
            first, answered = self._insist(request, self._last if stays else None), self._last
            repeats = [self._insist(request).content] if self._dice.random() < REPEATED else []
            self._last = answered
            self._traffic.acknowledged.append(Acknowledged(sender, batch, [first.content, *repeats], first.url.port))

    def read(self) -> None:
        while not self._stop.wait(2 * PAUSE_SECONDS):
            page = self._get("/v1/events", after=self._traffic.cursor).json()
            self._traffic.followed += page["events"]
            self._traffic.cursor = page["next"]
            route = self._dice.choice(["entities", "history", "incidents"])
            self._get(f"/v1/streams/{self._dice.choice(sorted(CONFIGS))}/{route}", limit=10)

    def _get(self, path: str, **query: Any) -> httpx.Response:
        return self._insist(lambda http: http.get(path, params={name: it for name, it in query.items() if it}))

    def _insist(
        self, request: Callable[[httpx.Client], httpx.Response], first: httpx.Client | None = None
    ) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self._last, first = first or self._dice.choice(self._replicas), None
            try:
                if (response := request(self._last)).is_success:
                    return response
                failure = f"{response.status_code} {response.request.url.path} {response.text}"
            except httpx.TransportError as error:
                failure = "timeout" if isinstance(error, httpx.TimeoutException) else "broken"
            self._traffic.failures.append(failure)
            time.sleep(PAUSE_SECONDS)
        raise TimeoutError(f"No replica answered a request in {PATIENCE_SECONDS:.0f} s. The last try: {failure}")


@contextmanager
def under_load(ports: Sequence[int], seed: int) -> Iterator[Traffic]:
    """On leaving, each sender finishes its request, so every point that was sent has been acknowledged."""
    traffic, stop = Traffic(), threading.Event()
    clocks = {stream: count(START) for stream in CONFIGS if stream not in (TELEMETRY, BULK)}
    sources = [posts(random.Random(f"{seed} post {at}"), clocks) for at in range(SENDERS)]
    sources += [scrapes(random.Random(f"{seed} scrape {at}"), at) for at in range(WRITERS)]
    sources.append(bulk(random.Random(f"{seed} bulk")))
    with ExitStack() as stack:
        connect = partial(httpx.Client, timeout=TIMEOUT_SECONDS, trust_env=False)
        replicas = [stack.enter_context(connect(base_url=f"http://127.0.0.1:{port}")) for port in ports]
        reader, *senders = (_User(replicas, traffic, f"{seed} user {at}", stop) for at in range(len(sources) + 1))
        pool = stack.enter_context(ThreadPoolExecutor(len(sources) + 1))
        stack.callback(stop.set)
        users = [pool.submit(reader.read), *(pool.submit(it.send, at, sources[at]) for at, it in enumerate(senders))]
        yield traffic
    for user in users:
        user.result()
