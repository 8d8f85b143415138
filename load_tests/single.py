"""One point a request, side by side: the service with Redis, and a bare FastAPI route that only validates the point."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter

import click
import numpy as np
import psutil
import uvloop

from load_tests.report import machine, print_table, target
from load_tests.series import Series
from load_tests.servers import serving
from load_tests.wire import Connection, connected
from tests.support.server import Server

STREAMS, CONNECTIONS, TARGET = 16, 32, 0.6


@dataclass
class Side:
    title: str
    server: Server
    send: Callable[[Series, Connection], Awaitable[object]]
    rates: list[float] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)

    async def load(self, streams: list[Series], requests: int) -> None:
        async def keep_sending(series: Series) -> None:
            async with connected(self.server.port) as connection:
                for _ in range(requests):
                    await self.send(series, connection)

        process = psutil.Process(self.server.process.pid)
        started, spent = perf_counter(), sum(process.cpu_times()[:2])
        await asyncio.gather(*(keep_sending(streams[at % STREAMS]) for at in range(CONNECTIONS)))
        self.rates.append(requests * CONNECTIONS / (perf_counter() - started))
        self.costs.append((sum(process.cpu_times()[:2]) - spent) / (requests * CONNECTIONS))

    async def one_by_one(self, streams: list[Series], requests: int) -> None:
        async with connected(self.server.port) as connection:
            for series in streams * (requests // 4):
                started = perf_counter()
                await self.send(series, connection)
                self.latencies.append(perf_counter() - started)

    def row(self) -> list[str]:
        middle, tail = np.percentile(self.latencies, [50, 99]) * 1000
        return [
            self.title,
            f"{median(self.rates):,.0f}",
            f"{median(self.costs) * 1e6:.0f}",
            f"{middle:.2f} / {tail:.2f}",
        ]


async def measure(bare: Side, ours: Side, rounds: int, requests: int) -> None:
    streams = [Series(number, rounds * requests * (CONNECTIONS // STREAMS + 1)) for number in range(STREAMS)]
    async with connected(ours.server.port) as connection:
        for series in streams:
            await series.fill(connection)
    for _ in range(rounds):
        for side in (bare, ours):
            await side.load(streams, requests)
            await side.one_by_one(streams, requests)
    for series in streams:
        series.check()


@click.command()
@click.option("--rounds", default=7, type=click.IntRange(1), show_default=True)
@click.option("--requests", default=300, type=click.IntRange(4), show_default=True, help="Of a connection, a round.")
def main(rounds: int, requests: int) -> None:
    """Measure requests a second and their latency, and check the scores."""
    where = machine()
    with (
        serving("Redis") as service,
        Server("", service.store_folder.parent, program=("-m", "load_tests.bare")) as peer,
    ):
        bare = Side("Bare FastAPI route", peer, lambda series, connection: connection.send(series.requests[0]))
        ours = Side("`auto`, HTTP + Redis", service.server, Series.send_next)
        uvloop.run(measure(bare, ours, rounds, requests))
    load = f"Requests a second, {CONNECTIONS} connections"
    header = ["One point a request", load, "Server CPU a request, us", "One connection: median / p99, ms"]
    print_table(header, [bare.row(), ours.row()])
    ratio = median(own / theirs for own, theirs in zip(ours.rates, bare.rates, strict=True))
    print(f"{ratio:.2f} times the bare route's rate. Target {target(f'{TARGET}x', ratio >= TARGET)}.")
    print(f"Medians of {rounds} rounds, over {STREAMS} streams. Every score equals the engine's. {where}")


if __name__ == "__main__":
    main()
