"""The speed targets for batches and files, each beside its peer in one run."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import click
import numpy as np

from load_tests import paths
from load_tests.cases import HEADLINE, Case, K, fastest_search, fit_lof, records
from load_tests.checks import check_close
from load_tests.data import clusters
from load_tests.ranking import TOP, race
from load_tests.report import machine, print_table, progress, target
from load_tests.servers import serving
from load_tests.speed import ENGINE, FROZEN, Timings, measure
from tests.support.server import Server

OURS, SWKNN = "aloof", "dSalmon `SWKNN`"
LOF_TARGETS = [
    (replace(HEADLINE, title="`lof`, 8,192 x 8"), 2),
    (Case("`lof`, 65,536 x 8", records(size=65_536)), 3),
    (Case("`lof`, 8,192 x 32", records(), partial(clusters, features=32)), 1),
]
KNN = Case("`knn`, 8,192 x 8", records("knn"), fit=None, refits=0)
RANK = "`aloof rank`, `lof`, 100,000 x 8"
_HERE = Path(__file__).parent


@contextmanager
def swknn(case: Case, points: np.ndarray) -> Iterator[paths.Path]:
    """It has all the points beforehand, so only their scores pass through a pipe."""
    with NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, points)
        program = _HERE.parent / ".tools/dsalmon/bin/python", _HERE / "peers/swknn.py"
        command = [*program, file.name, str(case.config.window.size), str(K)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:

            def ingest(rows: range) -> np.ndarray:
                peer.stdin.write(b"%d %d\n" % (rows.start, rows.stop))
                peer.stdin.flush()
                return np.frombuffer(peer.stdout.read(8 * len(rows)), count=len(rows))

            yield ingest


def row(title: str, peer: str, theirs: Timings, ours: Timings, aim: float, engine: Timings | None = None) -> list[str]:
    ratio = ours.times_as_fast_as(theirs)
    rates = theirs.shown_rate, engine.shown_rate if engine else "", ours.shown_rate
    return [title, peer, *rates, f"{ratio:.2f}x", target(f"{aim}x", ratio >= aim)]


def against_frozen(case: Case, aim: float, server: Server, rounds: int) -> list[list[str]]:
    """As scikit-learn comes, and with the algorithm that suits this data best."""
    best = fastest_search(case.points(case.config.window.size))

    def tuned(case: Case, points: np.ndarray) -> nullcontext[paths.Path]:
        return nullcontext(paths.frozen(replace(case, fit=lambda window: fit_lof(window, best)), points))

    name = f"The same, at its fastest: `{best}`"
    case = replace(case, fit=lambda window, algorithm="auto": fit_lof(window, algorithm))
    timings, _ = measure(case, {OURS: server}, rounds, {name: tuned})
    peers = {"Frozen scikit-learn LOF": timings[FROZEN], name: timings[name]}
    return [row(case.title, peer, theirs, timings[OURS], aim, timings[ENGINE]) for peer, theirs in peers.items()]


def against_swknn(server: Server, rounds: int) -> list[list[str]]:
    timings, _ = measure(KNN, {OURS: server}, rounds, {SWKNN: swknn})
    check_close(KNN.title, np.concatenate(timings[OURS].scores), np.concatenate(timings[SWKNN].scores))
    return [row(KNN.title, SWKNN, timings[SWKNN], timings[OURS], 10, timings[ENGINE])]


def against_script(_server: Server, rounds: int) -> list[list[str]]:
    ours, theirs = race(HEADLINE.points(100_000), (rounds + 1) // 3 or 1)
    return [row(RANK, "A script with pandas and scikit-learn", theirs, ours, 2)]


@click.command()
@click.option("--only", default="", metavar="TEXT", help="Run the targets that have this in their title.")
@click.option(
    "--rounds", default=9, type=click.IntRange(1), show_default=True, help="`aloof rank` has a third as many."
)
def main(only: str, rounds: int) -> None:
    """Measure each target, and check the scores."""
    races = {case.title: partial(against_frozen, case, aim) for case, aim in LOF_TARGETS}
    races |= {KNN.title: against_swknn, RANK: against_script}
    where, rows = machine(), []
    with serving("Redis") as service:
        for title in (title for title in races if only in title):
            progress(title)
            rows += races[title](service.server, rounds)
    print_table(["Points a second", "Peer", "Its rate", "Engine alone", "aloof", "Ratio", "Target"], rows)
    print(f"Over {rounds} rounds. For a stream, aloof includes HTTP, Redis and learning. {where}")
    print("Every score over HTTP equals the engine's. A sample for `lof` agrees with scikit-learn, refitted,")
    print(f"every score for `knn` with dSalmon, and the top {TOP} of the ranking with the script.")


if __name__ == "__main__":
    main()
