"""Sends one request to a server that may take only so much memory and time, and measures both. Linux only."""

import json
import re
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import httpx

from tests.support.server import Server, wait_for

OPTIONS = ("--memory-budget", "4GiB")
MOST_MEMORY = 6 * 2**30
MOST_SECONDS = 300
REFUSAL_MEMORY = 2**30
REFUSAL_CPU_SECONDS = 30


class Ask(NamedTuple):
    path: str
    body: bytes = b""
    method: str = "POST"
    headers: dict[str, str] | None = None


class Trial(NamedTuple):
    name: str
    below: Callable[[], Ask] | None
    """None where there is nothing to send that would be accepted."""
    above: Callable[[], Ask] | None
    said: str = ""
    """Words of the refusal, which name its cause."""
    before: Callable[[], list[Ask]] = list
    page: tuple[str, int] | None = None
    """For a `limit` that is lowered and not refused: the reply's list, and its length either way."""
    scored: tuple[str, int] | None = None
    """For telemetry, which is scored after the reply: a stream, and how many more points it gets."""
    heavy: bool = False


class Cost(NamedTuple):
    sent: int
    status: int
    seconds: float
    cpu_seconds: float
    memory: int
    """How far the peak of resident memory rose."""


def as_json(path: str, content: object, method: str = "POST") -> Ask:
    return Ask(path, json.dumps(content, separators=(",", ":")).encode(), method, {"Content-Type": "application/json"})


class Bench:
    def __init__(self, server: Server) -> None:
        self._http, self._process = server.http, Path(f"/proc/{server.process.pid}")
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
        self._at_start = self._memory("VmRSS")

    @property
    def is_fresh(self) -> bool:
        """A process keeps memory that it has freed, which would hide the next trial's peak."""
        return self._memory("VmRSS") < self._at_start + 100 * 2**20

    def attempt(self, trial: Trial) -> tuple[Cost | None, Cost | None]:
        """The costs below and above. Raises AssertionError, or httpx's error if the server is too slow or gone."""
        for name in self._stored():
            self._send(Ask(f"/v1/streams/{name}", method="DELETE")).raise_for_status()
        for ask in trial.before():
            self._send(ask).raise_for_status()
        above = trial.above and (self._accepted if trial.page else self._refused)(trial, trial.above())
        return trial.below and self._accepted(trial, trial.below()), above

    def _accepted(self, trial: Trial, ask: Ask) -> Cost:
        reply, cost = self._measured(ask, trial.scored)
        assert reply.is_success, f"{reply.status_code} {reply.text[:300]}"
        if trial.page:
            assert (length := len(reply.json()[trial.page[0]])) == trial.page[1], f"A page of {length}"
        return cost

    def _refused(self, trial: Trial, ask: Ask) -> Cost:
        stored = self._stored()
        reply, cost = self._measured(ask, None)
        assert reply.is_client_error, f"{reply.status_code} {reply.text[:300]} {cost}"
        assert trial.said in reply.text, reply.text[:300]
        assert self._stored() == stored, "Something was stored"
        assert cost.memory < REFUSAL_MEMORY, cost
        assert cost.cpu_seconds < REFUSAL_CPU_SECONDS, cost
        return cost

    def _measured(self, ask: Ask, scored: tuple[str, int] | None) -> tuple[httpx.Response, Cost]:
        (self._process / "clear_refs").write_text("5")  # Resets the peak.
        memory, cpu, start = self._memory("VmHWM"), self._cpu_seconds(), time.monotonic()
        reply = self._send(ask)
        if scored and reply.is_success:
            wait_for(lambda: self._stored()[scored[0]]["seen"] == scored[1], MOST_SECONDS)
        spent = time.monotonic() - start, self._cpu_seconds() - cpu, self._memory("VmHWM") - memory
        return reply, Cost(len(ask.body), reply.status_code, *spent)

    def _send(self, ask: Ask) -> httpx.Response:
        # In pieces, because httpx copies the rest of a body after each write.
        pieces = (ask.body[at : at + 2**20] for at in range(0, len(ask.body), 2**20))
        headers = {**(ask.headers or {}), "Content-Length": str(len(ask.body))}
        return self._http.request(ask.method, ask.path, content=pieces, headers=headers, timeout=MOST_SECONDS)

    def _stored(self) -> dict[str, dict]:
        return {it["name"]: it for it in self._send(Ask("/v1/streams", method="GET")).json()["streams"]}

    def _memory(self, measure: str) -> int:
        return 1024 * int(re.findall(rf"{measure}:\s*(\d+)", (self._process / "status").read_text())[0])

    def _cpu_seconds(self) -> float:
        user, system = (self._process / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / 100
