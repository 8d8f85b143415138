"""Makes all lists at once, on several cores, when they have been emptied and most will be needed.

Near members come one after another, so the leaves that they look into stay in the cache.
"""

from aloof.engine.foresight import PIECE
from aloof.engine.graph import Graph, search
from aloof.engine.index import FIRST, TREES, TRIAL, discard, expect
from aloof.engine.jit import kernel
from aloof.engine.lanes import take
from aloof.engine.scans import scan_together
from aloof.engine.window import HEAD, TAIL
from aloof.model.arrays import Ints


@kernel
def plant(graph: Graph) -> None:
    """Leave one tree over all members, or none if a trial finds it useless."""
    head, tail = graph.marks[HEAD], graph.marks[TAIL]
    discard(graph.tree, tail - head, len(graph.space.rough))
    expect(graph.tree, head, tail, tail - head)
    graph.reached[0] = -1
    for trial in range(TRIAL + 2):
        search(graph, head + trial * (tail - head) // (TRIAL + 2))


@kernel
def refill(scout: Graph, taken: Ints) -> None:
    """Scouts write over each other's bounds on the gates, so the tree has to be discarded afterwards.

    Their upkeep changes only their own marks, since the tree is fresh and SHARED.
    """
    head, tail, tree = scout.marks[HEAD], scout.marks[TAIL], scout.tree
    has_tree, first = tree.marks[TREES], take(taken, 0, PIECE)
    while first < tail - head:
        stop = min(first + PIECE, tail - head)
        if len(scout.scans):
            scan_together(scout.space, head + first, head + stop, head, tail, scout.scans)
        for place in range(first, stop):
            slot = tree.members[place] + tree.marks[FIRST] if has_tree else head + place
            if scout.standing[slot].length < scout.k:
                search(scout, slot)
        first = take(taken, 0, PIECE)
