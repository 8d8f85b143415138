"""The streams, their points, and how those are posted. A point is known by its stream, entity and time."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain, count, pairwise
from typing import NamedTuple

import httpx

from aloof.streams.overlap import LEAST_POINTS
from tests.support.remote_write import write
from tests.support.server import post

START = 1_700_000_000
TELEMETRY, BULK = "prometheus", "meter"
_SMALL = {"window": {"size": 256}, "history": {"size": 1_000_000}}
CONFIGS = {
    "hosts": _SMALL,
    "payments": {**_SMALL, "kind": "records", "detector": {"name": "lof", "k": 10}},
    BULK: {**_SMALL, "window": {"size": 2048}},  # Enough to be stored in stretches.
    TELEMETRY: {**_SMALL, "shards": 6, "alerting": {"open_after": 2}},
}
HOSTS = 4
SERIES_OF_A_WRITER = 18

Labels = tuple[tuple[str, str], ...]


class Point(NamedTuple):
    stream: str
    labels: Labels
    second: int
    values: dict[str, float]


def posts(dice: random.Random, clocks: dict[str, Iterator[int]]) -> Iterator[list[Point]]:
    """Senders share the clocks, so that no two points of a stream have the same time."""
    while True:
        stream, batch = dice.choice(sorted(clocks)), []
        for _ in range(dice.randint(1, 50)):
            labels = (("host", f"h{dice.randrange(HOSTS)}"),) if stream == "hosts" else ()
            values = {"x": _reading(dice, dice.random() < 0.005), "y": _reading(dice, False)}
            batch.append(Point(stream, labels, next(clocks[stream]), values))
        yield batch


def bulk(dice: random.Random) -> Iterator[list[Point]]:
    """Large enough to overlap with the store's work. Most bring no event, and so are answered before their commits."""
    clock = count(START)
    while True:
        spikes = [dice.random() < 0.001 for _ in range(dice.randint(LEAST_POINTS, 3 * LEAST_POINTS))]
        yield [Point(BULK, (), next(clock), {"x": _reading(dice, is_spike)}) for is_spike in spikes]


def scrapes(dice: random.Random, writer: int) -> Iterator[list[Point]]:
    """As with Prometheus, a series has one writer. A third are counters."""
    names = ["requests_total", "load", "queue"]
    series = [(("__name__", names[at % 3]), ("instance", f"{writer}-{at}")) for at in range(SERIES_OF_A_WRITER)]
    totals = dict.fromkeys(series[::3], 0.0)
    for first, end in pairwise(chain([START], count(START + 1800, 60))):  # The first request warms the series up.
        batch = []
        for labels in series:
            is_spike = first > START and dice.random() < 0.01
            for second in range(first, end, 15):
                value = _reading(dice, is_spike)
                if labels in totals:
                    value = totals[labels] = totals[labels] + value
                batch.append(Point(TELEMETRY, labels, second, {"value": value}))
        yield batch


def send(http: httpx.Client, batch: Sequence[Point], key: str | None = None) -> httpx.Response:
    if (stream := batch[0].stream) != TELEMETRY:
        return post(http, stream, [{"time": it.second, **dict(it.labels), **it.values} for it in batch], key)
    series: dict[Labels, list[tuple[int, float]]] = {}
    for point in batch:
        series.setdefault(point.labels, []).append((1000 * point.second, point.values["value"]))
    return write(http, [(dict(labels), samples) for labels, samples in series.items()])


def create_streams(http: httpx.Client, **changes: object) -> None:
    for stream, config in CONFIGS.items():
        http.put(f"/v1/streams/{stream}", json=config | changes).raise_for_status()


def _reading(dice: random.Random, is_spike: bool) -> float:
    return round(dice.gauss(50, 1) + is_spike * 10 ** dice.uniform(1.5, 3), 3)
