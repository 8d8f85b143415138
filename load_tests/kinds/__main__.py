import pkgutil
from importlib import import_module
from time import perf_counter

import click

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from load_tests import kinds
from load_tests.report import machine, print_table, progress

SIZES = (4096, 40_960)


def microseconds(case, size):
    """Over one turn of a full window, so that refits count."""
    settings, draw = case(size)
    pipeline, batches, seconds = Pipeline(Config.read(settings)), -(-size // 1000), 0.0
    for _ in range(batches + 2):
        pipeline.ingest(draw(1000))
    for _ in range(batches):
        batch, started = draw(1000), perf_counter()
        pipeline.ingest(batch)
        seconds += perf_counter() - started
    return 1000 * seconds / batches


@click.command()
@click.option("--only", default="", metavar="TEXT", help="Run the cases that have this in their title.")
def main(only):
    where, rows = machine(), []
    for module in (it.name for it in pkgutil.iter_modules(kinds.__path__) if it.name != "__main__"):
        for title, case in import_module(f"load_tests.kinds.{module}").CASES.items():
            if only in title:
                progress(title)
                rows.append([title, *(f"{microseconds(case, size):,.1f}" for size in SIZES)])
    print_table(["Microseconds a point", *(f"Window of {size:,}" for size in SIZES)], rows)
    print(where)


main()
