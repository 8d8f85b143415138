"""An imaginary shop's telemetry, with faults on a timetable. Times are Unix seconds."""

from collections.abc import Callable
from dataclasses import dataclass
from math import cos, sin, tau
from random import Random
from typing import Any

Point = dict[str, str | float]

DAY = 86_400
RECENT = 240
"""Faults begin this long before the start, so that some incidents have already ended."""

HOSTS = {"web-1": 34, "web-2": 41, "web-3": 38, "web-4": 29, "web-5": 45}
"""With their usual CPU load."""
HOST_FAULTS = ((42, 110), (0, 170), (-24, -30))
"""What each adds to CPU and latency: a runaway process, a slow database, and dropping out of the load balancer."""


@dataclass(frozen=True)
class Source:
    stream: str
    config: dict[str, Any]
    step: int
    history: int
    """How far back it begins."""
    points_at: Callable[[int], list[Point]]
    """To be called with rising times."""


class Shop:
    def __init__(self, start: int, seed: int = 0) -> None:
        self.start, self._random = start, Random(seed)
        self._orders, self._counted_at = 0.0, start - 3 * DAY

    def sources(self) -> list[Source]:
        # Faults are not learnt, or after a few rounds they would be normal.
        alerting = {"open_after": 2, "sensitivity": 0.6}
        series = {"learn": "inliers", "alerting": alerting}
        daily = {**series, "window": {"size": 8192}, "alerting": {**alerting, "resolve_after": 3}}
        records = {"kind": "records", "learn": "inliers", "alerting": {"sensitivity": 0.6}}
        return [
            Source("web", series, 1, 1800, self._hosts),
            Source("orders", daily, 20, 3 * DAY, self._queue),
            Source("payments", records, 1, 1800, self._payments),
        ]

    def _fault(self, time: int, first: int, every: int, lasting: int) -> int | None:
        """The number of the fault that is under way. Number 0 comes `first` seconds after the start."""
        number, into = divmod(time - self.start - first, every)
        return number if into < lasting and first + number * every > -RECENT else None

    def _hosts(self, time: int) -> list[Point]:
        fault, noise = self._fault(time, first=5, every=210, lasting=90), self._random.gauss
        points: list[Point] = []
        for place, (host, usual) in enumerate(HOSTS.items()):
            load = 2 * sin(tau * time / 300 + place) + noise(0, 1.5)
            cpu, latency = usual + load, 40 + usual + 1.5 * load + noise(0, 2.5)
            if fault is not None and place == (2 + 2 * fault) % len(HOSTS):
                more_cpu, more_latency = HOST_FAULTS[fault % len(HOST_FAULTS)]
                cpu, latency = max(0.5, cpu + more_cpu), latency + more_latency * noise(1, 0.06)
            points.append({"time": time, "host": host, "cpu": round(cpu, 1), "latency_ms": round(latency, 1)})
        return points

    def _queue(self, time: int) -> list[Point]:
        busy, noise = (1 - cos(tau * (time % DAY - 3 * 3600) / DAY)) / 2, self._random.gauss
        self._orders += (20 + 60 * busy + noise(0, 2)) * (time - self._counted_at)
        self._counted_at, depth = time, 40 + 110 * busy + noise(0, 5)
        if self._fault(time, first=330, every=1500, lasting=100) is not None:
            depth += 400
        return [{"time": time, "orders_total": round(self._orders), "queue_depth": round(depth)}]

    def _payments(self, time: int) -> list[Point]:
        draw = self._random
        items = draw.choices((1, 2, 3, 4, 5), (8, 6, 4, 2, 2))[0]
        amount, distance = items * draw.triangular(6, 40, 18), draw.triangular(0, 60, 5)
        if (fault := self._fault(time, first=140, every=270, lasting=1)) is not None:
            if fault % 2:
                amount = draw.uniform(700, 1200)
            else:
                distance = draw.uniform(400, 900)
        values = {"amount": round(amount, 2), "items": items, "distance_km": round(distance, 1)}
        return [{"time": time, "id": f"pay-{time % 10**7}", **values}]
