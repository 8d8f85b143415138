"""What the benchmarks run. To measure something else, add a `Case` to `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from timeit import repeat
from typing import Any

import numpy as np
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from aloof.engine.config import Config
from load_tests.data import REAL, clusters, drifting, duplicates, uniform

K = 20

Scorer = Callable[[np.ndarray], np.ndarray]


def daily_cycle(random: np.random.Generator, count: int) -> np.ndarray:
    days = np.arange(count) / 1440
    return (50 + 20 * np.sin(2 * np.pi * days) + random.normal(size=count)).reshape(-1, 1)


def fastest_search(window: np.ndarray) -> str:
    """The quickest of scikit-learn's algorithms for this window, found by trial. `brute` uses every core."""

    def seconds(algorithm: str) -> float:
        search = NearestNeighbors(n_neighbors=K, algorithm=algorithm).fit(window)
        return min(repeat(partial(search.kneighbors, window[:1_000]), number=1, repeat=2))

    return min(("kd_tree", "ball_tree", "brute"), key=seconds)


def fit_lof(window: np.ndarray, algorithm: str | None = None) -> Scorer:
    model = LocalOutlierFactor(K, novelty=True, algorithm=algorithm or fastest_search(window)).fit(window)
    return lambda points: -model.score_samples(points)


def fit_knn(window: np.ndarray, algorithm: str | None = None) -> Scorer:
    model = NearestNeighbors(n_neighbors=K, algorithm=algorithm or fastest_search(window)).fit(window)
    return lambda points: model.kneighbors(points)[0][:, -1]


@dataclass(frozen=True)
class Case:
    title: str
    settings: dict[str, Any]
    draw: Callable[[np.random.Generator, int], np.ndarray] = clusters
    fit: Callable[..., Scorer] | None = fit_lof
    """scikit-learn's counterpart, if it has one."""
    batch: int = 1_000
    points_a_round: int = 18_000
    """Five rounds of these include a checkpoint."""
    keyed: bool = False
    """Whether each request has an Idempotency-Key."""
    refits: int = 4
    """How many scores to hold to `fit` on their own windows. Only unscaled scores with no ties can be."""

    @property
    def config(self) -> Config:
        return Config.read(self.settings)

    def points(self, count: int) -> np.ndarray:
        return self.draw(np.random.default_rng(0), count)

    def seconds(self, rows: range) -> np.ndarray | None:
        """A series has a point a minute. Records state no time."""
        return None if self.settings.get("kind") == "records" else 1_700_000_000 + 60 * np.asarray(rows)


def records(detector: str = "lof", size: int = 8_192, scale: str = "none") -> dict[str, Any]:
    return {
        "kind": "records",
        "window": {"size": size},
        "features": {"scale": scale},
        "detector": {"name": detector, "k": K},
    }


HEADLINE = Case("LOF, 8,192 x 8", records(), refits=16)
DEFAULTS = Case("Default settings, a series of one feature", {}, daily_cycle, fit=None, refits=0)

CASES = [
    HEADLINE,
    Case("LOF, with an Idempotency-Key", records(), keyed=True),
    Case("LOF, default scaling", records(scale="auto"), refits=0),
    Case("LOF, uniform data", records(), uniform),
    Case("LOF, drifting data", records(), drifting),
    Case("LOF, many duplicates", records(), duplicates, refits=0),
    *(Case(f"LOF, real data ({name})", records(), draw, points_a_round=4_000, refits=0) for name, draw in REAL.items()),
    Case("LOF, 1,024 x 8", records(size=1_024)),
    Case("LOF, 8,192 x 2", records(), partial(clusters, features=2)),
    Case("LOF, 8,192 x 64, uniform", records(), partial(uniform, features=64), points_a_round=2_000),
    Case("k-NN, 8,192 x 8", records("knn"), fit=fit_knn),
    Case("k-NN, 8,192 x 2", records("knn"), partial(clusters, features=2), fit_knn),
    DEFAULTS,
    replace(HEADLINE, title="LOF, one point a request", batch=1, points_a_round=300, refits=4),
]
