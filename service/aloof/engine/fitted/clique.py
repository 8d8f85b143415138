"""CLIQUE (Agrawal et al., 1998): connected dense cells of a grid, in every subspace."""

import numpy as np

from aloof.model.arrays import Ints

MOST_CELLS = 4096
MOST_INTERVALS = 512
"""Dense ones, over all features. Each cell is tried with each of them."""

Cell = tuple[tuple[int, int], ...]
"""Features in rising order, each with an interval."""


def dense_cells(places: Ints, density: float) -> dict[Cell, int]:
    """With the rows in each. `places` has the interval of each row in each feature.

    Subspaces grow by one feature at a time. The first size that would pass MOST_CELLS is left out, with all larger.
    """
    rows, cells, sides, holders = len(places), dict[Cell, int](), [], []
    for feature, column in enumerate(places.T):
        counts = np.bincount(column)
        for interval in np.flatnonzero(counts / rows >= density).tolist():
            sides.append((feature, interval))
            holders.append(np.packbits(np.append(column == interval, np.zeros(-rows % 64, bool))).view(np.uint64))
            cells[((feature, interval),)] = counts.item(interval)
    level, level_holders = list(cells), np.array(holders)
    while level:
        found, found_holders, last_features = dict[Cell, int](), [], [cell[-1][0] for cell in level]
        for side, holder in zip(sides, holders, strict=True):
            shared = level_holders[: np.searchsorted(last_features, side[0])] & holder
            counts = np.bitwise_count(shared).sum(axis=1, dtype=np.int64)
            dense = np.flatnonzero(counts / rows >= density)
            found |= {(*level[at], side): counts.item(at) for at in dense.tolist()}
            found_holders.append(shared[dense])
            if len(cells) + len(found) > MOST_CELLS:
                return cells
        cells |= found
        level, level_holders = list(found), np.concatenate(found_holders)
    return cells


def cluster_sizes(cells: dict[Cell, int]) -> dict[Cell, int]:
    """For each cell, the rows in its cluster. Cells touch if they differ by one step in one feature."""
    sizes: dict[Cell, int] = {}
    for start in cells:
        if start in sizes:
            continue
        cluster, sizes[start] = [start], 0
        for cell in cluster:
            for at, (feature, interval) in enumerate(cell):
                for step in (-1, 1):
                    beside = (*cell[:at], (feature, interval + step), *cell[at + 1 :])
                    if beside in cells and beside not in sizes:
                        cluster.append(beside)
                        sizes[beside] = 0
        sizes |= dict.fromkeys(cluster, sum(cells[cell] for cell in cluster))
    return sizes
