"""Points a second on one feature, side by side: River's HalfSpaceTrees, `auto` in process, and `aloof detect`."""

import json
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from river.anomaly import HalfSpaceTrees
from river.preprocessing import MinMaxScaler

from aloof.engine.pipeline import Pipeline
from aloof.model.verdicts import ALERT
from load_tests import paths
from load_tests.cases import DEFAULTS
from load_tests.processes import aloof
from load_tests.report import machine, print_table, progress, target
from load_tests.speed import Timings
from tests.support.engine import batch_of

ROWS = 1_000_000
SPIKE_EVERY = 50_000
FILLING, RIVER_ROUND, ENGINE_ROUND = 10_000, 20_000, 100_000
SCALED, BARE = "River, `MinMaxScaler \\| HalfSpaceTrees`", "River, `HalfSpaceTrees` alone"
ENGINE, DETECT = "`auto` in process", f"`aloof detect` on a CSV of {ROWS:,} rows"
TARGETS = {ENGINE: 4, DETECT: 2}


def river(model: HalfSpaceTrees, values: np.ndarray) -> paths.Path:
    """Scores each point and then learns it. Its dicts are made before the clock starts."""
    points = [{"x": value} for value in values.ravel().tolist()]

    def ingest(rows: range) -> np.ndarray:
        scores = []
        for point in points[rows.start : rows.stop]:
            scores.append(model.score_one(point))
            model.learn_one(point)
        return np.array(scores)

    return ingest


def detect(file: Path) -> paths.Path:
    """The whole command, from the start of Python to its exit. Gives the rows at which incidents begin."""

    def run(_rows: range) -> np.ndarray:
        found = json.loads(aloof("detect", file, "--format", "json"))
        return np.array([incident["first_row"] for incident in found["incidents"]])

    return run


def write_csv(file: Path, points: np.ndarray) -> None:
    times = DEFAULTS.seconds(range(len(points))).astype("datetime64[s]").astype(str).tolist()
    with file.open("w") as text:
        text.write("time,value\n")
        text.writelines(f"{time}Z,{value}\n" for time, value in zip(times, points.ravel().tolist(), strict=True))


@click.command()
@click.option("--rounds", default=5, type=click.IntRange(1, (ROWS - FILLING) // ENGINE_ROUND), show_default=True)
def main(rounds: int) -> None:
    """Measure points a second against River, and check the command's incidents."""
    where, points = machine(), DEFAULTS.points(ROWS).round(4)
    points[SPIKE_EVERY::SPIKE_EVERY] += 100
    progress("Scoring the file's points in process, to check the command by. A first run compiles the engine.")
    (verdicts,) = Pipeline(DEFAULTS.config).ingest(batch_of(points, DEFAULTS.seconds(range(ROWS))))
    alerts = np.flatnonzero(verdicts.findings.flags & ALERT)
    few = points[: FILLING + rounds * RIVER_ROUND]
    ways = {
        SCALED: (river(MinMaxScaler() | HalfSpaceTrees(seed=42), few), RIVER_ROUND),
        BARE: (river(HalfSpaceTrees(seed=42), (few - few.min()) / np.ptp(few)), RIVER_ROUND),
        ENGINE: (paths.engine(DEFAULTS, points), ENGINE_ROUND),
    }
    for path, _ in ways.values():
        path(range(FILLING))
    timings = {title: Timings() for title in (*ways, DETECT)}
    with TemporaryDirectory() as folder:
        write_csv(file := Path(folder) / "points.csv", points)
        for turn in range(rounds):
            progress(f"Round {turn + 1} of {rounds}")
            for title, (path, size) in ways.items():
                timings[title].add_round(path, range(FILLING + turn * size, FILLING + (turn + 1) * size), 1_000)
            timings[DETECT].add_round(detect(file), range(ROWS), ROWS)
    if not len(alerts) or not all(np.array_equal(found, alerts) for found in timings[DETECT].scores):
        raise SystemExit("The incidents of aloof detect are missing, or differ from the engine's alerts.")
    faster = max(timings[SCALED], timings[BARE], key=lambda timing: timing.rate)
    rows = []
    for title, timing in timings.items():
        ratio, aim = timing.times_as_fast_as(faster), TARGETS.get(title)
        rows.append([title, timing.shown_rate, f"{ratio:.2f}x", target(f"{aim}x", ratio >= aim) if aim else ""])
    print_table(["One feature, default settings", "Points a second", "Against the faster River", "Target"], rows)
    print(f"Over {rounds} rounds. {where} River {version('river')}.")
    print(f"The command's {len(alerts)} incidents begin at the engine's alerts.")


if __name__ == "__main__":
    main()
