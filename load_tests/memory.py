"""Is memory flat once a window is full, and how soon is a restarted service back?"""

import signal
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter

import click
import numpy as np

from load_tests import paths
from load_tests.cases import DEFAULTS, HEADLINE, Case
from load_tests.checks import check_equal
from load_tests.report import machine, print_table, progress
from load_tests.servers import STORES, Service, serving

READINGS = 10
STOPS = (signal.SIGKILL, signal.SIGTERM)
MIB = 2**20


def sizes(service: Service) -> dict[str, float]:
    """In bytes."""
    found = {"process RSS": sum(process.memory_info().rss for process in service.processes)}
    if service.redis is None:
        return found | {"files": sum(file.stat().st_size for file in service.store_folder.iterdir())}
    with service.redis.client() as client:
        return found | {"used_memory": client.info("memory")["used_memory"]}


def restart(service: Service, stop: signal.Signals, ask: Callable[[], np.ndarray]) -> tuple[float, float, np.ndarray]:
    """Returns the seconds until it is ready, those until it has answered, and the answer."""
    service.server.stop(stop)
    started = perf_counter()
    service.server.start()
    ready = perf_counter() - started
    scores = ask()
    return ready, perf_counter() - started, scores


def measure(case: Case, store: str, count: int) -> tuple[list[list[str]], list[list[str]]]:
    """Returns rows for the table of sizes, and for the table of restarts."""
    title = f"{case.title}, {store}"
    progress(title)
    points = case.points(count + len(STOPS))
    unbroken = paths.engine(case, points)
    readings, restarts = [], []
    with serving(store) as service, paths.over_http(case, points, service.server) as post:
        for stretch in paths.in_batches(range(count), count // READINGS):
            for rows in paths.in_batches(stretch, case.batch):
                post(rows)
                unbroken(rows)
            readings.append(sizes(service))
        for row, stop in enumerate(STOPS, count):
            ready, answered, scores = restart(service, stop, partial(post, range(row, row + 1)))
            restarts.append([title, stop.name, f"{ready:.2f}", f"{answered:.2f}"])
            check_equal(f"{title}, after {stop.name}", scores, unbroken(range(row, row + 1)))
    return [[f"{title}: {name}", *(f"{at[name] / MIB:.1f}" for at in readings)] for name in readings[0]], restarts


@click.command()
@click.option("--thousands", default=500, type=click.IntRange(1), show_default=True, help="Of points, in each run.")
def main(thousands: int) -> None:
    """Post points through a full window, watch the memory, then restart the service."""
    where, count, size_rows, restart_rows = machine(), thousands * 1_000, [], []
    for case in (HEADLINE, DEFAULTS):
        for store in STORES:
            readings, restarts = measure(replace(case, keyed=True), store, count)
            size_rows += readings
            restart_rows += restarts
    print_table(
        ["MiB, after this many points", *(f"{count * (at + 1) // READINGS:,}" for at in range(READINGS))], size_rows
    )
    print_table(["Seconds from a second start", "Stopped by", "Ready", "First verdict"], restart_rows)
    print(where)
    print("Each first verdict after a restart has the score of an unbroken run.")


if __name__ == "__main__":
    main()
