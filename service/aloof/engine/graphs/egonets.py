"""The graph of a window's edges, with each node's egonet and the power laws over all of them, kept edge by edge.

A link joins two nodes, and stands for all the edges between them in either direction. It has a half at each end:
half `2 * link` is at the node with the lower number. All of this is a function of the edges alone, to the last bit.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.graphs.ids import enrol, find, release, table_for
from aloof.engine.graphs.sums import LIMBS, MOMENTS, add, tally, total
from aloof.engine.jit import inlined, inner
from aloof.model.arrays import Floats, Ints, Slots

LIGHTEST, HEAVIEST = 1e-9, 1e15

# The columns of `nodes`. The last two start sums: of the egonet's weights, and of the squares of the node's own.
FIRST_HALF, DEGREE, TRIANGLES, TARGETS, EDGES, WEIGHT = range(6)
SQUARES = WEIGHT + LIMBS
# Of `halves`. SENT counts the edges that leave by this half.
FAR, AFTER, BEFORE, SENT = range(4)
# Of `logs`: OddBall's four features, then the node's targets, and all else that ties it to its neighbours.
N, E, W, L, FAN, TIES = range(6)
# The rows of `laws`. The first three predict the next feature from theirs.
DENSITY, HEAVINESS, DOMINANCE, FAN_OUT, WEIGHTS = range(5)


class Egonets(NamedTuple):
    node_ids: Ints
    link_ids: Ints
    nodes: Ints
    logs: Floats
    """The logarithms that each node has in the laws."""
    halves: Slots
    weights: Ints
    """A sum for each link."""
    laws: Ints

    @classmethod
    def with_room(cls, edges: int) -> "Egonets":
        return cls(
            table_for(2 * edges),
            table_for(edges),
            np.zeros((2 * edges + 1, SQUARES + LIMBS), np.int64),
            np.zeros((2 * edges + 1, TIES + 1)),
            np.zeros((2 * edges + 2, 4), np.int32),
            np.zeros((edges + 1, LIMBS), np.int64),
            np.zeros((WEIGHTS + 1, MOMENTS), np.int64),
        )


@inlined
def node_key(code: float) -> int:
    return int(np.float64(code).view(np.int64))


@inlined
def link_key(one: int, other: int) -> int:
    return int(min(one, other)) * 0x9E3779B1 + int(max(one, other))


@inlined
def _log(amount: float) -> float:
    return float(np.log(amount)) if amount > 0 else -np.inf


@inlined
def tally_node(graph: Egonets, node: int, sign: int) -> None:
    logs = graph.logs
    for law in range(FAN_OUT):
        tally(graph.laws, law, logs[node, law], logs[node, law + 1], sign)
    tally(graph.laws, FAN_OUT, logs[node, TIES], logs[node, FAN], sign)


@inner
def _measure(graph: Egonets, node: int) -> None:
    """L is the principal eigenvalue of the node's own links, which is the egonet's unless that has triangles."""
    nodes, logs = graph.nodes, graph.logs
    logs[node, N] = _log(nodes[node, DEGREE])
    logs[node, E] = _log(nodes[node, DEGREE] + nodes[node, TRIANGLES])
    logs[node, W] = _log(total(nodes, node, WEIGHT))
    logs[node, L] = _log(total(nodes, node, SQUARES)) / 2
    logs[node, FAN] = _log(nodes[node, TARGETS])
    logs[node, TIES] = _log(1 + nodes[node, EDGES] - nodes[node, TARGETS] + nodes[node, TRIANGLES])
    tally_node(graph, node, 1)


@inlined
def _reweigh(graph: Egonets, node: int) -> None:
    """All that changes when a link between two of its neighbours gets another edge, which is the usual case."""
    logs, was = graph.logs, graph.logs[node, W]
    logs[node, W] = _log(total(graph.nodes, node, WEIGHT))
    for weight, sign in ((was, -1), (logs[node, W], 1)):
        tally(graph.laws, HEAVINESS, logs[node, E], weight, sign)
        tally(graph.laws, DOMINANCE, weight, logs[node, L], sign)


@inlined
def _attach(graph: Egonets, node: int, half: int, far: int) -> None:
    halves, first = graph.halves, graph.nodes[node, FIRST_HALF]
    halves[half, FAR], halves[half, AFTER], halves[half, BEFORE] = far, first, 0
    halves[first, BEFORE] = graph.nodes[node, FIRST_HALF] = half


@inlined
def _detach(graph: Egonets, node: int, half: int) -> None:
    before, after = graph.halves[half, BEFORE], graph.halves[half, AFTER]
    graph.halves[after, BEFORE] = before
    if before:
        graph.halves[before, AFTER] = after
    else:
        graph.nodes[node, FIRST_HALF] = after


@inner
def _change_triangles(graph: Egonets, one: int, other: int, weight: float, sign: int, links: int) -> None:
    """Tell the common neighbours. `links` is 1 if the link between the two is new, -1 if it goes, and otherwise 0."""
    nodes, halves = graph.nodes, graph.halves
    if nodes[one, DEGREE] > nodes[other, DEGREE]:
        one, other = other, one
    half = nodes[one, FIRST_HALF]
    while half:
        third = halves[half, FAR]
        closing = find(graph.link_ids, link_key(third, other))
        if closing:
            add(nodes, third, WEIGHT, weight, sign)
            if links:
                for corner in (one, other, np.int64(third)):
                    nodes[corner, TRIANGLES] += links
                for limb in range(LIMBS):
                    nodes[one, WEIGHT + limb] += links * graph.weights[closing, limb]
                    nodes[other, WEIGHT + limb] += links * graph.weights[half // 2, limb]
                tally_node(graph, third, -1)
                _measure(graph, third)
            else:
                _reweigh(graph, third)
        half = halves[half, AFTER]


@inner
def change(graph: Egonets, source: float, target: float, weight: float, sign: int) -> None:
    """Put an edge in, or with a `sign` of -1 take it out. It costs a step for each link of its less busy end."""
    if source == target:
        return
    nodes, halves = graph.nodes, graph.halves
    weight = min(abs(weight), HEAVIEST) if abs(weight) >= LIGHTEST else 0.0
    tally(graph.laws, WEIGHTS, _log(weight), 0.0, sign)
    one, other = enrol(graph.node_ids, node_key(source)), enrol(graph.node_ids, node_key(target))
    link = enrol(graph.link_ids, link_key(one, other))
    out = 2 * link + (one > other)
    sent, answered = halves[out, SENT], halves[out ^ 1, SENT] > 0
    halves[out, SENT] += sign
    targets = int(sent + sign > 0) - int(sent > 0)
    links = 0 if answered else targets
    nodes[one, TARGETS] += targets
    before = total(graph.weights, link, 0)
    add(graph.weights, link, 0, weight, sign)
    after = total(graph.weights, link, 0)
    _change_triangles(graph, one, other, weight, sign, links)
    for node, half, far in ((one, out, other), (other, out ^ 1, one)):
        if nodes[node, DEGREE]:
            tally_node(graph, node, -1)
        if links > 0:
            _attach(graph, node, half, far)
        elif links < 0:
            _detach(graph, node, half)
        nodes[node, DEGREE] += links
        nodes[node, EDGES] += sign
        add(nodes, node, WEIGHT, weight, sign)
        add(nodes, node, SQUARES, before * before, -1)
        add(nodes, node, SQUARES, after * after, 1)
        if nodes[node, DEGREE]:
            _measure(graph, node)
        else:
            release(graph.node_ids, node)
    if links < 0:
        release(graph.link_ids, link)
