"""Distance to the nearest of a small random sample (Sugiyama and Borgwardt, 2013), averaged over many samples."""

from typing import Literal

import numpy as np
from pydantic import Field

from aloof.engine.detectors.base import DistanceDetector
from aloof.engine.distances import distance
from aloof.engine.graph import Graph
from aloof.engine.jit import formula
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.search import insert
from aloof.engine.window import HEAD, TAIL
from aloof.model.config import StreamConfig

EXPLAINED_BY = 5
MOST_DRAWS = 100_000


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    """Draws are places in the window, so the samples change as it slides, and yet need no state."""
    head, sample, draws = graph.marks[HEAD], int(aids.settings[0]), aids.settings[1:]
    others, total, held = graph.marks[TAIL] - head - (slot < graph.marks[TAIL]), 0.0, 0
    for start in range(0, len(draws), sample):
        nearest, least = 0, np.inf
        for draw in draws[start : start + sample]:
            other = head + int(draw * others)
            other += other >= slot
            gap = distance(graph.space, slot, other)
            nearest, least = (other, gap) if gap < least else (nearest, least)
        total, is_new = total + least, True
        for listed in aids.nearest[:held]:
            is_new &= listed != nearest
        if is_new:
            held = insert(aids.nearest, graph.distances[0], held, nearest, least)
    aids.chosen[0] = held
    return total * sample / len(draws)


class SampledKnn(DistanceDetector):
    """How far is the nearest of a few random points? It finds groups of outliers, and costs the same on any window."""

    name: Literal["sampled_knn"]
    sample: int = Field(16, ge=1, le=MOST_DRAWS, description="How many points each round draws.")
    rounds: int = Field(50, ge=1, le=MOST_DRAWS)

    def check(self, config: StreamConfig) -> None:
        if self.sample * self.rounds > MOST_DRAWS:
            raise ValueError(f"detector.sample times detector.rounds is at most {MOST_DRAWS:,}")
        super().check(config)

    def formula(self, features: int, window: int) -> Formula:
        draws = np.random.default_rng(0).random(self.sample * self.rounds).tolist()
        return Formula(score, min(EXPLAINED_BY, window - 1), settings=(self.sample, *draws), sample=self.sample)
