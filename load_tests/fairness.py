"""The latency of single points while another process keeps posting large batches to another stream."""

import asyncio
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from multiprocessing.synchronize import Event
from statistics import median
from time import perf_counter

import click
import msgspec
import numpy as np
import uvloop

from load_tests.cases import HEADLINE
from load_tests.report import machine, print_table, progress, target
from load_tests.series import Series
from load_tests.servers import serving
from load_tests.wire import connected, request_of

STREAMS, RATE, TARGET = 16, 200, 5
LARGE = (10_000, 200_000)
STREAM = "/v1/streams/large"


def post_batches(port: int, rows: int, begun: Event, seconds: float) -> None:
    points = HEADLINE.points(rows)
    table = {"columns": [f"x{at}" for at in range(points.shape[1])], "rows": points.tolist()}
    request = request_of(f"{STREAM}/points", msgspec.json.encode(table))

    async def keep_posting() -> None:
        async with connected(port) as connection:
            await connection.send(request)
            begun.set()
            until = perf_counter() + seconds
            while perf_counter() < until:
                await connection.send(request)

    uvloop.run(keep_posting())


@contextmanager
def large_batches(port: int, rows: int, seconds: float) -> Iterator[None]:
    """It starts once a first batch has been answered, and ends when the last has."""
    spawning = multiprocessing.get_context("spawn")
    begun = spawning.Event()
    poster = spawning.Process(target=post_batches, args=(port, rows, begun, seconds), daemon=True)
    poster.start()
    while poster.is_alive() and not begun.wait(0.1):
        pass
    yield
    poster.join()
    if poster.exitcode:
        raise SystemExit("The large batches failed.")


async def latencies(port: int, streams: list[Series], seconds: float) -> list[float]:
    """Points are due at a fixed rate. One that has to wait for the reply before it counts that wait too."""
    spans: list[float] = []

    async def keep_sending(at: int, series: Series) -> None:
        async with connected(port) as connection:
            for turn in range(int(seconds * RATE / STREAMS)):
                started = first + (turn * STREAMS + at) / RATE
                if (ahead := started - perf_counter()) > 0:
                    await asyncio.sleep(ahead)
                    started = perf_counter()
                await series.send_next(connection)
                spans.append(perf_counter() - started)

    first = perf_counter() + 0.05
    await asyncio.gather(*map(keep_sending, range(STREAMS), streams))
    return spans


async def fill(port: int, streams: list[Series]) -> None:
    async with connected(port) as connection:
        for series in streams:
            await series.fill(connection)


@click.command()
@click.option("--seconds", default=10.0, type=click.FloatRange(1), show_default=True, help="Of each measurement.")
@click.option("--rounds", default=3, type=click.IntRange(1), show_default=True)
def main(seconds: float, rounds: int) -> None:
    """Measure the latencies, and check the scores of the single points."""
    where, spans = machine(), {rows: [] for rows in (0, *LARGE)}
    streams = [Series(number, int(rounds * len(spans) * seconds * RATE / STREAMS)) for number in range(STREAMS)]
    with serving("Redis") as service:
        port = service.server.port
        service.server.http.put(STREAM, json=HEADLINE.settings).raise_for_status()
        uvloop.run(fill(port, streams))
        for rows in [*spans] * rounds:
            progress(f"Batches of {rows:,} rows" if rows else "Quiet")
            with large_batches(port, rows, seconds) if rows else nullcontext():
                spans[rows].append(np.percentile(uvloop.run(latencies(port, streams, seconds)), [50, 99, 100]) * 1000)
    for series in streams:
        series.check()
    table = []
    for rows, measured in spans.items():
        ratio = median(busy[1] / quiet[1] for busy, quiet in zip(measured, spans[0], strict=True))
        cells = [f"{span:.2f}" for span in np.median(measured, axis=0)]
        judged = [f"{ratio:.1f}x", target(f"{TARGET}x", ratio <= TARGET)] if rows else ["", ""]
        table.append([f"`lof`, batches of {rows:,} x 8" if rows else "Nothing", *cells, *judged])
    print_table(["Meanwhile", "Median, ms", "p99", "Longest", "p99 over quiet", "Target"], table)
    print(f"Medians of {rounds} rounds, of {RATE} single points a second to {STREAMS} other streams.")
    print(f"Their scores equal the engine's. {where}")


if __name__ == "__main__":
    main()
