"""Points a second, side by side: frozen scikit-learn, the engine, and the service under each store."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import harmonic_mean
from time import perf_counter

import click
import numpy as np

from load_tests import paths
from load_tests.cases import CASES, Case
from load_tests.checks import check_against_refits, check_equal
from load_tests.data import say_what_is_missing
from load_tests.report import machine, print_table, progress
from load_tests.servers import STORES, serving
from tests.support.server import Server

FROZEN, ENGINE = "scikit-learn, frozen", "Engine"
OVER_HTTP = {f"HTTP + {store}": store for store in STORES}
COLUMNS = [FROZEN, ENGINE, *OVER_HTTP]


@dataclass
class Timings:
    rates: list[float] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    scores: list[np.ndarray] = field(default_factory=list)

    def add_round(self, path: paths.Path, rows: range, batch: int) -> None:
        total = 0.0
        for part in paths.in_batches(rows, batch):
            started = perf_counter()
            self.scores.append(path(part))
            self.latencies.append(perf_counter() - started)
            total += self.latencies[-1]
        self.rates.append(len(rows) / total)

    @property
    def rate(self) -> float:
        """Over all rounds. A median would leave out those that met a checkpoint."""
        return harmonic_mean(self.rates)

    @property
    def shown_rate(self) -> str:
        return f"{float(f'{self.rate:.3g}'):,.0f}"

    def times_as_fast_as(self, other: "Timings") -> float:
        return self.rate / other.rate


def measure(
    case: Case, servers: dict[str, Server], rounds: int, peers: Mapping[str, paths.Learner] = {}
) -> tuple[dict[str, Timings], list[float]]:
    """Returns each column's timings, and the errors against scikit-learn. `peers` are further columns."""
    # Two windows' worth, so that every member of the first has expired before the clock starts.
    filling = range(2 * case.config.window.size)
    timed = range(filling.stop, filling.stop + rounds * case.points_a_round)
    points = case.points(timed.stop)
    with ExitStack() as stack:
        ways = {FROZEN: paths.frozen(case, points)} if case.fit else {}
        learning = {ENGINE: paths.engine(case, points)}
        for column, server in servers.items():
            learning[column] = stack.enter_context(paths.over_http(case, points, server))
        learning |= {column: stack.enter_context(peer(case, points)) for column, peer in peers.items()}
        for path in learning.values():
            for rows in paths.in_batches(filling, 1_000):
                path(rows)
        ways |= learning
        timings = {column: Timings() for column in ways}
        for rows in paths.in_batches(timed, case.points_a_round):
            for column, path in ways.items():
                timings[column].add_round(path, rows, case.batch)
    scores = np.concatenate(timings[ENGINE].scores)
    for column in servers:
        check_equal(f"{case.title}, {column}", np.concatenate(timings[column].scores), scores)
    return timings, check_against_refits(case, points, timed, scores)


def table_rows(case: Case, timings: dict[str, Timings]) -> list[list[str]]:
    ratios = {column: timings[column].times_as_fast_as(timings[FROZEN]) for column in COLUMNS[1:] if FROZEN in timings}

    def row(title: str, cells: dict[str, str]) -> list[str]:
        return [title, *(cells.get(column, "") for column in COLUMNS)]

    rates = {column: timing.shown_rate for column, timing in timings.items()}
    rows = [row(case.title, rates | {column: f"{rates[column]} ({ratio:.2f}x)" for column, ratio in ratios.items()})]
    if case.batch == 1:
        spans = {column: np.percentile(timing.latencies, [50, 99]) * 1000 for column, timing in timings.items()}
        cells = {column: f"{middle:.2f} / {tail:.2f}" for column, (middle, tail) in spans.items()}
        rows.append(row("Its latency in ms, median / p99", cells))
    return rows


@click.command()
@click.option("--only", default="", metavar="TEXT", help="Run the cases that have this in their title.")
@click.option("--rounds", default=5, type=click.IntRange(1, 100), show_default=True)
def main(only: str, rounds: int) -> None:
    """Measure points a second, and check the scores."""
    cases = [case for case in CASES if only.lower() in case.title.lower()]
    if not cases:
        raise click.BadParameter("no case has this in its title.", param_hint="--only")
    say_what_is_missing()
    where, rows, errors = machine(), [], []
    with ExitStack() as stack:
        progress("Starting the servers. A first start compiles the engine.")
        servers = {column: stack.enter_context(serving(store)).server for column, store in OVER_HTTP.items()}
        for case in cases:
            progress(case.title)
            timings, case_errors = measure(case, servers, rounds)
            rows += table_rows(case, timings)
            errors += case_errors
    print_table(["Points a second", *COLUMNS], rows)
    print(f"Over {rounds} rounds. {where}")
    print("Every score over HTTP equals the engine's.")
    if errors:
        print(f"{len(errors)} scores checked against scikit-learn: the largest relative error is {max(errors):.0e}.")


if __name__ == "__main__":
    main()
