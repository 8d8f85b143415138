"""Local Outlier Probability (Kriegel et al., 2009)."""

from math import erf
from typing import Literal

import numpy as np
from pydantic import ConfigDict, Field

from aloof.engine.detectors.base import NeighbourDetector
from aloof.engine.graph import Graph, shared_among_copies
from aloof.engine.jit import formula, inlined, inner
from aloof.engine.neighbours.formula import Aids, Formula
from aloof.engine.settling import settle, settle_all
from aloof.engine.window import HEAD, LEFT, TAIL


@inlined
def note_spread(graph: Graph, aids: Aids, slot: int) -> None:
    """The root mean square of the distances to the neighbours."""
    if graph.changed[slot]:
        squares = 0.0
        for distance in graph.distances[slot][: graph.k]:
            squares += distance * distance
        aids.notes[slot, 0], graph.changed[slot] = np.sqrt(squares / graph.k), False


@inlined
def spread_ratio(graph: Graph, aids: Aids, slot: int) -> float:
    """The paper's PLOF plus 1."""
    own, usual, neighbours = aids.notes[slot, 0], 0.0, graph.neighbours[slot]
    if own == 0.0:
        return 1.0
    for rank in range(graph.k):
        usual += aids.notes[np.uint64(neighbours[rank]), 0]
    if usual == 0.0:  # They all lie in piles of copies.
        settle(graph, neighbours[0])
        usual = graph.k * graph.standing[neighbours[0]].k_distance
    return float(min(own * graph.k / usual, 1e100))


@inner
def usual_excess(graph: Graph, aids: Aids) -> float:
    """The root mean square of all members' PLOFs."""
    head, tail, memo = graph.marks[HEAD], graph.marks[TAIL], aids.memo
    if memo[0] != graph.marks[LEFT] or memo[1] != tail - head:
        settle_all(graph)
        for slot in range(head, tail):
            note_spread(graph, aids, slot)
        squares = 0.0
        for slot in range(head, tail):
            squares += (spread_ratio(graph, aids, slot) - 1) ** 2
        memo[0], memo[1], memo[2] = graph.marks[LEFT], tail - head, np.sqrt(squares / (tail - head))
    return float(memo[2])


@formula
def score(graph: Graph, aids: Aids, slot: int) -> float:
    note_spread(graph, aids, slot)
    for neighbour in graph.neighbours[slot][: graph.k if aids.notes[slot, 0] else 0]:
        settle(graph, neighbour)
        note_spread(graph, aids, neighbour)
    ratio = spread_ratio(graph, aids, slot)
    aids.evidence[0] = shared_among_copies(graph, slot, ratio, 1.0)
    return erf((ratio - 1) / (aids.settings[0] * usual_excess(graph, aids) * np.sqrt(2))) if ratio > 1 else 0.0


class Loop(NeighbourDetector):
    """Like `lof`, on a scale from 0 to 1."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: Literal["loop"]
    extent: float = Field(2.0, alias="lambda", gt=0, le=100, description="A larger one lowers every probability.")

    def formula(self, features: int, window: int) -> Formula:
        return Formula(score, self.k, linked=True, floor=2.0, settings=(self.extent,), notes=1)
