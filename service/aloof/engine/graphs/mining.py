"""The frequent subgraphs of many small graphs, and what they leave unexplained in one more.

Each frequent call has the set of the graphs that hold it, as the bits of a number. A larger subgraph's support is then
an intersection, so subgraphs are grown from frequent ones only where a graph to be scored has them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from math import fsum, inf
from typing import Literal, NamedTuple

import numpy as np

from aloof.engine.graphs.shapes import Joint, Shape, joints_of, shape_of
from aloof.model.graph_text import Edge

EXPECTED = 16
"""A combination has to be expected in so many graphs for its absence to mean anything."""
HORIZON = 100
"""A call has to be absent from so many."""
_MOST_TRIPLES = 1000
_MOST_CACHED = 4096


class Piece(NamedTuple):
    """A subgraph, and how odd it is: 1 is the threshold."""

    oddness: float
    calls: tuple[Edge, ...]
    seen: int
    how: Literal["", "together", "joined", "apart"]


class Reading(NamedTuple):
    score: float
    worst: Piece
    rare: tuple[Edge, ...]
    """The calls that are in a piece over the threshold, oddest first. Failing any, those of the worst piece."""


class Patterns:
    def __init__(self, graphs: Mapping[str, int], window_size: int, own: int = 0) -> None:
        """`graphs` has each one's multiplicity. `own` is 1 if those to be read are among them, and must not count."""
        self.graphs, self.size, self._own = graphs, sum(graphs.values()) - own, own
        self._seen: Counter[Edge] = Counter()
        self._apart: Counter[Joint] = Counter()
        holders: defaultdict[Edge, list[int]] = defaultdict(list)
        for at, (text, times) in enumerate(graphs.items()):
            shape = shape_of(text)
            for call in shape.calls:
                self._seen[call] += times
                holders[call].append(at)
            for joint in shape.apart:
                self._apart[joint] += times
        multiplicities, least = np.array(list(graphs.values()), np.int64), max(EXPECTED, self.size // 500)
        self._holders: dict[Edge, int] = {}
        for call in (call for call, seen in self._seen.items() if seen - own >= least):
            holds = np.bincount(holders[call], minlength=len(graphs)).astype(np.bool_)
            self._holders[call] = int.from_bytes(np.packbits(holds.repeat(multiplicities)).tobytes())
        # Where many graphs have a call of their own, one more is no news (Good and Turing).
        loners = len({holders[call][0] for call, seen in self._seen.items() if seen == 1})
        self._novelty = self.size / min(HORIZON, window_size / 2) / (1 + loners / 4)
        self._readings: dict[str, Reading | None] = {}

    def read(self, text: str) -> Reading | None:
        """None if the text is no graph, or there is nothing to compare it with."""
        if text not in self._readings:
            if len(self._readings) >= _MOST_CACHED:
                self._readings.clear()
            shape = shape_of(text)
            self._readings[text] = self._read(shape) if shape.calls and self.size > 0 else None
        return self._readings[text]

    def _read(self, shape: Shape) -> Reading:
        """To describe a call costs 1, and as much more as the oddest piece that it is in."""
        pieces = sorted(self._pieces(shape), key=lambda piece: -piece.oddness)
        extra: dict[Edge, float] = {}
        for piece in pieces:
            for call in piece.calls:
                extra.setdefault(call, piece.oddness)
        unexplained = fsum(extra.values())
        rare = tuple(call for call, oddness in extra.items() if oddness >= 1) or pieces[0].calls
        return Reading(unexplained / (unexplained + len(extra)), pieces[0], rare)

    def _oddness(self, seen: int, expected: float) -> float:
        return min(expected / EXPECTED, self._novelty) / (seen + 1) ** 4

    def _pieces(self, shape: Shape) -> Iterator[Piece]:
        """Each call, and each combination of frequent ones that is seen less than half as often as its parts imply."""
        own, holders = self._own, self._holders
        seen = {call: self._seen[call] - own for call in shape.calls}
        for call in shape.calls:
            yield Piece(self._oddness(seen[call], inf), (call,), seen[call], "")
        frequent = [call for call in shape.calls if call in holders]
        together: dict[tuple[Edge, Edge], int] = {}
        for pair in combinations(frequent, 2):
            one, other = pair
            both = together[pair] = together[other, one] = (holders[one] & holders[other]).bit_count() - own
            if 2 * both < (expected := seen[one] * seen[other] / self.size):
                yield Piece(self._oddness(both, expected), pair, both, "together")
            for joint in joints_of(one, other) if self._apart or shape.apart else ():
                is_apart = joint in shape.apart
                alike = self._apart[joint] - own if is_apart else both - self._apart[joint]
                if 2 * alike < both:
                    oddness = self._oddness(alike, both * EXPECTED / HORIZON)
                    yield Piece(oddness, pair, alike, "apart" if is_apart else "joined")
        # A call that all graphs have adds nothing to a pair.
        for triple in islice(_connected_triples([call for call in frequent if seen[call] < self.size]), _MOST_TRIPLES):
            a, b, c = triple
            ab, ac, bc = together[a, b], together[a, c], together[b, c]
            if (expected := min(ab * ac / seen[a], ab * bc / seen[b], ac * bc / seen[c])) >= EXPECTED:
                all_three = (holders[a] & holders[b] & holders[c]).bit_count() - own
                if 2 * all_three < expected:
                    yield Piece(self._oddness(all_three, expected), triple, all_three, "together")


def _connected_triples(calls: list[Edge]) -> Iterator[tuple[Edge, Edge, Edge]]:
    """Each once, by a call that touches both of the others."""
    near = {one: {other for other in calls if other[0] in one[:2] or other[1] in one[:2]} - {one} for one in calls}
    for middle in calls:
        for one, other in combinations(sorted(near[middle]), 2):
            if other not in near[one] or middle < one:
                yield middle, one, other
