"""Each command as a whole process, from the start of Python to its exit."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import click
import numpy as np

from load_tests import paths
from load_tests.cases import DEFAULTS, HEADLINE
from load_tests.data import KINDS, say_what_is_missing
from load_tests.processes import aloof
from load_tests.ranking import race, write_csv
from load_tests.report import machine, print_table, progress, target
from load_tests.servers import STORES, serving

SIZES = (1_000, 49_000)
"""The real data has no more."""
COMMANDS = {
    "detect": "series",
    "detect --all --format csv": "series",
    "detect --all --format json": "series",
    "detect --detector lof": "records",
    "rank": "records",
    "rank --detector lof": "records",
    "rank --detector knn --all --format csv": "records",
    "evaluate --labels label": "records",
    "diagnose": "records",
}


def seconds(*arguments: object) -> str:
    started = perf_counter()
    aloof(*arguments)
    return f"{perf_counter() - started:.2f}"


def file_rows(folder: Path) -> list[list[str]]:
    for size in SIZES:
        write_csv(folder / f"series{size}.csv", DEFAULTS.points(size), time=DEFAULTS.seconds(range(size)))
        write_csv(folder / f"records{size}.csv", HEADLINE.points(size), label=np.arange(size) % 100 // 99)
    rows = [["`aloof --help`", seconds("--help"), ""]]
    for command, kind in COMMANDS.items():
        progress(command)
        files = [folder / f"{kind}{size}.csv" for size in SIZES]
        aloof(*command.split(), files[0])  # A first run compiles.
        rows.append([f"`aloof {command}`, {kind}", *(seconds(*command.split(), file) for file in files)])
    return rows


def store_rows(folder: Path, store: str) -> list[list[str]]:
    """A stream's store is exported, and imported into a new SQLite file."""
    progress(store)
    exports, imports = [], []
    with serving(store) as service, paths.over_http(HEADLINE, HEADLINE.points(SIZES[-1]), service.server) as post:
        for start, size in zip((0, *SIZES), SIZES, strict=False):
            for rows in paths.in_batches(range(start, size), HEADLINE.batch):
                post(rows)
            service.server.stop()
            archive = folder / f"{store}{size}"
            exports.append(seconds("export", "--store", service.store_url, archive))
            imports.append(seconds("import", "--store", f"sqlite:///{archive}.db", archive))
            service.server.start()
    return [[f"`aloof export` from {store}", *exports], ["`aloof import` of that into SQLite", *imports]]


def ranking_row(kind: str) -> list[str]:
    progress(f"rank, {kind}")
    points = KINDS[kind](np.random.default_rng(0), SIZES[-1])
    ours, theirs = race(points, 1, has_ties=bool((points == points.round()).all()))
    ratio = ours.times_as_fast_as(theirs)
    return [kind, *(f"{it.latencies[0]:.2f}" for it in (theirs, ours)), f"{ratio:.2f}x", target("2x", ratio >= 2)]


@click.command()
@click.option("--only", type=click.Choice(["times", "rank"]), help="One of the two tables.")
def main(only: str | None) -> None:
    """Time each command on a small and a large input, and `aloof rank` beside a script on each kind of data."""
    where = machine()
    say_what_is_missing()
    if only != "rank":
        with TemporaryDirectory() as name:
            rows = file_rows(Path(name)) + [row for store in STORES for row in store_rows(Path(name), store)]
        print_table(["Seconds", *(f"{size:,} rows" for size in SIZES)], rows)
    if only != "times":
        # Among duplicates scikit-learn divides by almost nothing, so there is no ranking to compare.
        rows = [ranking_row(kind) for kind in KINDS if kind != "duplicates"]
        print_table(
            [f"Seconds to rank {SIZES[-1]:,} rows", "pandas and scikit-learn", "aloof", "Ratio", "Target"], rows
        )
    print(where)


if __name__ == "__main__":
    main()
