"""Linear maps to fewer dimensions."""

from functools import lru_cache

import numpy as np

from aloof.engine.jit import inner
from aloof.model.arrays import Floats
from aloof.model.config import ProjectionConfig

STEADY = 0.2
"""A new scale means projecting the whole window again, so a feature keeps its unit until that is off by this much."""
PCA_SAMPLE = 8192
PCA_VARIANCE = 0.95


@lru_cache(maxsize=16)
def random_matrix(features: int, dimensions: int) -> Floats:
    """It keeps lengths on average. Uniform entries serve as well as Gaussian ones, and NumPy never changes them."""
    matrix: Floats = (np.random.default_rng(0).random((features, dimensions)) - 0.5) * np.sqrt(12 / dimensions)
    return matrix


def dimensions_within(error: float, members: int) -> int:
    """Johnson and Lindenstrauss: so many keep every squared distance within a factor of 1 plus or minus `error`."""
    return int(np.ceil(4 * np.log(members) / (error**2 / 2 - error**3 / 3)))


def matrix_for(
    step: ProjectionConfig, columns: Floats, weights: Floats, kept: Floats | None, window: int, most: int
) -> Floats:
    """One row a feature. Returns `kept`, the matrix in use, if that still serves."""
    features = len(weights)
    wanted = min(dimensions_within(step.error, window) if step.error else step.dimensions or features, features, most)
    if step.method == "random" or not columns.size:
        fresh = random_matrix(features, wanted) if wanted < features else np.eye(features)
        return kept if kept is not None and kept.shape == fresh.shape else fresh
    rows = columns[:, :: 1 + columns.shape[1] // PCA_SAMPLE].T
    low, middle, high = np.quantile(rows, [0.01, 0.5, 0.99], axis=0)
    # A glitch would take a component for itself, and leave no precision for the others.
    rows = np.clip(rows - middle, 100 * (low - high), 100 * (high - low)) * weights
    rows = (rows - rows.mean(axis=0)) / (np.abs(rows).max() or 1.0)
    axes = np.linalg.svd(rows if len(rows) < features else rows.T @ rows, full_matrices=False).Vh.T
    variances = np.cumsum(np.square(rows @ axes).sum(axis=0))
    if not step.dimensions:
        wanted = min(wanted, 1 + int(np.searchsorted(variances, PCA_VARIANCE * variances[-1])))
    axes = axes[:, :wanted]
    if kept is not None and kept.shape == axes.shape and np.square(rows @ kept).sum() >= 0.99 * variances[:wanted][-1]:
        return kept
    return np.ascontiguousarray(axes)


@inner
def project(point: Floats, centres: Floats, weights: Floats, matrix: Floats, image: Floats) -> None:
    for axis in range(len(image)):
        image[axis] = 0.0
    for feature in range(len(matrix)):
        value, shares = min(max((point[feature] - centres[feature]) * weights[feature], -1e100), 1e100), matrix[feature]
        for axis in range(len(image)):
            image[axis] += value * shares[axis]
