"""What a point costs in the engine, for each detector and metric on each kind of data."""

import click

from aloof.engine.detectors import GENERAL
from load_tests import paths
from load_tests.cases import Case
from load_tests.data import KINDS, say_what_is_missing
from load_tests.report import machine, print_table, progress

SIZES = (1_024, 16_384)
METRICS = [
    *({"metric": name} for name in ("manhattan", "chebyshev", "cosine", "gower")),
    *({"metric": "minkowski", "p": p} for p in (3, 0.5)),
]
DETECTORS = {f"`{name}`": {"name": name} for name in GENERAL} | {
    f"`lof`, {' '.join(map(str, metric.values()))}": {"name": "lof", **metric} for metric in METRICS
}


def row(title: str, size: int) -> list[str]:
    progress(f"{title}, {size:,}")
    settings = {"kind": "records", "window": {"size": size}, "detector": DETECTORS[title]}
    cases = [Case(title, settings, draw, refits=0) for draw in KINDS.values()]
    return [title, *(f"{paths.microseconds(case, max(size // 2, 3_000)):,.1f}" for case in cases)]


@click.command()
@click.option("--only", default="", metavar="TEXT", help="Run the rows that have this in their title.")
def main(only: str) -> None:
    """Time each with its default settings, on a small and a large window."""
    where = machine()
    say_what_is_missing()
    for size in SIZES:
        rows = [row(title, size) for title in DETECTORS if only in title]
        print_table([f"Microseconds a point, window of {size:,}", *KINDS], rows)
    print(where)


if __name__ == "__main__":
    main()
