"""CPU is too high for its traffic, though each value is an ordinary one."""

import sys

import numpy as np

from aloof import Client

random = np.random.default_rng(0)
traffic = random.uniform(0, 300, (1500, 4))
cpu = 5 + traffic @ [0.05, 0.1, 0.08, 0.04] + random.normal(0, 0.5, 1500)
cpu[-1] += 8
points = [
    dict(zip(("search", "cart", "pay", "login", "cpu"), row, strict=True)) for row in np.c_[traffic, cpu].tolist()
]

with Client(*sys.argv[1:2]) as client:
    for name, detector in {"plain lof": {"name": "lof"}, "regression": {"name": "regression", "target": "cpu"}}.items():
        client.create("example-cpu", {"detector": detector})
        last = client.send("example-cpu", points)[-1]
        client.delete("example-cpu")
        print(f"{name}: found: {last.explanation.summary}" if last.outlier else f"{name}: missed")
