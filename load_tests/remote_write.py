"""A fleet's telemetry in each protocol, through Redis, beside River's HalfSpaceTrees in process."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import click
import httpx
import numpy as np
from river.anomaly import HalfSpaceTrees

from aloof.engine.pipeline import Pipeline
from aloof.streams.intake_defaults import TELEMETRY_CONFIG
from aloof.streams.intake_entries import COUNTER, GAUGE
from aloof.streams.shelf import SCRAPES
from load_tests.against_river import river
from load_tests.checks import check_equal
from load_tests.fleet import (
    START,
    STEP,
    Fleet,
    Part,
    Protocol,
    Request,
    influx,
    labels_of,
    otlp,
    remote_write_1,
    remote_write_2,
)
from load_tests.memory import sizes
from load_tests.report import machine, print_table, progress, target
from load_tests.servers import Service, serving
from load_tests.speed import Timings
from tests.support.engine import batch_of
from tests.support.server import history, wait_for

WINDOW, AIM, MOST_KB = 4096, 1.5, 100
STAGGER = 512
"""A window is measured and slid at fixed counts of points. Series differ in age, so rows share that work."""
ONE_STREAM = "rules: [{stream: prometheus}]"
"""So that the windows are filled once for all protocols."""


class Trial(NamedTuple):
    title: str
    protocol: Protocol
    samples: int
    """In a request."""
    share: float
    """Of `--scrapes`, which by default take in a checkpoint of each shard. A shorter row pays that share of one."""


TRIALS = [
    Trial("Remote write 1.0", remote_write_1, 1000, 1),
    Trial("Remote write 1.0", remote_write_1, 2000, 1),
    Trial("Remote write 2.0", remote_write_2, 1000, 1),
    Trial("OTLP", otlp, 1000, 1),
    Trial("Influx lines", influx, 1000, 1),
    Trial("Remote write 1.0", remote_write_1, 100, 0.08),
]


def deliver(http: httpx.Client, request: Request) -> None:
    """As Prometheus does, tries again when told to."""
    for _ in range(1000):
        if (reply := http.post(request.path, content=request.content, headers=request.headers)).status_code != 503:
            break
        time.sleep(0.1)
    reply.raise_for_status()


def seen(service: Service) -> int:
    return sum(stream["seen"] for stream in service.server.http.get("/v1/streams").json().get("streams", ()))


def scored(service: Service, samples: int) -> None:
    wait_for(lambda: seen(service) == samples, seconds=600)


def checkpoint(service: Service) -> None:
    """A mute makes every shard take one."""
    service.server.http.post("/v1/streams/prometheus/mute", json={"duration": "1s"}).raise_for_status()
    service.server.http.delete("/v1/streams/prometheus/mute").raise_for_status()


def fill(service: Service, parts: Iterable[Part]) -> None:
    samples = 0
    for at, (series, times, values) in enumerate(parts):
        late = at * 97 % STAGGER
        deliver(service.server.http, remote_write_1(Part(series, times[late:], values[:, late:].copy())))
        samples += values[:, late:].size
    scored(service, samples)
    checkpoint(service)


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


def timed(service: Service, fleet: Fleet, trial: Trial, scrapes: int) -> tuple[float, np.ndarray]:
    """Samples a second until the last is scored, and what is `spent` on each."""
    progress(f"{trial.title}, {trial.samples:,} samples a request")
    requests = [trial.protocol(part) for _ in range(scrapes) for part in fleet.scrape(1, trial.samples)]
    earlier, samples = seen(service), fleet.series * scrapes

    def send() -> None:
        for request in requests:
            deliver(service.server.http, request)
        scored(service, earlier + samples)

    costs = cost_of(service, send)
    if trial.share < 1:
        costs += trial.share * cost_of(service, partial(checkpoint, service))
    return samples / costs[0], costs[1:] / samples


def cost_of(service: Service, work: Callable[[], None]) -> np.ndarray:
    """The seconds that it takes, and then what is `spent`."""
    before, started = spent(service), time.perf_counter()
    work()
    return np.append(time.perf_counter() - started, spent(service) - before)


def check_scores(http: httpx.Client, fleet: Fleet, scrapes: int) -> None:
    """Those of some series' last scrapes, as far back as their history goes."""
    seconds, kept = (START + STEP * np.arange(fleet.scrapes)) // 1000, min(scrapes, TELEMETRY_CONFIG.history.size)
    for series, values in enumerate(fleet.watched):
        verdicts = Pipeline(TELEMETRY_CONFIG).ingest(batch_of(values, seconds, COUNTER if series % 2 else GAUGE))
        expected = np.concatenate([part.findings.score for part in verdicts])[-kept:]
        labels = [f"{name}={text}" for name, text in labels_of(series).items()]
        points = history(http, "prometheus", label=labels, limit=TELEMETRY_CONFIG.history.size)[-kept:]
        check_equal(f"Series {series}", np.array([point["score"] for point in points], float), expected)


@click.command()
@click.option("--series", default=10_000, type=click.IntRange(100, 20_000), show_default=True)
@click.option("--scrapes", default=SCRAPES + 5, type=click.IntRange(10, 1000), show_default=True, help="In a row.")
@click.option("--workers", default=1, type=click.IntRange(1), show_default=True)
@click.option("--rows", default=len(TRIALS), type=click.IntRange(1), help="Time only so many of the table's rows.")
def main(series: int, scrapes: int, workers: int, rows: int) -> None:
    """Fill every window, then time scrapes until the last sample is scored."""
    where, filling, peer, series = machine(), WINDOW + 8 + STAGGER, Timings(), series // 2 * 2
    fleet, noise = Fleet(series), np.random.default_rng(1).uniform(size=100_000)
    score_and_learn = river(HalfSpaceTrees(seed=42), noise)
    with NamedTemporaryFile("w", suffix=".yaml") as config:
        print(ONE_STREAM, file=config, flush=True)
        with serving("Redis", "--workers", str(workers), "--config", config.name) as service:
            http, empty = service.server.http, list(sizes(service).values())
            progress("Filling the windows")
            fill(service, fleet.scrape(filling, 20))
            full = list(sizes(service).values())
            peer.add_round(score_and_learn, range(50_000), 1000)
            timings = {
                trial: timed(service, fleet, trial, max(1, int(scrapes * trial.share))) for trial in TRIALS[:rows]
            }
            peer.add_round(score_and_learn, range(50_000, 100_000), 1000)
            peaks = peak_sizes(service)
            after, stream = list(sizes(service).values()), http.get("/v1/streams/prometheus").json()
            check_scores(http, fleet, fleet.scrapes - filling)
    if (stream["members"], stream["status"]) != (series * WINDOW, "ready"):
        raise SystemExit(f"The windows are not full: {stream['members']:,} members.")
    print_speeds(series, timings, max(peer.rates))
    (filled, _), (process, redis), peak = ((np.array(now) - empty) / series / 1000 for now in (full, after, peaks))
    print_table(
        ["KB a series", "Measured", "Target"],
        [
            ["In the process, windows just filled", f"{filled:.0f}", ""],
            ["The same after the scrapes", f"{process:.0f}", target(str(MOST_KB), process <= MOST_KB)],
            ["The same at its peak", f"{peak[0]:.0f}", target(str(MOST_KB), peak[0] <= MOST_KB)],
            ["In Redis", f"{redis:.0f}", ""],
            ["The same at its peak", f"{peak[1]:.0f}", ""],
        ],
    )
    print(f"The scores of {len(fleet.watched)} series equal the engine's. {where}")


def print_speeds(series: int, timings: dict[Trial, tuple[float, np.ndarray]], of_river: float) -> None:
    rows = [["River's HalfSpaceTrees in process", "", f"{of_river:,.0f}", *[""] * 5]]
    for trial, (rate, (in_aloof, in_redis, sent)) in timings.items():
        aim = target(f"{AIM}x", rate >= AIM * of_river) if trial == TRIALS[0] else ""
        costs = f"{in_aloof * 1e6:.1f}", f"{in_redis * 1e6:.1f}", f"{sent:.0f}"
        rows.append([trial.title, f"{trial.samples:,}", f"{rate:,.0f}", f"{rate / of_river:.2f}x", aim, *costs])
    costs = "µs of CPU a sample", "In Redis", "Bytes to Redis"
    print_table([f"{series:,} series", "Samples a request", "Samples a second", "Ratio", "Target", *costs], rows)


if __name__ == "__main__":
    main()
