"""The metrics of several processes as one set."""

import operator
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from prometheus_client import Metric

_NOT_SUMMED: dict[str, Callable[[float, float], float]] = {
    "aloof_store_up": min,
    "aloof_replicas": max,
    "aloof_process_start_time_seconds": min,
}


class Totals:
    """Every scrape is answered from here, and a worker's last counts outlive it, so no counter ever goes back."""

    def __init__(self) -> None:
        self._live: dict[object, list[Metric]] = {}
        self._retired: list[Metric] = []

    def update(self, process: object, metrics: list[Metric]) -> None:
        self._live[process] = metrics

    def retire(self, process: object) -> None:
        counts = (metric for metric in self._live.pop(process, ()) if metric.type != "gauge")
        self._retired = _combined(chain(self._retired, counts))

    def collect(self) -> Iterator[Metric]:
        return iter(_combined(chain(self._retired, *self._live.values())))


def _combined(metrics: Iterable[Metric]) -> list[Metric]:
    families: dict[str, Metric] = {}
    values: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = {}
    for metric in metrics:
        families.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
        combine = _NOT_SUMMED.get(metric.name, operator.add)
        for sample in metric.samples:
            series = (metric.name, sample.name, tuple(sample.labels.items()))
            values[series] = combine(values[series], sample.value) if series in values else sample.value
    for (family, name, labels), value in values.items():
        # Sums in another order differ in their last bit, and Prometheus takes the least drop for a restart.
        families[family].add_sample(name, dict(labels), round(value, 6))
    return list(families.values())
