"""Stands in for a detector while the entity lacks a feature that it needs. Points are learnt, and get no score."""

import numpy as np

from aloof.engine.jit import kernel
from aloof.engine.scorer import Ranks, ScorerState
from aloof.engine.turn import advance, judge, learn, offer, place
from aloof.engine.window import Members, Points, Window, has_room
from aloof.model.arrays import Bools, Floats
from aloof.model.verdicts import Findings

WARM_UP = 100


class IdleScorer:
    warm_up = WARM_UP

    def __init__(self, window: Window, factors: Floats) -> None:
        self._window, self._factors = window, factors

    def run(self, points: Points, findings: Findings, start: int) -> int:
        return _run(self._window.members, self._factors, np.empty(self._window.capacity), points, findings, start)

    def slide(self, head: int, tail: int) -> None:
        pass

    def rank(self) -> Ranks:
        return Ranks.undefined(len(self._window))

    def state(self) -> ScorerState:
        return {}

    def without(self, kept: Bools) -> ScorerState | None:
        return None


@kernel
def _run(members: Members, factors: Floats, scratch: Floats, points: Points, findings: Findings, start: int) -> int:
    for row in range(start, len(points.times)):
        if not has_room(members, 1):
            return row
        advance(members, points, row)
        placed = place(members, points.values[row], factors, scratch)
        judge(members, findings, row, np.nan, WARM_UP)
        if placed and not points.read_only and offer(members, points, 0, WARM_UP):
            learn(members)
    return len(points.times)
