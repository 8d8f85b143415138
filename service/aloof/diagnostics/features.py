"""Duplicates, and features that add only noise to a distance."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from aloof.model.arrays import Bools, Floats, Ints

LEAST_ROWS = 100
_FALSE_RELATION = 0.001  # The chance that any two of many independent features seem related.
_TWO_HUMPS = 0.85  # The best cut explains 64% of a normal variable's variance, and 75% of a uniform one's.
_MIXER, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def fingerprints(columns: Floats) -> Ints:
    """64 bits a member, alike for equal ones. Sorting whole rows would be too slow for a large window."""
    mixed = np.zeros(columns.shape[1], np.uint64)
    for column in columns:
        mixed ^= (column + 0.0).view(np.uint64)  # The sum makes -0.0 into 0.0.
        for _ in range(2):
            mixed ^= mixed >> _HALF
            mixed *= _MIXER
    return mixed.view(np.int64)


def irrelevant(points: Floats) -> Bools:
    """Features with one hump and no relation to any other. If no feature has more than that, none stands out."""
    ordered = np.sort(points, axis=0)
    has_many_values = np.count_nonzero(np.diff(ordered, axis=0), axis=0) > 1  # Not a constant or a flag.
    has_pattern = _related(points) | (has_many_values & _has_two_humps(ordered))
    is_noise: Bools = has_many_values & ~has_pattern & has_pattern.any()
    return is_noise


def _related(points: Floats) -> Bools:
    """By correlations of polynomials of the ranks, which also show curves, rings and clusters."""
    rows, features = points.shape
    degree = 4 if features <= 256 else 2
    ranks = (2 * rankdata(points, axis=0) - 1) / rows - 1
    terms = np.polynomial.legendre.legvander(ranks, degree)[:, :, 1:].reshape(rows, -1)
    terms -= terms.mean(axis=0)
    terms = (terms / np.maximum(np.linalg.norm(terms, axis=0), 1e-6)).astype(np.float32)
    correlations = terms.T @ terms
    by_feature = np.abs(correlations, out=correlations).reshape(features, degree, features, degree)
    by_feature[np.arange(features), :, np.arange(features)] = 0.0
    limit = -ndtri(_FALSE_RELATION / correlations.size) / np.sqrt(rows)
    related: Bools = by_feature.reshape(features, -1).max(axis=1) > limit
    return related


def _has_two_humps(ordered: Floats) -> Bools:
    below = np.arange(1, len(ordered))[:, None]
    explained = np.cumsum(ordered - ordered.mean(axis=0), axis=0)[:-1] ** 2 / (below * (len(ordered) - below))
    humped: Bools = explained.max(axis=0) > _TWO_HUMPS * ordered.var(axis=0)
    return humped
