"""Has every kernel compiled, or loaded from the cache, before a user has to wait for it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from msgspec.structs import replace
from numba.core import event

from aloof.engine.config import Config
from aloof.engine.detectors import GENERAL
from aloof.engine.pipeline import Pipeline
from aloof.model.batch import Batch
from aloof.model.times import DAY, MINUTE

_ROWS = 128
_SCOUTED_ROWS = 3000
_CONFIGS: list[dict[str, Any]] = [
    {},
    {"kind": "records"},
    {"detector": {"name": "lof"}},
    {"detector": {"name": "knn"}},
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
    """Those that most streams need."""
    with announcing_compilation(on_compiling):
        for config in _CONFIGS:
            _exercise(config, ("x_total",))
        _exercise({"kind": "records", "detector": {"name": "lof", "k": 2}}, tuple("abcdefgh"), _SCOUTED_ROWS)
        _open_and_end_incidents()
        fleet, hosts = Pipeline(Config.read({})), [(("host", str(at)),) for at in range(_ROWS)]
        for _ in range(2):
            fleet.sweep(replace(_batch(("x_total",)), entities=list(hosts), entity_of=np.arange(_ROWS)))


def load_catalogue() -> None:
    for detector in ({"name": "slom"}, {"name": "sof"}, {"name": "regression", "target": "z"}):
        _exercise({"detector": detector}, ("x", "y", "z"))
    for name in GENERAL:
        _exercise({"detector": {"name": name}}, ("x", "y"))
    _exercise({"detector": {"name": "oddball"}}, ("source", "target"))
    _exercise({"detector": {"name": "substructure"}}, ("edges",))
    _exercise({"detector": {"name": "pinn", "dimensions": 1}}, ("x", "y"))
    for metric in ("haversine", "frequency"):
        _exercise({"detector": {"name": "knn", "metric": metric}}, ("lat", "lon"))
    _exercise({"detector": {"name": "knn"}, "features": {"angles": ["x"]}}, ("x", "y"))
    _exercise({"features": {"project": {}, "shingle": 2}}, ("x", "y"))


def _batch(features: tuple[str, ...], rows: int = _ROWS) -> Batch:
    values = np.random.default_rng(0).random((rows, len(features))).cumsum(axis=0)
    return Batch(0, np.arange(rows), features, values, [()], np.zeros(rows, np.int32), {}, {})


def _exercise(config: dict[str, Any], features: tuple[str, ...], rows: int = _ROWS) -> None:
    pipeline = Pipeline(Config.read(config))
    pipeline.ingest(_batch(features, rows))
    pipeline.awake([()])[0].rank()


def _open_and_end_incidents() -> None:
    alerting, values = {"threshold": 1.0, "stale_after": "1s"}, np.array([[1.0], [10.0], [100.0]])
    pipeline = Pipeline(Config.read({"detector": {"name": "knn", "k": 1}, "alerting": alerting}))
    batch = Batch(DAY, np.arange(3) * MINUTE, ("x",), values, [()], np.zeros(3, np.int32), {}, {})
    pipeline.ingest(batch)
    pipeline.score(replace(batch, values=-values))
