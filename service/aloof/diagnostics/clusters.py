"""Counts the clusters that have a gap between them.

The rows are cut into more pieces than there can be clusters, by Ward's method, and pieces that touch are joined again.
Unlike a choice of k for k-means, this finds one cluster where there is one, whatever its shape.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components

from aloof.diagnostics.geometry import principal_components
from aloof.diagnostics.report import Cluster, Clusters, rounded
from aloof.model.arrays import Floats

LEAST_ROWS = 100
GAP = 3.0
"""Two halves of an even spread have a separation of 1.7, and those of a sine wave's values 2.1."""
_MOST_PIECES, _ROWS_A_PIECE = 20, 25
_SMALLEST_SHARE, _SMALLEST_CLUSTER, _SMALLEST_PIECE = 0.02, 10, 5
_MOST_AXES = 12
_WIDEST_SEPARATION = 1e6  # Piles of copies have no spread.


def find_clusters(points: Floats) -> Clusters:
    coordinates = principal_components(_smoothed(points))[0][:, :_MOST_AXES]
    numbers = fcluster(linkage(coordinates, "ward"), min(_MOST_PIECES, len(points) // _ROWS_A_PIECE + 1), "maxclust")
    large = np.flatnonzero(np.bincount(numbers) >= _SMALLEST_PIECE)
    parts, joined = connected_components(_separations([coordinates[numbers == piece] for piece in large]) < GAP)
    found = sorted((np.isin(numbers, large[joined == at]) for at in range(parts)), key=lambda rows: -rows.sum())
    groups = [rows for rows in found if rows.sum() >= max(_SMALLEST_CLUSTER, _SMALLEST_SHARE * len(points))]
    if (count := len(groups)) < 2:
        return Clusters(1, None, [Cluster(1.0, 1.0)])
    radii = [np.median(np.linalg.norm(points[rows] - np.median(points[rows], axis=0), axis=1)) for rows in groups]
    separation = _separations([coordinates[rows] for rows in groups])[np.triu_indices(count, 1)].min()
    shown = [
        Cluster(rounded(rows.mean()), rounded(radius / (max(radii) or 1.0)))
        for rows, radius in zip(groups, radii, strict=True)
    ]
    return Clusters(count, rounded(separation), shown)


def _smoothed(points: Floats) -> Floats:
    """Counts and rounded readings are spread over their step, or each value would be a cluster. A flag stays one."""
    gaps = np.diff(np.sort(points, axis=0), axis=0)
    steps = np.where(np.count_nonzero(gaps, axis=0) > 1, np.where(gaps > 0, gaps, np.inf).min(axis=0), 0.0)
    smoothed: Floats = points + steps * np.random.default_rng(0).uniform(-0.5, 0.5, points.shape)
    return smoothed


def _separations(groups: list[Floats]) -> Floats:
    """For each pair, the distance between their centres over the sum of their standard deviations along that line."""
    centres = np.array([group.mean(axis=0) for group in groups])
    lines = centres[:, None] - centres
    lengths = np.linalg.norm(lines, axis=2)
    lines /= np.where(lengths, lengths, 1.0)[:, :, None]
    spreads = np.array([(group @ line.T).std(axis=0) for group, line in zip(groups, lines, strict=True)])
    separations: Floats = lengths / np.maximum(spreads + spreads.T, np.maximum(lengths / _WIDEST_SEPARATION, 1e-300))
    return separations
