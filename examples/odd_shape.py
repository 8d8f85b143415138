"""A machine's cycle stutters. Every value is an ordinary one, and only a shingle shows the shape."""

import sys

import numpy as np

from aloof import Client

random = np.random.default_rng(0)
pressure = np.sin(np.arange(1200) / 5)
pressure[1100:1116] = random.permutation(pressure[1085:1116])[:16]
points = [{"pressure": value} for value in (pressure + random.normal(0, 0.03, 1200)).tolist()]

CONFIGS = {
    "plain lof": {"detector": {"name": "lof"}},
    "knn on shingles": {"detector": {"name": "knn"}, "features": {"shingle": 16}},
}

with Client(*sys.argv[1:2]) as client:
    for name, config in CONFIGS.items():
        client.create("example-shape", config)
        found = [result for result in client.send("example-shape", points)[1100:1132] if result.outlier]
        client.delete("example-shape")
        print(f"{name}: found: {found[0].explanation.summary}" if found else f"{name}: missed")
