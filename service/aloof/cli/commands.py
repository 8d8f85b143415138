"""The file commands. Each imports its work only when it runs, so that --help is quick."""

import atexit
import gc
from typing import Any

import click

from aloof.cli.options import FILE, file_options


def _collect_seldom() -> None:
    """The libraries make many lasting objects. Searching them for garbage, most of all at exit, takes 0.3 seconds."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@click.command()
@click.argument("file", type=FILE)
@click.option("--all", "every_row", is_flag=True, help="List every row's verdict.")
@click.option("--explain", is_flag=True, help="With --all, explain every row and not only outliers.")
@file_options()
def detect(file: str, every_row: bool, explain: bool, **options: Any) -> None:
    """Replay a file as the service would, and list the incidents.

    FILE is CSV, NDJSON, JSON or Parquet, or - for standard input.
    """
    _collect_seldom()
    from aloof.cli import detecting

    detecting.run(file, every_row or explain, explain, options)


@click.command()
@click.argument("file", type=FILE)
@click.option("--top", default=20, type=click.IntRange(1), metavar="N", help="List the N strangest rows.")
@click.option("--all", "every_row", is_flag=True, help="List every row.")
@file_options()
def rank(file: str, top: int, every_row: bool, **options: Any) -> None:
    """Score every row against all the others, strangest first.

    FILE is CSV, NDJSON, JSON or Parquet, or - for standard input. By default the kind is records, and the window holds
    the whole file.
    """
    _collect_seldom()
    from aloof.cli import ranking

    ranking.run(file, top, every_row, options)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option(
    "--labels",
    required=True,
    multiple=True,
    metavar="COLUMN|FILE",
    help="The truth: a column, a file with 0 or 1 for each row, or JSON windows of time. Once, or once for each FILE.",
)
@click.option("--learn-first", type=click.IntRange(1), metavar="N", help="Learn N rows, freeze, and measure the rest.")
@click.option("--rank", "ranked", is_flag=True, help="Measure the scores of `aloof rank`, not those of a replay.")
@file_options(comparing=True)
def evaluate(files: tuple[str], labels: tuple[str], learn_first: int | None, ranked: bool, **options: Any) -> None:
    """Compare detectors and settings on labelled files.

    Every combination of the values given is tried, as in --detector knn,lof --k 5,20. --config may be repeated. With
    neither --detector nor --config, it compares auto, knn and lof.
    """
    if len(labels) not in (1, len(files)):
        raise click.UsageError("Give --labels once, or once for each file.")
    if ranked and learn_first:
        raise click.UsageError("--rank scores every row against all the others, so it cannot go with --learn-first.")
    _collect_seldom()
    from aloof.cli import evaluating

    evaluating.run(files, labels * (len(files) // len(labels)), learn_first, ranked, options)


@click.command()
@click.argument("file", type=FILE)
@click.option("--label", "having", multiple=True, metavar="NAME=VALUE", help="Choose an entity. Default: the largest.")
@file_options(has_rows=False)
def diagnose(file: str, having: tuple[str, ...], **options: Any) -> None:
    """Describe the data, and advise on the detector, k and metric.

    FILE is CSV, NDJSON, JSON or Parquet, or - for standard input. By default the kind is records, and the window holds
    the whole file.
    """
    if not all("=" in label for label in having):
        raise click.BadParameter("write it as NAME=VALUE, such as host=a.", param_hint="--label")
    _collect_seldom()
    from aloof.cli import diagnosing

    diagnosing.run(file, tuple(label.partition("=")[::2] for label in having), options)
