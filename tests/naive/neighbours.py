"""The neighbour detectors from a full matrix of distances, worked out afresh for every point."""

import math
from itertools import combinations

import numpy as np


def distances(a, b, metric="euclidean", p=2.0):
    if metric == "cosine":
        return np.array([[_cosine(one, other) for other in b] for one in a])
    gaps = np.abs(a[:, None, :] - b[None, :, :])
    if metric == "chebyshev":
        return gaps.max(axis=2)
    if metric == "euclidean":
        return np.sqrt((gaps**2).sum(axis=2))
    p = 1.0 if metric == "manhattan" else p
    return (gaps**p).sum(axis=2) ** (1 / p)


def _cosine(a, b):
    if not a.any() or not b.any():
        return float(a.any() or b.any())
    return np.sum((a / np.linalg.norm(a) - b / np.linalg.norm(b)) ** 2) / 2


def nearest(row, k):
    """The earlier point wins a tie."""
    return np.argsort(row, kind="stable")[:k]


def score(detector, window, point=None):
    """Of a point against the window or, with no point, of each member against the others."""
    name, how = detector["name"], {key: detector[key] for key in ("metric", "p") if key in detector}
    k = detector.get("k") or detector["least"]
    if len(window) < k + (name in ("lof", "odin", "cof", "loop", "pinn") or point is None):
        return np.nan if point is not None else np.full(len(window), np.nan)
    among = distances(window, window, **how)
    np.fill_diagonal(among, np.inf)
    twin = Twin(detector, k, window, among)
    if point is not None:
        return getattr(twin, name)(distances(point[None], window, **how)[0], point)
    return np.array([getattr(twin, name)(row, member) for row, member in zip(among, window, strict=True)])


class Twin:
    """Each method takes a point's distances to the members, infinite to itself, and the point."""

    def __init__(self, detector, k, window, among):
        self.detector, self.k, self.window, self.among = detector, k, window, among
        self.kths = np.sort(among)[:, k - 1]

    def is_piled(self, row):
        return np.sort(row)[self.k - 1] == 0

    def k_distance(self, member):
        return self.kths[member] or min((gap for gap in self.among[member] if 0 < gap < np.inf), default=1e-3)

    def knn(self, row, _):
        least = np.sort(row)[: self.k]
        return {"kth": np.max, "sum": np.sum, "mean": np.mean}[self.detector.get("aggregate", "kth")](least)

    def radius(self, row, _):
        return 1 - (np.sum(row <= self.detector["radius"]) + 1) / (np.isfinite(row).sum() + 1)

    def density(self, row, point):
        p = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[self.detector.get("metric", "euclidean")]
        side = 2 * math.gamma(1 + 1 / p) * np.sort(row)[self.k - 1]
        return side ** len(point) / math.gamma(1 + len(point) / p) / self.k

    def lof(self, row, _):
        def mean_reach(row):
            return np.mean([max(row[other], self.k_distance(other)) for other in nearest(row, self.k)])

        if self.is_piled(row):
            return 1.0
        return np.mean([mean_reach(row) / mean_reach(self.among[other]) for other in nearest(row, self.k)])

    def pinn(self, row, point):
        """For data without copies."""
        matrix = np.random.default_rng(0).random((len(point), self.detector["dimensions"])) - 0.5

        def narrowed(row, point):
            seen = np.where(np.isfinite(row), np.linalg.norm((self.window - point) @ matrix, axis=1), np.inf)
            return np.where(np.isin(np.arange(len(row)), nearest(seen, self.detector["candidates"])), row, np.inf)

        among = np.array([narrowed(*pair) for pair in zip(self.among, self.window, strict=True)])
        return Twin(self.detector, self.k, self.window, among).lof(narrowed(row, point), point)

    def odin(self, row, _):
        others = nearest(row, self.k) if self.detector.get("mutual") else np.arange(len(row))
        return 1 / (1 + (self.k if self.is_piled(row) else np.sum(row[others] <= self.kths[others])))

    def cof(self, row, _):
        def chaining(row):
            steps, total = {other: row[other] for other in nearest(row, self.k)}, 0
            for weight in range(self.k, 0, -1):
                total += weight * steps.pop(joined := min(steps, key=steps.get))
                steps = {other: min(step, self.among[joined, other]) for other, step in steps.items()}
            return total / sum(range(self.k + 1))

        if self.is_piled(row):
            return 1.0
        usual = [chaining(self.among[other]) or self.k_distance(other) for other in nearest(row, self.k)]
        return chaining(row) / np.mean(usual)

    def loop(self, row, _):
        spreads = np.sqrt(np.mean(np.sort(self.among)[:, : self.k] ** 2, axis=1))

        def plof(row):
            others = nearest(row, self.k)
            own = np.sqrt(np.mean(row[others] ** 2))
            return own and own / (spreads[others].mean() or self.k_distance(others[0])) - 1

        if plof(row) <= 0:
            return 0.0
        usual = self.detector.get("lambda", 2) * np.sqrt(np.mean([plof(other) ** 2 for other in self.among]))
        return math.erf(plof(row) / usual / 2**0.5) if usual else 1.0

    def abod(self, row, point):
        if self.is_piled(row):
            return 0.0
        others = self.window[nearest(row, self.k) if self.detector["k"] else slice(None)]
        rays = [other - point for other in others if (other != point).any()]
        pairs = [(u @ v / (u @ u) / (v @ v), ((u @ u) * (v @ v)) ** -0.5) for u, v in combinations(rays, 2)]
        values, weights = np.array(pairs or [(1, 1)]).T
        mean = np.average(values, weights=weights)
        variance = np.average((values - mean) ** 2, weights=weights)
        return variance**-0.25 if variance > 1e-20 * mean**2 + 1e-30 else np.linalg.norm(rays, axis=1).mean()

    def sampled_knn(self, row, _):
        others = row[np.isfinite(row)]
        draws = np.random.default_rng(0).random((self.detector["rounds"], self.detector["sample"]))
        return others[(draws * len(others)).astype(int)].min(axis=1).mean()


class Window:
    def __init__(self, size, age=np.inf):
        self.size, self.age, self.clock, self.members = size, age, -np.inf, []

    def advance(self, time):
        self.clock = max(self.clock, time)
        while self.members and self.members[0][0] <= self.clock - self.age:
            self.members.pop(0)

    def learn(self, time, point):
        self.members = [*self.members, (time, point)][-self.size :]

    @property
    def points(self):
        return np.array([point for _, point in self.members])
