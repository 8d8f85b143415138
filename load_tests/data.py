"""Kinds of data. Each is a function of a random generator and a count of points."""

import os
from pathlib import Path

import numpy as np

from load_tests.report import progress

_SHUTTLE = Path(os.environ.get("DATA", "../shared/data")) / "tabular" / "32_shuttle.npz"


def clusters(random: np.random.Generator, count: int, features: int = 8) -> np.ndarray:
    centres = random.uniform(-10, 10, (6, features))
    return centres[random.integers(len(centres), size=count)] + random.normal(size=(count, features))


def uniform(random: np.random.Generator, count: int, features: int = 8) -> np.ndarray:
    return random.random((count, features))


def drifting(random: np.random.Generator, count: int) -> np.ndarray:
    """The clusters move by about their own width in 1,000 points."""
    return clusters(random, count) + np.outer(np.arange(count) / 1_000, random.normal(size=8))


def duplicates(random: np.random.Generator, count: int) -> np.ndarray:
    """A few points make up most of the data, and there is a long tail of rare ones."""
    return clusters(random, 10_000)[random.zipf(1.3, count) % 10_000]


def shuttle(_random: np.random.Generator, count: int) -> np.ndarray:
    """49,097 real points of 9 whole numbers, which then begin again."""
    points = np.load(_SHUTTLE)["X"].astype(np.float64)
    return points[np.arange(count) % len(points)]


REAL = {"shuttle": shuttle} if _SHUTTLE.exists() else {}
KINDS = {"clustered": clusters, "uniform": uniform, "drifting": drifting, "duplicates": duplicates, **REAL}


def say_what_is_missing() -> None:
    if not REAL:
        progress(f"Real data is skipped: there is no {_SHUTTLE}. DATA names the folder.")
