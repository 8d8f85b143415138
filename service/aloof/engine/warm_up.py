"""Has every kernel compiled, or loaded from the cache, before a user has to wait for it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import event

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Batch

_DETECTORS: list[dict[str, Any]] = [
    {"name": "auto"},
    {"name": "lof"},
    *({"name": "knn", "aggregate": aggregate} for aggregate in ("kth", "sum", "mean")),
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


def load_kernels(on_compiling: Callable[[], None] = lambda: None) -> None:
    values = np.arange(32.0).reshape(-1, 1)
    batch = Batch(0, np.zeros(32, np.int64), ("x",), values, [()], np.zeros(32, np.int32), {}, {})
    with event.install_listener("numba:compile", _FirstCompilation(on_compiling)):
        for detector in _DETECTORS:
            pipeline = Pipeline(Config.read({"detector": detector}))
            pipeline.ingest(batch)
            pipeline.entities[()].rank()
