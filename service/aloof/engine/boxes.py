"""What the index knows of a run of leaves, and how a point is weighed against WIDTH such runs at once.

A box bounds its members' coordinates, and their gates. The widest gate alone rules out little, since gates widen
towards the edge of a cluster, where boxes are large. So under the Euclidean norm a box also holds a plane that lies
above all its gates, and the least of a squared distance less a plane is as easy to find.

A group has a row of WIDTH for each of its children's LOW, HIGH and SLOPE on each axis, and then for GATE and HEIGHT.
"""

import numpy as np

from aloof.engine.distances import EUCLIDEAN, fold
from aloof.engine.jit import inlined, inner
from aloof.engine.lanes import (
    WIDTH,
    Lanes,
    at_most,
    each,
    greater,
    least,
    lesser,
    load,
    minus,
    most,
    plus,
    plus_product,
    store,
    summed,
)
from aloof.model.arrays import Floats32

LOW, HIGH, SLOPE, AXIS = 0, WIDTH, 2 * WIDTH, 3 * WIDTH
GATE, HEIGHT, BEYOND_AXES = 0, WIDTH, 2 * WIDTH  # The plane's height is that over the box's low corner.

_MARGIN = 2e-4
"""Several times what rounding can do to a sum over 128 axes."""


@inlined
def rough_to_boxes(norm: int, group: Floats32, query: Floats32) -> Lanes:
    """Rounding keeps order, so none is above the rough distance to a member inside its box."""
    total = each(0.0)
    for axis in range(len(query)):
        low, high, point = load(group, axis * AXIS + LOW), load(group, axis * AXIS + HIGH), each(query[axis])
        total = fold(norm, total, greater(greater(minus(low, point), minus(point, high)), each(0.0)))
    return total


@inlined
def may_enter(norm: int, group: Floats32, query: Floats32, bounds: Lanes) -> int:
    """A bit for each box in which the point may be inside a gate."""
    boxes = at_most(bounds, load(group, len(query) * AXIS + GATE))
    if not boxes or norm != EUCLIDEAN:
        return int(boxes)
    squares, plane = each(0.0), load(group, len(query) * AXIS + HEIGHT)
    for axis in range(len(query)):
        point, slope = each(query[axis]), load(group, axis * AXIS + SLOPE)
        low, high = minus(load(group, axis * AXIS + LOW), point), minus(load(group, axis * AXIS + HIGH), point)
        best = lesser(greater(plus_product(each(0.0), slope, each(0.5)), low), high)
        squares, plane = plus_product(squares, best, best), plus_product(plane, slope, minus(best, low))
    return int(boxes & at_most(squares, plus_product(plane, squares, each(_MARGIN))))


@inlined
def clear(group: Floats32, axes: int) -> None:
    """A child that is not there is far from everything, and has no gate."""
    for axis in range(axes):
        store(group, axis * AXIS + LOW, each(np.inf))
        store(group, axis * AXIS + HIGH, each(np.inf))
        store(group, axis * AXIS + SLOPE, each(0.0))
    store(group, axes * AXIS + GATE, each(-1.0))
    store(group, axes * AXIS + HEIGHT, each(-1.0))


@inlined
def _fit_axis(box: Floats32, leaves: Floats32, axis: int, axes: int, widest: float) -> None:
    """Each slope is fitted alone, which is good enough: any slopes are right, given the height."""
    origin, low, high = each(leaves[axis * WIDTH]), each(np.inf), each(-np.inf)
    sums = squares = products = gates = each(0.0)
    for leaf in range(0, len(leaves), (axes + 1) * WIDTH):
        values, gate = load(leaves, leaf + axis * WIDTH), load(leaves, leaf + axes * WIDTH)
        low, high, values = lesser(low, values), greater(high, values), minus(values, origin)
        sums, squares = plus(sums, values), plus_product(squares, values, values)
        gates, products = plus(gates, gate), plus_product(products, values, gate)
    box[axis * AXIS + LOW], box[axis * AXIS + HIGH] = least(low), most(high)
    if 0.0 < widest < 1e30:
        mean = np.float64(summed(sums)) / (len(leaves) // (axes + 1))
        spread = summed(squares) - mean * summed(sums)
        slope, steepest = (summed(products) - mean * summed(gates)) / spread, 2 * np.sqrt(widest)
        box[axis * AXIS + SLOPE] = min(max(slope, -steepest), steepest) if abs(slope) < np.inf else 0.0


@inlined
def _margin(box: Floats32, axes: int) -> float:
    size = np.float64(box[axes * AXIS + GATE])
    for axis in range(axes):
        slope = abs(np.float64(box[axis * AXIS + SLOPE]))
        size += slope * (slope + 2 * (box[axis * AXIS + HIGH] - box[axis * AXIS + LOW]))
    return float(_MARGIN * size + 1e-36)


@inner
def fit(box: Floats32, leaves: Floats32, axes: int) -> None:
    """`box` starts at the child's lane in its group. A leaf has a row for each axis, and then one of gates."""
    widest = height = each(-np.inf)
    for leaf in range(0, len(leaves), (axes + 1) * WIDTH):
        widest = greater(widest, load(leaves, leaf + axes * WIDTH))
    box[axes * AXIS + GATE] = most(widest)
    for axis in range(axes):
        _fit_axis(box, leaves, axis, axes, box[axes * AXIS + GATE])
    if box[axes * AXIS + GATE] >= 0.0:
        for leaf in range(0, len(leaves), (axes + 1) * WIDTH):
            above = load(leaves, leaf + axes * WIDTH)
            for axis in range(axes):
                offset = minus(each(box[axis * AXIS + LOW]), load(leaves, leaf + axis * WIDTH))
                above = plus_product(above, each(box[axis * AXIS + SLOPE]), offset)
            height = greater(height, above)
        box[axes * AXIS + HEIGHT] = most(height) + _margin(box, axes)


@inlined
def make_room(box: Floats32, member: Floats32, axes: int, gate: np.float32) -> None:
    """For a gate that has widened. `member` starts at its lane in its leaf."""
    box[axes * AXIS + GATE], above = max(box[axes * AXIS + GATE], gate), np.float64(gate)
    for axis in range(axes):
        above += np.float64(box[axis * AXIS + SLOPE]) * (box[axis * AXIS + LOW] - member[axis * WIDTH])
    box[axes * AXIS + HEIGHT] = max(box[axes * AXIS + HEIGHT], above + _margin(box, axes))
