"""SOF of a new reading, from nothing but the points before it. A point is (x, y, *readings)."""

import numpy as np


def sof(window, point, k):
    others = {tuple(row[:2]): row for row in window}
    others.pop(tuple(point[:2]), None)

    def around(row):
        rest = (other for other in others.values() if other is not row)
        return sorted(rest, key=lambda other: (((other[:2] - row[:2]) ** 2).sum(), *other[:2]))[:k]

    def mean_distance(row):
        return np.mean([np.linalg.norm(other[2:] - row[2:]) for other in around(row)])

    return np.mean([mean_distance(point) / mean_distance(other) for other in around(point)])
