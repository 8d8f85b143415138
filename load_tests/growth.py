"""How a point's cost grows with the window, and what a very large window takes in memory and after a restart."""

from functools import partial
from itertools import pairwise
from time import perf_counter

import click

from load_tests import paths
from load_tests.cases import Case, fit_knn, fit_lof, records
from load_tests.checks import check_against_refits
from load_tests.data import clusters
from load_tests.memory import STOPS, restart
from load_tests.report import machine, print_table, progress, target
from load_tests.servers import STORES, serving
from tests.support.server import Server

FITS = {"lof": fit_lof, "knn": fit_knn}
MOST_GROWTH, MOST_BYTES = 3, 10**9


def cost(detector: str, features: int, size: int, server: Server | None) -> float:
    progress(title := f"`{detector}`, {size:,} x {features}")
    case = Case(title, records(detector, size), partial(clusters, features=features), FITS[detector], refits=2)
    return paths.microseconds(case, max(size, 50_000), server)


def growth_row(detector: str, features: int, sizes: list[int], server: Server | None = None) -> list[str]:
    costs = [cost(detector, features, size, server) for size in sizes]
    steps = [large / small for small, large in pairwise(costs)]
    shown = *(f"{it:.1f}" for it in costs), ", ".join(f"{step:.2f}x" for step in steps)
    return [f"`{detector}`, {features} features", *shown, target(f"{MOST_GROWTH}x", max(steps) <= MOST_GROWTH)]


def large_window_rows(size: int, store: str) -> list[list[str]]:
    """The window is filled and then turned over once, so that the peak includes checkpoints and moves."""
    progress(title := f"`lof`, {size:,} x 8, {store}")
    case, rows = Case(title, records(size=size), refits=1), []
    points = case.points(2 * size + len(STOPS))
    with serving(store) as service, paths.over_http(case, points, service.server) as post:

        def add_row(phase: str, seconds: float) -> None:
            peak = service.peak_bytes
            rows.append([phase, f"{seconds:.1f}", f"{peak / 1e6:,.0f}", target("Under 1 GB", peak < MOST_BYTES)])

        for phase, start in (("Filling the window", 0), ("Turning it over", size)):
            started = perf_counter()
            for batch in paths.in_batches(range(start, start + size), case.batch):
                post(batch)
            add_row(phase, perf_counter() - started)
        for row, stop in enumerate(STOPS, 2 * size):
            _, seconds, scores = restart(service, stop, partial(post, range(row, row + 1)))
            add_row(f"From a start after {stop.name} to the first verdict", seconds)
            check_against_refits(case, points, range(row, row + 1), scores)
    return rows


@click.command()
@click.option("--only", type=click.Choice(["costs", "served", "large"]), help="One of the tables.")
@click.option("--smallest", default=8_192, type=click.IntRange(100, 20_000), show_default=True, help="Of the windows.")
@click.option("--large", default=1_000_000, type=click.IntRange(1_000, 2_000_000), show_default=True)
@click.option("--store", default="Redis", type=click.Choice(STORES), show_default=True)
def main(only: str | None, smallest: int, large: int, store: str) -> None:
    """Time clustered data in three sizes of window, in the engine and served. Then restart a large window."""
    where, sizes = machine(), [smallest, 10 * smallest, 100 * smallest]
    columns = [*(f"Window of {size:,}" for size in sizes), "Growth", "Target"]
    if only in (None, "costs"):
        rows = [growth_row(detector, features, sizes) for detector in FITS for features in (2, 8)]
        print_table(["Engine, µs a point", *columns], rows)
    if only in (None, "served"):
        with serving(store) as service:
            rows = [growth_row(detector, 8, sizes, service.server) for detector in FITS]
        print_table([f"HTTP + {store}, µs a point", *columns], rows)
    if only in (None, "large"):
        header = [f"`lof`, {large:,} x 8, HTTP + {store}", "Seconds", "Peak resident MB", "Target"]
        print_table(header, large_window_rows(large, store))
    print(where)
    print("A sample of the scores, and each first one after a restart, agrees with scikit-learn, refitted.")


if __name__ == "__main__":
    main()
