"""Plain readings, and a detector whose verdicts on them are beyond doubt."""

import numpy as np

from tests.support.server import post, results

START = 1_700_000_000
KNN = {"detector": {"name": "knn", "k": 5}, "features": {"scale": "none"}}
"""With a threshold of 5, a value is an outlier until the window holds five that are within 5 of it."""


def calm(count, level=50.0, seed=0):
    return (level + np.random.default_rng(seed).uniform(-1, 1, count)).round(3).tolist()


class Feed:
    """Creates a stream, and posts a point a minute to it."""

    def __init__(self, http, name="web", config=None, **alerting):
        self.http, self.name, self.url, self.time = http, name, f"/v1/streams/{name}", START
        settings = {**KNN, **(config or {}), "alerting": {"threshold": 5.0, **alerting}}
        http.put(self.url, json=settings).raise_for_status()

    def points(self, values, **fields):
        points = []
        for value in values:
            points.append({"time": self.time, **(value if isinstance(value, dict) else {"x": value}), **fields})
            self.time += 60
        return points

    def send(self, values, **fields):
        return results(post(self.http, self.name, self.points(values, **fields)))

    def control(self, action, body=None, **params):
        reply = self.http.post(f"{self.url}/{action}", json=body, params=params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def show(self):
        return self.http.get(self.url).json()


def where(verdicts, key):
    return [at for at, verdict in enumerate(verdicts) if verdict.get(key)]
