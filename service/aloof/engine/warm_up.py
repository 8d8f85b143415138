"""Has every kernel compiled, or loaded from the cache, before a user has to wait for it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from msgspec.structs import replace
from numba.core import event

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Batch
from aloof.model.times import DAY, MINUTE

_CONFIGS: list[dict[str, Any]] = [
    {},
    {"kind": "records", "features": {"scale": "range"}},  # A scale by name takes one more kernel.
    {"detector": {"name": "lof"}},
    *({"detector": {"name": "knn", "aggregate": aggregate}} for aggregate in ("kth", "sum", "mean")),
]


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce: Callable[[], None] | None = announce

    def on_start(self, _event: object) -> None:
        if self._announce:
            self._announce()
        self._announce = None

    def on_end(self, _event: object) -> None:
        pass


def announcing_compilation(announce: Callable[[], None]) -> AbstractContextManager[None]:
    """Calls `announce` once, if a kernel has to be compiled."""
    listening: AbstractContextManager[None] = event.install_listener("numba:compile", _FirstCompilation(announce))
    return listening


def load_kernels(on_compiling: Callable[[], None] = lambda: None) -> None:
    values = np.arange(32.0).reshape(-1, 1)
    batch = Batch(0, np.arange(32), ("x_total",), values, [()], np.zeros(32, np.int32), {}, {})
    with announcing_compilation(on_compiling):
        for config in _CONFIGS:
            pipeline = Pipeline(Config.read(config))
            pipeline.ingest(batch)
            pipeline.awake([()])[0].rank()
        _open_and_end_incidents()
        fleet = Pipeline(Config.read({}))
        for _ in range(2):
            fleet.sweep(replace(batch, entities=[(("x", str(at)),) for at in range(32)], entity_of=np.arange(32)))


def _open_and_end_incidents() -> None:
    alerting, values = {"threshold": 1.0, "stale_after": "1s"}, np.array([[1.0], [10.0], [100.0]])
    pipeline = Pipeline(Config.read({"detector": {"name": "knn", "k": 1}, "alerting": alerting}))
    batch = Batch(DAY, np.arange(3) * MINUTE, ("x",), values, [()], np.zeros(3, np.int32), {}, {})
    pipeline.ingest(batch)
    pipeline.score(replace(batch, values=-values))
