"""SOF and SLOM of a new reading, from nothing but the points before it. A point is (x, y, *readings)."""

import numpy as np


def _distances(window, point, k):
    """From the point's reading to its neighbours', and then from each neighbour's to its own neighbours'."""
    others = {tuple(row[:2]): row for row in window}
    others.pop(tuple(point[:2]), None)

    def around(row):
        rest = (other for other in others.values() if other is not row)
        return sorted(rest, key=lambda other: (((other[:2] - row[:2]) ** 2).sum(), *other[:2]))[:k]

    return np.array([[np.linalg.norm(it[2:] - row[2:]) for it in around(row)] for row in [point, *around(point)]])


def sof(window, point, k):
    own, *theirs = _distances(window, point, k).mean(axis=1)
    return np.mean(own / np.array(theirs))


def slom(window, point, k):
    trimmed = np.sort(_distances(window, point, k))[:, :-1].mean(axis=1)
    balance = np.sign(trimmed - trimmed.mean()).sum()
    return trimmed[0] * max(abs(balance), 1) / (k - 1) / (1 + trimmed[1:].mean())
