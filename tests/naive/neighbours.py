"""k-NN and LOF from a full matrix of distances, worked out afresh for every point."""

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
    k, how = detector["k"], {key: detector[key] for key in ("metric", "p") if key in detector}
    if len(window) < k + (detector["name"] == "lof" or point is None):
        return np.nan if point is not None else np.full(len(window), np.nan)
    among = distances(window, window, **how)
    np.fill_diagonal(among, np.inf)
    rows = among if point is None else distances(point[None], window, **how)
    scores = [_lof(row, among, k) if detector["name"] == "lof" else _knn(row, detector) for row in rows]
    return np.array(scores) if point is None else scores[0]


def _knn(row, detector):
    least = np.sort(row)[: detector["k"]]
    return {"kth": np.max, "sum": np.sum, "mean": np.mean}[detector.get("aggregate", "kth")](least)


def _lof(row, among, k):
    def k_distance(member):
        apart = np.sort(among[member])[:-1]
        return apart[k - 1] or next((gap for gap in apart if gap > 0), 1e-3)

    def mean_reach(row):
        return np.mean([max(row[other], k_distance(other)) for other in nearest(row, k)])

    if np.sort(row)[k - 1] == 0:
        return 1.0
    return np.mean([mean_reach(row) / mean_reach(among[other]) for other in nearest(row, k)])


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
