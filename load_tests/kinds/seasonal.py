"""A daily and weekly load at a point a minute, and a cycle of 50 points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aloof.model.batch import Batch
from aloof.model.times import MINUTE

ARRIVED = 2**57
"""Later than every point."""


def _case(period: list[str] | None, cycle: int, size: int) -> tuple[dict[str, Any], Callable[[int], Batch]]:
    random, sent = np.random.default_rng(0), 0

    def next_points(count: int) -> Batch:
        nonlocal sent
        steps, sent = np.arange(sent, sent + count), sent + count
        values = 50 + 20 * np.sin(2 * np.pi * steps[:, None] / cycle) + random.normal(size=(count, 1))
        return Batch(ARRIVED, steps * MINUTE, ("load",), values, [()], np.zeros(count, np.int32), {}, {})

    detector = {"name": "seasonal", "period": period}
    return {"timezone": "Europe/Berlin", "window": {"size": size}, "detector": detector}, next_points


CASES: dict[str, Callable[[int], tuple[dict[str, Any], Callable[[int], Batch]]]] = {
    "seasonal, daily and weekly": partial(_case, ["1d", "1w"], 1440),
    "seasonal, a discovered period": partial(_case, None, 50),
}
