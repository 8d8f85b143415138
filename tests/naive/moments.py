"""The textbook tests of a new point against a window, worked out from scratch."""

import numpy as np
from scipy import stats


def zscore(window, point):
    """The score and its p-value."""
    members, features = window.shape
    z = np.max(np.abs(point - window.mean(axis=0)) / window.std(axis=0, ddof=1))
    return z, min(1, features * 2 * stats.t.sf(z / np.sqrt(1 + 1 / members), members - 1))


def grubbs(window, point):
    sample = np.vstack([window, point])
    n, features = sample.shape
    g = np.max(np.abs(point - sample.mean(axis=0)) / sample.std(axis=0, ddof=1))
    t = np.sqrt(n * (n - 2) * g**2 / ((n - 1) ** 2 - n * g**2))
    return g, min(1, features * 2 * n * stats.t.sf(t, n - 2))


def mahalanobis(window, point):
    n, m = window.shape
    if n <= m:
        z, p_value = zscore(window, point)
        return z**2 * n / (n - 1), p_value
    gap = point - window.mean(axis=0)
    squared = gap @ np.linalg.solve(np.cov(window.T), gap)
    return squared * n / (n - 1), stats.f.sf(squared * n * (n - m) / (m * (n**2 - 1)), m, n - m)
