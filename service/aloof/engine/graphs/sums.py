"""Sums in whole numbers. What is taken out leaves no trace, and the order of the terms does not matter."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.model.arrays import Ints

LIMBS = 5
"""Of 41 bits each, from 2^143 down to 2^-62. That leaves each room for 2^22 terms."""
_LIMB, _TOP = 2.0**41, 2.0**102

MOMENTS = 5
_COUNT, _X, _Y, _XX, _XY = range(MOMENTS)
_ONE = 2.0**28


@inlined
def add(totals: Ints, row: int, start: int, amount: float, sign: int) -> None:
    """The sum lies in the columns from `start` on."""
    rest = amount / _TOP
    for limb in range(start, start + LIMBS):
        whole = int(rest)
        totals[row, limb] += sign * whole
        rest = (rest - whole) * _LIMB


@inlined
def total(totals: Ints, row: int, start: int) -> float:
    amount = 0.0
    for limb in range(start, start + LIMBS):
        amount = amount * _LIMB + totals[row, limb]
    return amount * (_TOP / _LIMB ** (LIMBS - 1))


@inlined
def tally(moments: Ints, row: int, x: float, y: float, sign: int) -> None:
    """Count a pair of logarithms in or out. A pair with that of 0 is no part of a fit."""
    if x + y > -np.inf:
        moments[row, _COUNT] += sign
        moments[row, _X] += sign * int(x * _ONE)
        moments[row, _Y] += sign * int(y * _ONE)
        moments[row, _XX] += sign * int(x * x * _ONE)
        moments[row, _XY] += sign * int(x * y * _ONE)


@inlined
def mean_and_variance(moments: Ints, row: int) -> tuple[float, float]:
    """Of x."""
    scale = max(moments[row, _COUNT], 1) * _ONE
    mean = moments[row, _X] / scale
    return mean, max(moments[row, _XX] / scale - mean * mean, 0.0)


@inlined
def predict(moments: Ints, row: int, x: float) -> float:
    """By least squares. Where all x are alike, the line is level."""
    scale = max(moments[row, _COUNT], 1) * _ONE
    mean_x, variance = mean_and_variance(moments, row)
    mean_y = moments[row, _Y] / scale
    slope = (moments[row, _XY] / scale - mean_x * mean_y) / variance if variance > 1e-5 else 0.0
    return float(mean_y + slope * (x - mean_x))
