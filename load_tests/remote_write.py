"""A fleet by remote write, through Redis, beside River's HalfSpaceTrees in process."""

import time
from collections.abc import Iterator
from pathlib import Path

import click
import httpx
import numpy as np
from river.anomaly import HalfSpaceTrees

from load_tests.against_river import river
from load_tests.memory import sizes
from load_tests.report import machine, print_table, progress
from load_tests.servers import Service, serving
from load_tests.speed import Timings
from tests.support.remote_write import field, send, varint
from tests.support.server import wait_for

WINDOW, REQUEST, START, STEP = 4096, 2000, 1_767_225_600_000, 15_000


class Fleet:
    """Half gauges and half counters, as remote write 1.0."""

    def __init__(self, series: int, scrapes: int) -> None:
        self._random, self._totals = np.random.default_rng(0), np.zeros(series)
        names = ("node_load", "node_requests_total")
        labels = [
            {"__name__": names[at % 2], "instance": f"host-{at // 2}:9100", "job": "node"} for at in range(series)
        ]
        self._labels = [
            b"".join(field(1, field(1, name.encode()) + field(2, text.encode())) for name, text in each.items())
            for each in labels
        ]
        samples = [field(2, b"\x09" + bytes(8) + b"\x10" + varint(START + STEP * at)) for at in range(scrapes)]
        self._samples = np.frombuffer(b"".join(samples), np.uint8).reshape(scrapes, -1)

    def request(self, series: slice, scrapes: slice) -> bytes:
        labels, blank = self._labels[series], self._samples[scrapes]
        values = self._random.normal(50, 5, (len(labels), len(blank)))
        totals = self._totals[series, None] + values.cumsum(axis=1)
        self._totals[series], values[1::2] = totals[:, -1], totals[1::2]
        samples = np.tile(blank, (len(labels), 1, 1))
        samples[:, :, 3:11] = values.view(np.uint8).reshape(len(labels), -1, 8)
        return b"".join(field(1, named + each.tobytes()) for named, each in zip(labels, samples, strict=True))


def parts(count: int, length: int) -> Iterator[slice]:
    return (slice(start, start + length) for start in range(0, count, length))


def deliver(http: httpx.Client, body: bytes) -> None:
    """As Prometheus does, tries again when told to."""
    for _ in range(1000):
        if (reply := send(http, body)).status_code != 503:
            break
        time.sleep(0.1)
    reply.raise_for_status()


def scored(service: Service, samples: int) -> None:
    def seen() -> int:
        return sum(stream["seen"] for stream in service.server.http.get("/v1/streams").json().get("streams", ()))

    wait_for(lambda: seen() == samples, seconds=600)


def peak_sizes(service: Service) -> list[float]:
    """Of the process, as Linux reports it, and of Redis."""
    assert service.redis
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in service.processes]
    peak = sum(int(status.partition("VmHWM:")[2].split()[0]) * 1024 for status in statuses)
    with service.redis.client() as client:
        return [peak, client.info("memory")["used_memory_peak"]]


def spent(service: Service) -> np.ndarray:
    """So far: seconds of CPU in aloof and in Redis, and bytes sent to Redis."""
    assert service.redis
    with service.redis.client() as client:
        info = client.info()
    of_redis = sum(seconds for name, seconds in info.items() if name.startswith("used_cpu") and "thread" not in name)
    return np.array([sum(sum(it.cpu_times()[:2]) for it in service.processes), of_redis, info["total_net_input_bytes"]])


@click.command()
@click.option("--series", default=10_000, type=click.IntRange(100, 20_000), show_default=True)
@click.option("--scrapes", default=300, type=click.IntRange(1, 1000), show_default=True, help="How many are timed.")
@click.option("--workers", default=1, type=click.IntRange(1), show_default=True)
def main(series: int, scrapes: int, workers: int) -> None:
    """Fill every window, then time scrapes until the last sample is scored."""
    where, filling, peer = machine(), WINDOW + 8, Timings()
    fleet, noise = Fleet(series, filling + scrapes), np.random.default_rng(1).uniform(size=100_000)
    score_and_learn = river(HalfSpaceTrees(seed=42), noise)
    with serving("Redis", "--workers", str(workers)) as service:
        http, empty = service.server.http, list(sizes(service).values())
        progress("Filling the windows")
        for some in parts(series, 20):
            deliver(http, fleet.request(some, slice(filling)))
        scored(service, series * filling)
        full = list(sizes(service).values())
        requests = [
            fleet.request(some, slice(at, at + 1))
            for at in range(filling, filling + scrapes)
            for some in parts(series, REQUEST)
        ]
        peer.add_round(score_and_learn, range(50_000), 1000)
        before, started = spent(service), time.perf_counter()
        for body in requests:
            deliver(http, body)
        scored(service, series * (filling + scrapes))
        rate = series * scrapes / (time.perf_counter() - started)
        cost = (spent(service) - before) / (series * scrapes)
        peer.add_round(score_and_learn, range(50_000, 100_000), 1000)
        peaks = peak_sizes(service)
        after, stream = list(sizes(service).values()), http.get("/v1/streams/prometheus").json()
    if (stream["members"], stream["status"]) != (series * WINDOW, "ready"):
        raise SystemExit(f"The windows are not full: {stream['members']:,} members.")
    ratio = rate / max(peer.rates)
    (filled, _), (process, redis), peak = ((np.array(now) - empty) / series / 1000 for now in (full, after, peaks))
    print_table(
        [f"{series:,} series, {scrapes} scrapes", "Measured", "Target"],
        [
            ["Samples a second, decoded, stored and scored", f"{rate:,.0f}", ""],
            ["River's HalfSpaceTrees in process", f"{max(peer.rates):,.0f}", ""],
            ["Ratio", f"{ratio:.2f}x", f"1x: {'met' if ratio >= 1 else 'MISSED'}"],
            ["Microseconds of CPU a sample, in aloof", f"{cost[0] * 1e6:.1f}", ""],
            ["The same in Redis", f"{cost[1] * 1e6:.1f}", ""],
            ["Bytes sent to Redis a sample", f"{cost[2]:.0f}", ""],
            ["KB a series in the process, windows just filled", f"{filled:.0f}", ""],
            ["The same after the scrapes", f"{process:.0f}", f"100: {'met' if process <= 100 else 'MISSED'}"],
            ["The same at its peak", f"{peak[0]:.0f}", ""],
            ["KB a series in Redis", f"{redis:.0f}", ""],
            ["The same at its peak", f"{peak[1]:.0f}", ""],
        ],
    )
    print(where)


if __name__ == "__main__":
    main()
