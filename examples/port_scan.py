"""Each probe of a port scan is a connection of an ordinary size. Only the graph shows one host calling so many."""

import sys

import numpy as np

from aloof import Client

random = np.random.default_rng(0)
pairs = [(f"10.0.1.{random.integers(200)}", f"10.0.0.{random.zipf(1.5) % 30}:443") for _ in range(3000)]
pairs += [("10.0.1.66", f"10.0.0.9:{port}") for port in range(1, 201)]
points = [{"source": source, "target": target, "weight": random.lognormal(7, 0.5)} for source, target in pairs]

with Client(*sys.argv[1:2]) as client:
    for name, detector in {"plain lof": "lof", "oddball": "oddball"}.items():
        client.create("example-connections", {"kind": "records", "detector": {"name": detector}})
        found = [result for result in client.send("example-connections", points)[3000:] if result.outlier]
        client.delete("example-connections")
        print(f"{name}: found: {found[-1].explanation.summary}" if found else f"{name}: missed")
