"""What the benchmarks run. To measure something else, add a `Case` to `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from aloof.engine.config import Config

K = 20

Scorer = Callable[[np.ndarray], np.ndarray]


def clusters(random: np.random.Generator, count: int) -> np.ndarray:
    centres = random.uniform(-10, 10, (6, 8))
    return centres[random.integers(len(centres), size=count)] + random.normal(size=(count, 8))


def uniform(random: np.random.Generator, count: int) -> np.ndarray:
    return random.random((count, 8))


def daily_cycle(random: np.random.Generator, count: int) -> np.ndarray:
    days = np.arange(count) / 1440
    return (50 + 20 * np.sin(2 * np.pi * days) + random.normal(size=count)).reshape(-1, 1)


# scikit-learn's brute-force search loses digits, so the trees are named. They are also its default at 8 features.
def fit_lof(window: np.ndarray) -> Scorer:
    model = LocalOutlierFactor(K, novelty=True, algorithm="kd_tree").fit(window)
    return lambda points: -model.score_samples(points)


def fit_knn(window: np.ndarray) -> Scorer:
    model = NearestNeighbors(n_neighbors=K, algorithm="kd_tree").fit(window)
    return lambda points: model.kneighbors(points)[0][:, -1]


@dataclass(frozen=True)
class Case:
    title: str
    settings: dict[str, Any]
    draw: Callable[[np.random.Generator, int], np.ndarray] = clusters
    fit: Callable[[np.ndarray], Scorer] | None = fit_lof
    """scikit-learn's counterpart, if it has one."""
    batch: int = 1_000
    points_a_round: int = 8_000
    keyed: bool = False
    """Whether each request has an Idempotency-Key."""
    refits: int = 4
    """How many scores to hold to `fit` on their own windows. Only unscaled scores can be."""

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


HEADLINE = Case("LOF, 8,192 x 8", records(), points_a_round=16_000, refits=16)
DEFAULTS = Case("Default settings, a series of one feature", {}, daily_cycle, fit=None, refits=0)

CASES = [
    HEADLINE,
    Case("LOF, with an Idempotency-Key", records(), keyed=True),
    Case("LOF, default scaling", records(scale="auto"), refits=0),
    Case("LOF, uniform data", records(), uniform),
    Case("LOF, 1,024 x 8", records(size=1_024)),
    Case("k-NN, 8,192 x 8", records("knn"), fit=fit_knn),
    DEFAULTS,
    replace(HEADLINE, title="LOF, one point a request", batch=1, points_a_round=300, refits=4),
]
