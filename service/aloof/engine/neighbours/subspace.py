"""Turns a random projection towards the directions in which the members differ (Halko et al., 2011).

Where they lie near a subspace that fits, distances in the projection are then almost the true ones.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.distances import Space
from aloof.engine.jit import inlined, inner
from aloof.model.arrays import Floats

PAIRS = 256
ROUNDS = 2
GAIN = 0.02
"""A projection is kept until another would hold this much more of the members' differences."""


class Turning(NamedTuple):
    """Its matrices have one row a dimension of the projection."""

    start: Floats
    """No rows, if the projection stays as it is."""
    axes: Floats
    turned: Floats
    step: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Turning":
        start = matrix.T.copy()
        return cls(start, np.empty_like(start), np.empty_like(start), np.empty(len(matrix)))


@inlined
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@inlined
def _add(into: Floats, vector: Floats, times: float) -> None:
    for at in range(len(into)):
        into[at] += times * vector[at]


@inlined
def _normalise(vector: Floats, least: float) -> None:
    length = np.sqrt(_dot(vector, vector))
    for at in range(len(vector)):
        vector[at] = vector[at] / length if length > least else 0.0


@inner
def _take_step(space: Space, head: int, members: int, pair: int, step: Floats) -> None:
    """The direction between two members, so that a glitch counts no more than any other."""
    one = head + pair * members // min(members, PAIRS)
    other = head + (one - head + 1 + pair * 7919 % (members - 1)) % members
    for axis in range(len(step)):
        step[axis] = min(
            max((space.points[one, axis] - space.points[other, axis]) * space.weights[axis], -1e150), 1e150
        )
    _normalise(step, 0.0)


@inner
def turn(space: Space, head: int, members: int, turning: Turning, matrix: Floats, may_keep: bool) -> bool:
    """Says whether it changed the matrix. That has one row a feature."""
    axes, turned, step, pairs = turning.axes, turning.turned, turning.step, min(members, PAIRS)
    for done in range(ROUNDS):
        turned.fill(0.0)
        for pair in range(pairs):
            _take_step(space, head, members, pair, step)
            for axis in range(len(axes)):
                _add(turned[axis], step, _dot(axes[axis] if done else turning.start[axis], step))
        axes.fill(0.0)
        for axis in range(len(axes)):
            _add(axes[axis], turned[axis], 1.0)
            _normalise(axes[axis], 0.0)
            for earlier in range(axis):
                _add(axes[axis], axes[earlier], -_dot(axes[earlier], axes[axis]))
            _normalise(axes[axis], 1e-9)
    # Other pairs judge them, since the new axes are bound to suit their own.
    gain = 0.0
    for pair in range(pairs if may_keep else 0):
        _take_step(space, head + 1, members - 1, pair % (members - 1), step)
        for axis in range(len(axes)):
            gain += _dot(axes[axis], step) ** 2 - _dot(matrix[:, axis], step) ** 2
    if may_keep and gain <= GAIN * pairs:
        return False
    for feature in range(len(matrix)):
        for axis in range(len(axes)):
            matrix[feature, axis] = axes[axis, feature]
    return True
