"""A quiet Monday noon: traffic that would be ordinary on a Sunday, or any evening."""

import math
import random
import sys
from datetime import datetime, timedelta

import aloof

START, QUIET = datetime(2026, 3, 9), datetime(2026, 3, 30, 12)  # Berlin's clocks go forward the day before.
noise = random.Random(1)


def requests_at(time: datetime) -> float:
    daylight = (1 - math.cos((time.hour + time.minute / 60) * math.pi / 12)) / 2
    is_slack = time.weekday() >= 5 or time == QUIET
    return round(200 + (300 if is_slack else 1000) * daylight + noise.gauss(0, 15))


times = [START + timedelta(minutes=15 * step) for step in range(23 * 96)]
points = [{"time": time, "requests": requests_at(time)} for time in times]

with aloof.Client(*sys.argv[1:2]) as client:
    for title, detector in ("plain lof", {"name": "lof"}), ("seasonal", {"name": "seasonal", "period": ["1d", "1w"]}):
        stream = f"example-monday-{detector['name']}"
        client.create(stream, {"timezone": "Europe/Berlin", "detector": detector})
        result = client.send(stream, points)[times.index(QUIET)]
        client.delete(stream)
        print(f"{title}: found: {result.explanation.summary}" if result.outlier else f"{title}: missed")
