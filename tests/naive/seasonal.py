"""`seasonal` for a period that is a count of points, from the whole history. It follows no trend."""

import numpy as np


def expected(values, at, period):
    """The median of the same phase in the last five cycles."""
    return np.median(values[at - period :: -period][:5], axis=0)


def level_scores(window):
    """With no cycle, for values that are not rounded."""
    ordered, middle, tail = np.sort(window, axis=0), np.median(window, axis=0), len(window) // 50
    unit = np.maximum(ordered[-1 - tail] - middle, middle - ordered[tail]) / 2.054 * (1 + 8 / len(window))
    return (np.abs(window - middle) / unit).max(axis=1)
