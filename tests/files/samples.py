"""Small files with gross anomalies."""

import csv
import io

import numpy as np

from aloof.model.times import MINUTE, rfc3339
from tests.formats.reading import NOON

SPIKES = {601: "cpu", 800: "mem"}
KNN = ("--detector", "knn", "--k", "5")


def fleet(rows=1000):
    """Hosts a and b report in turn."""
    noise = np.random.default_rng(0).normal(size=(rows, 2)).round(4).tolist()
    return [
        {
            "time": rfc3339(NOON + row // 2 * MINUTE),
            "host": "ab"[row % 2],
            "cpu": 10 + 80 * (row % 2) + cpu + 500 * (SPIKES.get(row) == "cpu"),
            "mem": None if row == 450 else 50 + mem + 500 * (SPIKES.get(row) == "mem"),
            "anomaly": int(row in SPIKES),
        }
        for row, (cpu, mem) in enumerate(noise)
    ]


def as_csv(points):
    text = io.StringIO()
    writer = csv.DictWriter(text, points[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(points)
    return text.getvalue()
