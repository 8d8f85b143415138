"""Keeps the windows of one process within its memory.

An entity is charged at once what it will take when its window is full. So only something new is ever refused, and
never the next point of what was let in.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from aloof.engine.config import Config
from aloof.engine.detectors.base import DistanceDetector
from aloof.model.errors import TooLarge

PROCESS_BYTES = 300 * 2**20
SHARE = 0.75
"""Of the rest. Requests on their way in, and copies for rankings, need room too."""
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def default_budget(workers: int) -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            memory = min(memory, int(Path(limit).read_text()))
    return max(int(SHARE * (memory / workers - PROCESS_BYTES)), 2**25)


def entity_bytes(config: Config, features: int) -> int:
    """An estimate, which the tests hold against what entities really take."""
    detector, size, shingle = config.detector, config.window.size, config.features.shingle
    width = max(features, 1) * shingle
    if detector.name == "auto" and config.kind == "series" and shingle == 1 and not config.features.project:
        return 20_000 + 12_000 * width + size * (4 + 12 * width)
    members = getattr(detector, "members", None) or [detector]
    by_point = sum(100 + 30 * width + 28 * _neighbours_kept(member, width, size) for member in members)
    return 100_000 + 12 * width**2 + size * by_point


def _neighbours_kept(detector: Any, features: int, size: int) -> int:
    if not isinstance(detector, DistanceDetector):
        return int(getattr(detector, "k", 0))
    formula = detector.formula(features, size)
    return formula.linked * (formula.candidates or formula.k)


class Budget:
    def __init__(self, most: int) -> None:
        self.most, self.total = most, 0
        self._charges: dict[str, int] = {}
        self._promises: dict[str, int] = {}

    def charge(self, log: str, size: int) -> None:
        self.total += size - self._charges.pop(log, 0)
        if size:
            self._charges[log] = size

    def promise(self, log: str, size: int) -> None:
        """For entities that were let in, and that the log's state does not count yet."""
        self.total += size - self._promises.pop(log, 0)
        if size:
            self._promises[log] = size

    def charged(self, log: str) -> int:
        return self._charges.get(log, 0)

    def refusal(self, wanted: int) -> TooLarge:
        return TooLarge(
            f"Once their windows are full, the streams in use would take {wanted / 2**20:,.0f} MiB, and this process "
            f"has a memory budget of {self.most / 2**20:,.0f} MiB.",
            "Lower window.size, send fewer features or entities, or raise --memory-budget.",
        )
