"""The principal eigenvalue of each whole egonet. It cannot be kept edge by edge, so only a ranking has it."""

import numpy as np

from aloof.engine.graphs.egonets import AFTER, DEGREE, FAR, FIRST_HALF, TRIANGLES, Egonets, L, W, link_key, tally_node
from aloof.engine.graphs.ids import find
from aloof.engine.graphs.sums import total
from aloof.engine.jit import inner, kernel
from aloof.model.arrays import Floats, Ints

_MOST_STEPS = 300


def use_eigenvalues(graph: Egonets) -> None:
    links, nodes = len(graph.weights), len(graph.nodes)
    _replace_all(
        graph, np.empty((links, 2), np.int64), np.empty(links), np.empty(nodes, np.int64), np.empty((2, nodes))
    )


@kernel
def _replace_all(graph: Egonets, ends: Ints, weights: Floats, places: Ints, vectors: Floats) -> None:
    for node in range(len(graph.nodes)):
        if graph.nodes[node, TRIANGLES] and graph.logs[node, W] > -np.inf:
            listed = _list_links(graph, node, ends, weights, places)
            size = graph.nodes[node, DEGREE] + 1
            tally_node(graph, node, -1)
            graph.logs[node, L] = np.log(_principal(ends[:listed], weights, vectors[0, :size], vectors[1, :size]))
            tally_node(graph, node, 1)


@inner
def _list_links(graph: Egonets, node: int, ends: Ints, weights: Floats, places: Ints) -> int:
    """The egonet's links, with its nodes numbered from 0. Returns how many."""
    nodes, halves, listed = graph.nodes, graph.halves, 0
    own = nodes[node, FIRST_HALF]
    while own:
        places[halves[own, FAR]] = listed + 1
        ends[listed, 0], ends[listed, 1], weights[listed] = 0, listed + 1, total(graph.weights, own // 2, 0)
        own, listed = halves[own, AFTER], listed + 1
    own = nodes[node, FIRST_HALF]
    while own:
        near = halves[own, FAR]
        one, other = (node, near) if nodes[node, DEGREE] < nodes[near, DEGREE] else (near, node)
        half = nodes[one, FIRST_HALF]
        while half:
            third = halves[half, FAR]
            if third > near and find(graph.link_ids, link_key(third, other)):
                ends[listed, 0], ends[listed, 1] = places[near], places[third]
                weights[listed] = total(graph.weights, find(graph.link_ids, link_key(third, near)), 0)
                listed += 1
            half = halves[half, AFTER]
        own = halves[own, AFTER]
    return listed


@inner
def _principal(ends: Ints, weights: Floats, vector: Floats, image: Floats) -> float:
    """Power iteration. The shift keeps it from swinging between the two sides of an egonet that is nearly a star."""
    value = 0.0
    for at in range(len(vector)):
        vector[at] = 1 / np.sqrt(len(vector))
    for _ in range(_MOST_STEPS):
        for at in range(len(image)):
            image[at] = 0.0
        for link in range(len(ends)):
            image[ends[link, 0]] += weights[link] * vector[ends[link, 1]]
            image[ends[link, 1]] += weights[link] * vector[ends[link, 0]]
        before, value, length = value, 0.0, 0.0
        for at in range(len(image)):
            value += image[at] * vector[at]
        if abs(value - before) <= 1e-10 * value:
            break
        for at in range(len(image)):
            image[at] += vector[at] * value / 2
            length += image[at] ** 2
        for at in range(len(image)):
            vector[at] = image[at] / np.sqrt(length)
    return value
