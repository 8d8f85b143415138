"""The service's own metrics. No label takes users' text, so the number of series is bounded."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import inf
from threading import Lock
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Metric, ProcessCollector, disable_created_metrics
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from aloof.model.replies import Cause, Ending

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, inf)
_BOUNDS: list[str] = list(map(floatToGoString, BUCKETS))


class Timer:
    def __init__(self) -> None:
        self._counts, self._seconds, self._lock = [0.0] * len(BUCKETS), 0.0, Lock()

    def observe(self, seconds: float) -> None:
        with self._lock:
            self._counts[bisect_left(BUCKETS, seconds)] += 1.0
            self._seconds += seconds

    def read(self) -> tuple[list[tuple[str, float]], float]:
        """The cumulative buckets, and the sum."""
        with self._lock:
            return list(zip(_BOUNDS, accumulate(self._counts), strict=True)), self._seconds


class Latencies:
    """A histogram. The library's own takes several times as long to observe, which each request does thrice."""

    def __init__(self, name: str, meaning: str, labels: Sequence[str]) -> None:
        self._name, self._meaning, self._labels = name, meaning, labels
        self._timers: dict[tuple[str, ...], Timer] = {}

    def labels(self, *values: str) -> Timer:
        return self._timers.get(values) or self._timers.setdefault(values, Timer())

    def collect(self) -> Iterator[Metric]:
        family = HistogramMetricFamily(self._name, self._meaning, labels=self._labels)
        for values, timer in self._timers.copy().items():
            family.add_metric(values, *timer.read())
        yield family


def process_registry() -> CollectorRegistry:
    """It starts with this process's CPU, memory and open files."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(namespace="aloof", registry=registry)
    return registry


class Telemetry:
    """Over several workers a gauge is summed, unless serving/totals.py says otherwise."""

    def __init__(self) -> None:
        self.registry = process_registry()
        self.request_seconds = self._latency("request", "Time to answer an HTTP request.", "method", "route")
        self.store_seconds = self._latency("store", "Time of a call to the store.", "operation")
        self.engine_seconds = self._latency("engine", "Time spent scoring, learning or restoring.", "operation")
        self.points = self._counter("points", "Points stored and scored.")
        self.outliers = self._counter("outliers", "Points found to be outliers.")
        opened = self._counter("incidents_opened", "Incidents opened.", "cause")
        resolved = self._counter("incidents_resolved", "Incidents resolved.", "ending")
        self.incidents = {cause: opened.labels(cause) for cause in get_args(Cause)}
        """By the cause of those that open, and the ending of those that resolve."""
        self.incidents.update({ending: resolved.labels(ending) for ending in get_args(Ending)})
        self.samples = self._counter("samples_accepted", "Samples from monitoring systems acknowledged.", "protocol")
        self.samples_skipped = self._counter("samples_skipped", "Samples that cannot be scored.", "protocol", "reason")
        self.refusals = self._counter("refusals", "Requests answered with an error.", "status")
        self.set_aside = self._counter("batches_set_aside", "Batches given up because they kept crashing the scorer.")
        self.rewinds = self._counter(
            "store_rewinds", "Times that the store had lost entries which this process had seen."
        )
        self.replicas = Gauge("aloof_replicas", "Live processes that share the store.", registry=self.registry)
        self.shards = Gauge("aloof_shards_held", "Shards of streams that this process scores.", registry=self.registry)
        self.deliveries = self._counter("deliveries", "Posts to receivers.", "receiver", "result")
        self.given_up = self._counter("deliveries_given_up", "Incident changes never delivered.", "receiver")
        self.store_up = Gauge("aloof_store_up", "1 if the store passed its last check.", registry=self.registry)

    def _latency(self, part: str, meaning: str, *labels: str) -> Latencies:
        self.registry.register(latencies := Latencies(f"aloof_{part}_duration_seconds", meaning, labels))
        return latencies

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"aloof_{name}_total", meaning, labels, registry=self.registry)
