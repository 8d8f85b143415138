"""A burst of like payments makes a cluster of its own, in which LOF soon feels at home. Other members still object."""

import sys

import numpy as np

from aloof import Client

random = np.random.default_rng(0)
rows = np.vstack([random.normal([50, 3], [10, 1], (4000, 2)), random.normal([400, 30], [1, 0.1], (30, 2))])
points = [{"amount": amount, "items": items} for amount, items in rows.tolist()]

with Client(*sys.argv[1:2]) as client:
    for name, detector in {"plain lof": {"name": "lof"}, "ensemble": {"name": "ensemble"}}.items():
        client.create("example-payments", {"kind": "records", "detector": detector})
        last = client.send("example-payments", points)[-1]
        client.delete("example-payments")
        if last.outlier:
            votes = ", ".join(f"{vote.detector} {vote.severity:.1f}" for vote in last.explanation.votes or ())
            print(f"{name}: found: {last.explanation.summary} (severities: {votes})")
        else:
            print(f"{name}: missed")
