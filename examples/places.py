"""A weather station is at odds with its neighbours, across the 180th meridian. Further north it would be normal."""

import sys

import numpy as np

from aloof import Client

random = np.random.default_rng(0)
stations = [*random.uniform([-30, 170], [-10, 190], (200, 2)).tolist(), [-20, 179.99]]
points = [
    {"lat": lat, "lon": (east + 180) % 360 - 180, "temp": 28 + lat / 5 + 4 * np.sin(hour / 4) + random.normal(0, 0.2)}
    for hour in range(20)
    for lat, east in stations
]
points[-1]["temp"] += 4

with Client(*sys.argv[1:2]) as client:
    for name, detector in {"plain lof": "lof", "sof": "sof"}.items():
        client.create("example-weather", {"detector": {"name": detector}})
        last = client.send("example-weather", points)[-1]
        client.delete("example-weather")
        print(f"{name}: found: {last.explanation.summary}" if last.outlier else f"{name}: missed")
