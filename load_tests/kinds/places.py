from functools import partial
from itertools import count

import numpy as np

from tests.support.engine import batch_of


def network(name, size):
    random, turns = np.random.default_rng(0), count()
    stations = random.uniform([-60, -180], [60, 180], (size // 8, 2))

    def draw(points):
        places = stations[np.fromiter(turns, int, points) % len(stations)]
        return batch_of(np.c_[places, random.normal(places[:, 0] / 3)], names=["lat", "lon", "temp"])

    return {"detector": {"name": name}, "window": {"size": size}}, draw


def regression(size):
    random = np.random.default_rng(0)
    settings = {"detector": {"name": "regression", "target": "x003"}, "window": {"size": size}}
    return settings, lambda points: batch_of(random.normal(size=(points, 4)).cumsum(axis=1))


CASES = {
    **{f"`{name}`, 8 rounds of stations": partial(network, name) for name in ("slom", "sof")},
    "`regression`, 4 features": regression,
}
