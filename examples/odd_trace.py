"""A search that calls the bank is as long and as quick as any other trace. Its calls give it away."""

import sys

import numpy as np

from aloof import Client

random = np.random.default_rng(0)
shapes = [["web>search", "search>index"], ["web>cart", "cart>db[read]"], ["web>pay", "pay>bank", "pay>db[write]"]]
traces = [shapes[random.integers(3)] + ["web>auth"] * random.integers(3) for _ in range(1000)]
traces.append(["web>search", "search>index", "search>bank"])
points = [{"edges": ", ".join(it), "calls": len(it), "ms": random.normal(20 * len(it), 5)} for it in traces]

with Client(*sys.argv[1:2]) as client:
    for name, detector in {"plain lof": "lof", "substructure": "substructure"}.items():
        client.create("example-traces", {"kind": "records", "detector": {"name": detector}})
        last = client.send("example-traces", points)[-1]
        client.delete("example-traces")
        print(f"{name}: found: {last.explanation.summary}" if last.outlier else f"{name}: missed")
