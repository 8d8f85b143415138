"""The metrics for text, places and angles, pair by pair, and the rule by which copies count as density."""

import math
from collections import Counter

import numpy as np

from tests.naive.neighbours import Twin


def around(a, b, period):
    gap = abs(a - b)
    return min(gap % period, period - gap % period) if period else gap


def minkowski(periods, p):
    return lambda a, b: np.linalg.norm([around(*each) for each in zip(a, b, periods, strict=True)], p)


def haversine(a, b):
    (north, east), (other_north, other_east) = np.radians(a), np.radians(b)
    half = math.sin((north - other_north) / 2) ** 2
    half += math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
    return 2 * 6371.0088 * math.asin(math.sqrt(half))


def by_field(metric, basis, weights):
    """Ranges and counts come from the rows of `basis`."""
    columns = list(zip(*basis, strict=True))
    counts = list(map(Counter, columns))

    def apart(field, a, b):
        if a == b:
            return 0.0
        if metric == "gower" and not isinstance(a, str):
            return min(1.0, abs(a - b) / (max(columns[field]) - min(columns[field]) or abs(columns[field][0]) or 1))
        if metric != "frequency" or min(counts[field][a], counts[field][b]) < 2:
            return 1.0
        return 1 - 1 / (1 + math.log(len(basis) / counts[field][a]) * math.log(len(basis) / counts[field][b]))

    return lambda a, b: sum(weight * apart(at, a[at], b[at]) for at, weight in enumerate(weights)) / sum(weights)


class Counting(Twin):
    def __init__(self, grain, *rest):
        super().__init__(*rest)
        self.grain = grain

    def k_distance(self, member):
        closer = [gap for gap in self.among[member] if gap > 0 and self.detector["metric"] == "gower"]
        return self.kths[member] or min([self.grain, *closer])

    def shared(self, row, ratio):
        return min(ratio, 1 + (ratio - 1) / (1 + np.sum(row == 0)))

    def lof(self, row, point):
        return self.shared(row, super().lof(row, point))

    def cof(self, row, point):
        return self.shared(row, super().cof(row, point))


def score(detector, measure, window, point=None, weights=None):
    """Of a point against the window or, with no point, of each member against the others."""
    among = np.array([[measure(a, b) for b in window] for a in window])
    np.fill_diagonal(among, np.inf)
    twin = Twin(detector, detector["k"], window, among)
    if weights:
        grain = min(weights) / sum(weights) / (32 if detector["metric"] == "frequency" else 16)
        twin = Counting(grain, detector, detector["k"], window, among)
    formula = getattr(twin, detector["name"])
    if point is None:
        return [formula(row, None) for row in among]
    return formula(np.array([measure(point, member) for member in window]), None)


def bases(points, size):
    """For each point, the rows last measured: all but the oldest eighth, until an eighth has left or come."""
    basis, stands_until = [], (-1, 0)
    for seen in range(len(points)):
        left = max(0, seen - size)
        if seen and (left > stands_until[0] or seen >= stands_until[1]):
            eighth = (seen - left) // 8
            basis, stands_until = points[left + eighth : seen], (left + eighth, seen + eighth + 1)
        yield basis
