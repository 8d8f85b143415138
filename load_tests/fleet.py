"""A fleet's scrapes in each protocol. The same series have the same labels in all."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import cramjam
import numpy as np
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.support.remote_write import TYPES, field, message, varint

START, STEP = 1_767_225_600_000, 15_000
NAMES = ("node_load", "node_requests_total")
WATCHED = 8
"""The first series, whose values are kept."""


class Request(NamedTuple):
    path: str
    content: bytes
    headers: dict[str, str]


class Part(NamedTuple):
    """Of whole hosts."""

    series: range
    times: range
    """In milliseconds."""
    values: np.ndarray
    """One row a series."""


Protocol = Callable[[Part], Request]


class Fleet:
    """Each host has a gauge and a counter."""

    def __init__(self, series: int) -> None:
        self._random, self._totals = np.random.default_rng(0), np.zeros(series)
        self.series, self.scrapes, self.watched = series, 0, np.empty((WATCHED, 0))

    def scrape(self, scrapes: int, series_a_part: int) -> Iterator[Part]:
        """Yields the parts of the next scrapes, with all of those in each part."""
        times = range(START + STEP * self.scrapes, START + STEP * (self.scrapes + scrapes), STEP)
        self.scrapes += scrapes
        for first in range(0, self.series, series_a_part):
            series = range(first, min(first + series_a_part, self.series))
            values = self._random.normal(50, 5, (len(series), scrapes))
            totals = self._totals[series, None] + values.cumsum(axis=1)
            self._totals[series], values[1::2] = totals[:, -1], totals[1::2]
            if not first:
                self.watched = np.hstack((self.watched, values[:WATCHED]))
            yield Part(series, times, values)


def labels_of(series: int) -> dict[str, str]:
    return {"__name__": NAMES[series % 2], "instance": f"host-{series // 2}:9100", "job": "node"}


@cache
def _labels_1(series: int) -> bytes:
    return b"".join(field(1, field(1, name.encode()) + field(2, it.encode())) for name, it in labels_of(series).items())


def _remote_write(body: bytes, version: int) -> Request:
    headers = {"Content-Type": TYPES[version], "Content-Encoding": "snappy"}
    return Request("/api/v1/write", bytes(cramjam.snappy.compress_raw(body)), headers)


def remote_write_1(part: Part) -> Request:
    blank = b"".join(field(2, b"\x09" + bytes(8) + b"\x10" + varint(time)) for time in part.times)
    samples = np.tile(np.frombuffer(blank, np.uint8).reshape(len(part.times), -1), (len(part.series), 1, 1))
    samples[:, :, 3:11] = part.values.view(np.uint8).reshape(len(part.series), -1, 8)
    series = (field(1, _labels_1(at) + each.tobytes()) for at, each in zip(part.series, samples, strict=True))
    return _remote_write(b"".join(series), 1)


def remote_write_2(part: Part) -> Request:
    samples = (list(zip(part.times, values, strict=True)) for values in part.values.tolist())
    return _remote_write(message(zip(map(labels_of, part.series), samples, strict=True), 2), 2)


def _hosts(part: Part) -> Iterator[tuple[dict[str, str], int, float, float]]:
    """The labels, time, gauge and counter of each, in a part of one scrape."""
    (milliseconds,) = part.times
    for series, values in zip(part.series[::2], part.values.reshape(-1, 2).tolist(), strict=True):
        yield (
            {name: text for name, text in labels_of(series).items() if name != "__name__"},
            milliseconds * 10**6,
            *values,
        )


def otlp(part: Part) -> Request:
    request = ExportMetricsServiceRequest()
    for labels, time, load, requests in _hosts(part):
        resource = request.resource_metrics.add()
        for name, text in labels.items():
            resource.resource.attributes.add(key=name).value.string_value = text
        metrics = resource.scope_metrics.add().metrics
        metrics.add(name=NAMES[0]).gauge.data_points.add(time_unix_nano=time, as_double=load)
        total = metrics.add(name=NAMES[1], sum={"is_monotonic": True}).sum
        total.data_points.add(time_unix_nano=time, as_double=requests)
    return Request("/v1/metrics", request.SerializeToString(), {"Content-Type": "application/x-protobuf"})


def influx(part: Part) -> Request:
    lines = (
        f"node,instance={labels['instance']},job={labels['job']} load={load!r},requests_total={requests!r} {time}\n"
        for labels, time, load, requests in _hosts(part)
    )
    return Request("/api/v2/write", "".join(lines).encode(), {})
