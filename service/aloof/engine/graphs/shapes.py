"""A small graph, taken apart for mining. A call is an edge between labels, whichever vertices have them."""

from contextlib import suppress
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

from aloof.model import limits
from aloof.model.errors import InvalidInput
from aloof.model.graph_text import Edge, edges_in

Joint = tuple[Edge, Edge, int, int]
"""Two calls in order, and an end of each that has the same label: 0 for the source, 1 for the target."""


class Shape(NamedTuple):
    calls: tuple[Edge, ...]
    """Sorted."""
    apart: frozenset[Joint]
    """Where two calls meet in a label but in no vertex. It takes several vertices with one label."""


@lru_cache(maxsize=4096)
def shape_of(text: str) -> Shape:
    """Text that another detector left in the window may be no graph, and then has no calls."""
    edges: list[Edge] = []
    with suppress(InvalidInput):
        edges = edges_in(text)[: limits.GRAPH_EDGES]
    vertices: dict[Edge, tuple[set[str], set[str]]] = {}
    for edge in edges:
        for end, holders in enumerate(vertices.setdefault(edge.unnumbered(), (set(), set()))):
            holders.add(edge[end])
    calls = tuple(sorted(vertices))
    joints = (joint for pair in combinations(calls, 2) for joint in joints_of(*pair)) if "#" in text else ()
    return Shape(calls, frozenset(it for it in joints if vertices[it[0]][it[2]].isdisjoint(vertices[it[1]][it[3]])))


def joints_of(one: Edge, other: Edge) -> list[Joint]:
    return [(one, other, mine, its) for mine, its in product((0, 1), repeat=2) if one[mine] == other[its]]
