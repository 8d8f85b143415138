"""Angle-Based Outlier Detection (Kriegel et al., 2008)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from aloof.engine.detectors.base import DistanceDetector
from aloof.engine.distances import PERIOD
from aloof.engine.graph import Graph, kth_distance, row_of
from aloof.engine.jit import formula, inner
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.scaling import turned
from aloof.engine.window import HEAD, TAIL
from aloof.model import limits
from aloof.model.arrays import Floats
from aloof.model.config import StreamConfig

ALL_PAIRS_WINDOW = 1024
MOST_PRODUCTS = 2**26
"""Features times neighbours squared, for each point."""
EXPLAINED_BY = 20


@inner
def list_directions(graph: Graph, slot: int, all_pairs: bool, rays: Floats) -> int:
    """A row for each other point that is no copy: the unit vector towards it, and then its distance."""
    space, head, held = graph.space, graph.marks[HEAD], 0
    for at in range(graph.marks[TAIL] - head if all_pairs else graph.k):
        other, ray, squares = head + at if all_pairs else graph.neighbours[row_of(graph, slot), at], rays[held], 0.0
        for axis in range(len(ray) - 1):
            period = space.own.table[PERIOD, axis] if space.own.scan else 0.0
            gap = turned(space.points[other, axis] - space.points[slot, axis], period) * space.weights[axis]
            ray[axis] = min(max(gap, -1e150), 1e150)
            squares += ray[axis] ** 2
        if squares > 0.0:
            ray[-1], held = np.sqrt(squares), held + 1
            for axis in range(len(ray) - 1):
                ray[axis] /= ray[-1]
    return held


@inner
def moments(rays: Floats, around: float) -> tuple[float, float]:
    """The weighted mean of the pairs' values, and their variance. The rays' last column is 1 over their distances."""
    weights, total, squares = 0.0, 0.0, 0.0
    for later in range(len(rays)):
        for earlier in range(later):
            one, other, cosine = rays[later], rays[earlier], 0.0
            for axis in range(len(one) - 1):
                cosine += one[axis] * other[axis]
            weight = one[-1] * other[-1]
            offset = cosine * weight - around
            weights, total, squares = weights + weight, total + weight * offset, squares + weight * offset * offset
    return around + total / weights, squares / weights - (total / weights) ** 2


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    """The paper's factor goes as a length to the power of -4, so this returns that length."""
    aids.evidence[0] = kth_distance(graph, slot)  # With few features, the factor has far too heavy a tail.
    if aids.evidence[0] == 0.0:
        return 0.0
    rays, unit, reach = aids.work[: list_directions(graph, slot, aids.settings[0] > 0, aids.work)], np.inf, 0.0
    for length in rays[:, -1]:
        unit, reach = min(unit, length), reach + length / len(rays)
    for at in range(len(rays)):
        rays[at, -1] = unit / rays[at, -1]
    mean, variance = moments(rays, 0.0)
    if variance < 1e-3 * mean**2:
        mean, variance = moments(rays, mean)
    # Among copies every pair has one value, however near they are.
    return float(unit / variance**0.25 if variance > 1e-20 * mean**2 + 1e-300 else reach)


class Abod(DistanceDetector):
    """Do the other points all lie in one direction? Angles keep their meaning with many features."""

    name: Literal["abod"]
    k: Annotated[
        Annotated[int, Field(ge=3, le=limits.NEIGHBOURS)] | None, BeforeValidator(lambda k: None if k == "all" else k)
    ] = Field(20, description='Pairs are taken among this many neighbours. With null or "all", in the whole window.')

    def most_features(self) -> int:
        return min(limits.FIELDS, MOST_PRODUCTS // (self.k or ALL_PAIRS_WINDOW) ** 2)

    def check(self, config: StreamConfig) -> None:
        self.require_geometry("angles")
        if self.k is None and config.window.size > ALL_PAIRS_WINDOW:
            raise ValueError(
                f"abod over all pairs costs the square of the window for each point, so window.size is at most "
                f"{ALL_PAIRS_WINDOW:,}. For a larger one, set detector.k"
            )
        super().check(config)

    def formula(self, features: int, window: int) -> Formula:
        k = self.k or min(EXPLAINED_BY, window - 1)
        return Formula(score, k, settings=(self.k is None,), work_rows=self.k or window)
