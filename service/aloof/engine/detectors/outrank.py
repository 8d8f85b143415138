"""OutRank S1 (Müller et al., 2008) over the clusters that CLIQUE finds."""

from bisect import bisect_left
from math import comb
from typing import Literal

import numpy as np
from pydantic import Field

from aloof.engine.fitted.clique import MOST_CELLS, MOST_INTERVALS, cluster_sizes, dense_cells
from aloof.engine.fitted.detector import FittedDetector
from aloof.engine.fitted.method import Method, Model, Sample
from aloof.engine.jit import formula
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig

MARGIN = 0.0001
"""Keeps the largest value inside the last interval."""
FEWEST_FEATURES = 3
"""Settings that could not search so many are refused."""


@formula
def score(model: Model, point: Floats, expected: Floats, places: Floats) -> float:
    """1 / (1 + S1). Cells are listed depth first, so one that misses the point is skipped with all that lie in it."""
    per_row, per_feature, last = model.numbers[0], model.numbers[1], model.numbers[2]
    for feature in range(len(point)):
        place = np.floor((point[feature] - model.table[0, feature]) / model.table[1, feature])
        places[feature] = min(max(place, 0.0), last)
    cells, at, rows, features = model.links, 0, 0, 0
    while at < len(cells):
        if places[cells[at, 0]] == cells[at, 1]:
            rows, features, at = rows + cells[at, 2], features + cells[at, 3], at + 1
        else:
            at = cells[at, 4]
    return float(1 / (1 + rows * per_row + features * per_feature))  # Sums of integers keep ties exact.


class OutRank(FittedDetector):
    """In how few clusters does a point lie, over all subsets of the features?"""

    name: Literal["outrank"]
    intervals: int = Field(5, ge=2, le=100, description="Into how many equal parts each feature's range is cut.")
    density: float = Field(0.15, ge=1e-6, le=1, description="The share of the window that makes a cell dense.")
    alpha: float = Field(0.25, ge=0, le=1, description="The weight of a cluster's size, against its features' number.")

    def method(self) -> Method:
        return Method(self._fit, score, most_rows=8192, bounded=True, fragile=True)

    def most_features(self) -> int:
        """As many as can be searched in full when they are uniform noise, whose cells are dense up to some size."""
        sizes = [size for size in range(1, 21) if self.intervals**size * self.density <= 1]
        features = range(1, MOST_INTERVALS // min(self.intervals, int(1 / self.density)) + 1)
        return sum(sum(comb(count, size) * self.intervals**size for size in sizes) <= MOST_CELLS for count in features)

    def check(self, config: StreamConfig) -> None:
        if self.most_features() < FEWEST_FEATURES:
            raise ValueError(
                f"With detector.density {self.density:g} and {self.intervals} intervals, even noise in "
                f"{FEWEST_FEATURES} features has over {MOST_CELLS:,} dense cells. Raise detector.density"
            )
        if self.density * config.window.size <= 1:
            raise ValueError(
                f"With detector.density {self.density:g}, one point alone makes a cell dense. "
                "Raise detector.density or window.size"
            )

    def _fit(self, sample: Sample) -> Model:
        low, high = sample.rows.min(axis=0), sample.rows.max(axis=0)
        widths = np.where(high > low, (high + MARGIN - low) / self.intervals, np.inf)
        places = np.minimum(np.floor((sample.rows - low) / widths), self.intervals - 1).astype(np.int64)
        sizes = cluster_sizes(dense_cells(places, self.density))
        cells, after_all = sorted(sizes), (len(low), 0)
        links = [(*cell[-1], sizes[cell], len(cell), bisect_left(cells, (*cell, after_all))) for cell in cells]
        largest, widest = max(sizes.values(), default=1), max(map(len, cells), default=1)
        numbers = self.alpha / largest, (1 - self.alpha) / widest, self.intervals - 1
        return Model.of(numbers, (low, widths), np.reshape(links, (-1, 5)))
