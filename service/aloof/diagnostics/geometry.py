"""Relative contrast (Beyer et al., 1999) and intrinsic dimension (Levina and Bickel, 2004)."""

import numpy as np
from scipy.spatial.distance import cdist

from aloof.diagnostics.report import rounded
from aloof.diagnostics.sample import spread_over
from aloof.model.arrays import Floats

NEIGHBOURS = 10
MOST_COMPONENTS = 128
"""Beyond about this size LAPACK turns to threads, and on a busy machine they spend seconds waiting for each other."""
_MOST_QUERIES = 250
_DIFFERENCES = 50_000_000  # For each metric.
_SAME_DIRECTION = 1e-12  # Rounding leaves parallel rows this far apart.
_SCIPY_NAMES = {"euclidean": "euclidean", "manhattan": "cityblock", "chebyshev": "chebyshev"}


def distances_by_metric(points: Floats, directions: Floats) -> dict[str, Floats]:
    """From some of the rows to all of them."""
    queries = spread_over(len(points), min(_MOST_QUERIES, _DIFFERENCES // points.size))
    found = {name: cdist(points[queries], points, theirs) for name, theirs in _SCIPY_NAMES.items()}
    cosine = np.nan_to_num(cdist(directions[queries], directions, "cosine"), nan=1.0)  # The zero vector has no angle.
    cosine[np.arange(len(queries)), queries] = 0.0
    return found | {"cosine": np.where(cosine > _SAME_DIRECTION, cosine, 0.0)}


def relative_contrast(distances: Floats) -> float | None:
    """The median of (farthest - nearest) / nearest. Copies are passed over, since they leave it undefined."""
    distances = distances[distances.any(axis=1)]
    if not len(distances):
        return None
    nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
    return rounded(np.median((distances.max(axis=1) - nearest) / np.maximum(nearest, 1e-200)))


def intrinsic_dimension(distances: Floats, most: int) -> float:
    """In d dimensions, the logarithm of a neighbour's distance falls short of the k-th's by 1 / d on average."""
    nearest = np.sort(np.where(distances > 0, distances, np.inf), axis=1)[:, :NEIGHBOURS]
    logarithms = np.log(nearest[np.isfinite(nearest[:, -1])])
    shortfalls = logarithms[:, -1:] - logarithms[:, :-1]
    return rounded(min(most, shortfalls.size / shortfalls.sum())) if shortfalls.any() else float(most)


def principal_components(points: Floats) -> tuple[Floats, int | None]:
    """The rows' coordinates along them, the widest first, and how many hold 95% of the variance, if few enough do."""
    centred = points - points.mean(axis=0)
    centred /= np.abs(centred).max() or 1.0
    total = np.square(centred).sum()
    if centred.shape[1] > MOST_COMPONENTS:
        centred = centred @ _widest_subspace(centred)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    enough = np.flatnonzero(np.cumsum(variances[::-1]) >= 0.95 * total)
    return centred @ axes[:, ::-1], int(enough[0]) + 1 if len(enough) else None


def _widest_subspace(centred: Floats) -> Floats:
    """An orthonormal basis, by power iteration from a seeded start (Halko et al., 2011)."""
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], MOST_COMPONENTS))
    for _ in range(2 if centred.any() else 0):
        basis = centred.T @ (centred @ basis)
        squares, axes = np.linalg.eigh(basis.T @ basis)
        kept = squares > 1e-12 * squares[-1]
        basis = basis @ (axes[:, kept] / np.sqrt(squares[kept]))
    return basis
