from itertools import count

import numpy as np

from tests.support.engine import batch_of


def shingled(size):
    random, steps = np.random.default_rng(0), count()

    def draw(points):
        rows = np.fromiter(steps, np.int64, points)
        return batch_of(np.sin(rows / 5) + random.normal(0, 0.1, points), 60 * rows)

    return {"window": {"size": size}, "detector": {"name": "knn"}, "features": {"shingle": 16}}, draw


CASES = {"`knn` on shingles of 16": shingled}
