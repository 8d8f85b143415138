"""OutRank S1 by trying every subspace."""

from collections import defaultdict
from itertools import combinations

import numpy as np


def outrank(rows, intervals, density, alpha):
    """Low is strange."""
    low = rows.min(axis=0)
    places = ((rows - low) / ((rows.max(axis=0) + 0.0001 - low) / intervals)).astype(int)
    clusters = []
    for size in range(1, rows.shape[1] + 1):
        for subspace in combinations(range(rows.shape[1]), size):
            cells = defaultdict(list)
            for row, cell in enumerate(places[:, subspace].tolist()):
                cells[tuple(cell)].append(row)
            groups = []
            for cell in (cell for cell in cells if len(cells[cell]) / len(rows) >= density):
                touching = [group for group in groups if (np.abs(np.subtract(group, cell)).sum(axis=1) == 1).any()]
                groups = [group for group in groups if group not in touching]
                groups.append([cell, *(other for group in touching for other in group)])
            clusters += [([row for cell in group for row in cells[cell]], size) for group in groups]
    largest, widest = max(len(held) for held, _ in clusters), max(size for _, size in clusters)
    scores = np.zeros(len(rows))
    for held, size in clusters:
        scores[held] += alpha * len(held) / largest + (1 - alpha) * size / widest
    return scores
