"""What a neighbour detector declares, and what its formula has to work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from aloof.engine.distances import Space
from aloof.engine.graph import Graph
from aloof.engine.neighbours.subspace import Turning
from aloof.model.arrays import Floats, Ints, Slots


class Aids(NamedTuple):
    settings: Floats
    evidence: Floats
    """One number. A score that is bounded, or grows as a high power, leaves a distance or a ratio here. The threshold
    is then learnt from that."""
    nearest: Slots
    chosen: Ints
    """A formula that chooses the neighbours itself lists them in `nearest`, and counts them here."""
    work: Floats
    """Scratch, in rows that are one longer than a point."""
    by_slot: Floats
    """Scratch that a formula leaves as NaN."""
    notes: Floats
    """One row a member, for what follows from its list while `Graph.changed` is clear. The first cell starts as 0."""
    memo: Floats
    """For what follows from the whole window. It is NaN again after a change of scale."""
    votes: Floats
    """For a formula that is several: a row each time that it runs. The second number of `chosen` counts them."""
    projection: Floats
    """One row a feature, if the graph is made in a projection."""
    turning: Turning
    whole: Space
    """The points before any projection."""


Score = Callable[[Graph, Aids, int], float]


@dataclass(frozen=True)
class Formula:
    score: Score
    """Of the probe's slot or a member's. Higher is stranger."""
    k: int
    linked: bool = False
    """Whether it reads the lists of the point's neighbours too."""
    floor: float = 0.0
    """For a ratio: no learnt threshold is lower. With few features, where ratios vary more, it is raised."""
    shortest: float = 0.0
    """For a distance: no learnt threshold is lower."""
    distances: int = 1
    """How many distances a score adds up. It puts a score of 0, from a pile of copies, on the threshold's scale."""
    settings: tuple[float, ...] = ()
    work_rows: int = 0
    notes: int = 0
    votes: tuple[int, int] = (0, 0)
    sample: int = 0
    """If set, it looks at samples of this size, and the window is not searched."""
    candidates: int = 0
    dimensions: int = 0
    """If set, the graph holds that many candidates, which are the nearest in a projection of this size."""
    fitted: bool = False
    """Whether that projection follows the window."""

    @property
    def least_members(self) -> int:
        return self.k + self.linked
