"""Residuals from a robust fit of another kind: least absolute deviations, then least squares on the rows near that."""

import numpy as np


def residuals(window, points):
    """The target is the first column."""
    design, probes = (np.column_stack([np.ones(len(rows)), rows[:, 1:]]) for rows in (window, points))
    target, weights = window[:, 0], np.ones(len(window))
    for _ in range(100):
        misses = np.abs(target - design @ np.linalg.lstsq(design * weights[:, None], target * weights)[0])
        weights = 1 / np.sqrt(misses + 1e-12)
    near = misses <= 4 * np.median(misses) + 1e-6
    return np.abs(points[:, 0] - probes @ np.linalg.lstsq(design[near], target[near])[0])
