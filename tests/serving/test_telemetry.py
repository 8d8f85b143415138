"""Latencies are exposed exactly as the Prometheus client's own histogram would have them."""

import random
from concurrent.futures import ThreadPoolExecutor

from prometheus_client import CollectorRegistry, Histogram, generate_latest

from aloof.telemetry import BUCKETS, Latencies, Telemetry


def test_latencies_read_as_the_librarys_histogram_does():
    Telemetry()  # It turns the `_created` series off.
    ours, theirs, draw = CollectorRegistry(), CollectorRegistry(), random.Random(1)
    described = "wait_seconds", "Time waited.", ("method", "route")
    ours.register(latencies := Latencies(*described))
    histogram = Histogram(*described, buckets=BUCKETS, registry=theirs)
    assert generate_latest(ours) == generate_latest(theirs)
    for seconds in [0.0, *BUCKETS[:-1], *(10 ** draw.uniform(-5, 3) for _ in range(500))]:
        labels = draw.choice(["GET", "POST"]), draw.choice(["/", "/{name}"])
        latencies.labels(*labels).observe(seconds)
        histogram.labels(*labels).observe(seconds)
    assert generate_latest(ours) == generate_latest(theirs)


def test_threads_lose_no_observation():
    telemetry = Telemetry()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [telemetry.engine_seconds.labels("ingest").observe(1) for _ in range(5000)], range(4)))
    for total in ("count", "sum"):
        name = f"aloof_engine_duration_seconds_{total}"
        assert telemetry.registry.get_sample_value(name, {"operation": "ingest"}) == 20_000
