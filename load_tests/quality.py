"""How good the verdicts are with default settings, beside the targets and the best public detectors."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

import click
import numpy as np

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.files.measures import Trial, measure
from aloof.files.ranking import holding_all, rank_rows
from aloof.files.recording import Recording, read_recording
from aloof.files.source import Source
from aloof.files.trials import replay_trial
from aloof.files.truth import truth_in_column, truth_in_file
from aloof.model.verdicts import ALERT, OUTLIER, Findings
from load_tests.report import print_table, progress
from tests.support.engine import batch_of

DEFAULTS = Config.read({})
SKAB_LEARNT = 400
TABULAR_ROWS = 10_000
# PyOD's IForest, the best of its KNN, LOF and IForest on average, on the same rows.
TABULAR_PEER = {
    "cardio": 0.933,
    "http": 1.000,
    "letter": 0.643,
    "mammography": 0.854,
    "musk": 1.000,
    "pendigits": 0.956,
    "satimage-2": 0.992,
    "shuttle": 0.998,
    "smtp": 0.979,
    "thyroid": 0.975,
    "vowels": 0.776,
}
MINUTES_A_DAY = 1_440
HEALTHY: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "Gaussian, 1 feature": lambda random, count: random.normal(50, 5, count),
    "Gaussian, 8 features": lambda random, count: random.normal(50, 5, (count, 8)),
    "counts": lambda random, count: random.poisson(random.choice([0.5, 3, 20, 200]), count),
    "uniform": lambda random, count: random.uniform(0, 100, count),
    "a daily cycle": lambda random, count: random.normal(
        50 + 20 * np.sin(2 * np.pi * (np.arange(count) / MINUTES_A_DAY + random.random())), random.choice([0.5, 2, 5])
    ),
}
# At the target, each of these meets 15 alerts. A short stream is mostly young, when little is known.
STREAMS = [(300, 1_000), (15, 20_000)]
SPIKES = 200


class Row(NamedTuple):
    title: str
    measured: str
    target: str = ""
    met: bool | None = None
    peer: str = ""


def files_in(folder: Path, pattern: str) -> list[Path]:
    if not (paths := sorted(folder.rglob(pattern))):
        raise click.ClickException(f"There is no {pattern} under {folder}. docs/quality.md says what belongs there.")
    return paths


def nab(folder: Path) -> list[Row]:
    trials = []
    for path in files_in(folder / "nab", "*.csv"):
        recording = read_recording(source := Source(str(path), path), DEFAULTS)
        trials.append(replay_trial(recording, DEFAULTS, truth_in_file(recording, source, folder / "nab/windows.json")))
    found = measure(trials)
    return [
        Row(f"NAB score of `alert`, {len(trials)} files", f"{found.nab:.1f}", "77", found.nab >= 77, "75.1 (ARTime)"),
        Row("NAB, windows found", f"{found.windows_found} of {found.windows}", peer="56 of 61"),
        Row("NAB, false alerts", f"{found.false_alerts}", peer="115"),
    ]


def skab(folder: Path) -> list[Row]:
    recordings = [read_recording(Source(str(path), path), DEFAULTS) for path in files_in(folder / "skab", "*.csv")]
    found = measure(
        [replay_trial(each, DEFAULTS, truth_in_column(each, "anomaly"), SKAB_LEARNT) for each in recordings]
    )
    title, rate = f"SKAB F1 of `outlier`, {len(recordings)} files", found.false_alarm_rate
    return [
        Row(title, f"{found.f1:.3f}", "0.82", found.f1 >= 0.82, "0.75 (Conv_AE)"),
        Row("SKAB, false alarms", f"{rate:.1%}", "at most 15%", rate <= 0.15, "16.3%"),
    ]


def tabular(folder: Path) -> list[Row]:
    config, aucs = Config.read({"kind": "records"}), {}
    for path in files_in(folder / "tabular", "*.npz"):
        with np.load(path) as data:
            values, truth = data["X"], data["y"].astype(bool)
        random, rows = np.random.default_rng(0), np.arange(len(truth))
        if len(rows) > TABULAR_ROWS:
            rows = np.sort(random.choice(len(rows), TABULAR_ROWS, replace=False))
        rows = random.permutation(rows)  # Many sets keep their anomalies in one block.
        recording = Recording(0, [batch_of(values[rows])], [0, len(rows)])
        scores = rank_rows(recording, holding_all(recording, config)).scores
        aucs[path.stem.split("_", 1)[-1]] = measure([Trial(truth[rows], scores)]).roc_auc
    mean = fmean(aucs.values())
    return [
        Row(f"Tabular, mean ROC AUC of {len(aucs)} rankings", f"{mean:.3f}", "0.95", mean >= 0.95, "0.919 (IForest)"),
        *(
            Row(f"Tabular, {name}", f"{auc:.3f}", peer=f"{TABULAR_PEER[name]:.3f}" if name in TABULAR_PEER else "")
            for name, auc in sorted(aucs.items())
        ),
    ]


def series_findings(values: np.ndarray) -> Findings:
    """A point a minute."""
    (verdicts,) = Pipeline(DEFAULTS).ingest(batch_of(values, 1_700_000_000 + 60 * np.arange(len(values))))
    return verdicts.findings


def healthy(_folder: Path) -> list[Row]:
    rows = []
    for name, draw in HEALTHY.items():
        for streams, length in STREAMS:
            draws = (draw(np.random.default_rng([length, seed]), length) for seed in range(streams))
            alerts = sum(np.count_nonzero(series_findings(values).flags & ALERT) for values in draws)
            rate = 1_000 * alerts / (streams * length)
            title = f"Healthy, alerts in 1,000 points: {name}, {streams} x {length:,}"
            rows.append(Row(title, f"{rate:.3f}", "at most 0.05", rate <= 0.05))
    return rows


def spike(_folder: Path) -> list[Row]:
    caught = 0
    for seed in range(SPIKES):
        random = np.random.default_rng(seed)
        noise = random.normal(size=(random.integers(300, 3_000), 8))
        noise[-1, feature := random.integers(8)] = random.choice([-7, 7])
        findings = series_findings(random.uniform(-100, 100, 8) + noise * 10 ** random.uniform(-2, 2, 8))
        caught += bool(findings.flags[-1] & OUTLIER) and findings.share[-1].argmax() == feature
    title = "7 sigma in one of 8 features, caught and named first"
    return [Row(title, f"{caught} of {SPIKES}", "9 in 10", caught >= 0.9 * SPIKES)]


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (nab, skab, tabular, healthy, spike)}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(list(BENCHMARKS)), help="Run this one. May be repeated.")
def main(folder: Path, only: tuple[str, ...]) -> None:
    """Measure the default settings. FOLDER holds nab/, skab/ and tabular/."""
    rows: list[Row] = []
    for name in only or BENCHMARKS:
        started = perf_counter()
        rows += BENCHMARKS[name](folder)
        progress(f"{name}: {perf_counter() - started:.0f} s")
    cells = [
        [row.title, row.measured, row.target and f"{row.target}: {'met' if row.met else 'MISSED'}", row.peer]
        for row in rows
    ]
    print_table(["Default settings", "aloof", "Target", "Best peer"], cells)


if __name__ == "__main__":
    main()
