"""How good the verdicts are with default settings, beside the targets and the best public detectors."""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

import click
import numpy as np

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.files.measures import Measures, Trial, measure
from aloof.files.ranking import holding_all, rank_rows
from aloof.files.recording import Recording, read_recording
from aloof.files.source import Source
from aloof.files.trials import replay_trial
from aloof.files.truth import Truth, truth_in_column, truth_in_file
from aloof.model.verdicts import ALERT, OUTLIER, Findings
from load_tests.report import print_table, progress
from tests.support.engine import batch_of

DEFAULTS = Config.read({})
SENSITIVITIES = (0.8, 0.9, 1.0, 1.1, 1.25)
FOLDS = 5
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
# No target covers these. They show where the defaults are less quiet.
RESTLESS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "log-normal": lambda random, count: random.lognormal(0, 0.5, count),
    "a random walk": lambda random, count: random.normal(size=count).cumsum(),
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


def cross_validated(trials: dict[float, list[Trial]], merit: Callable[[Measures], float]) -> Measures:
    """Each file at the sensitivity that is best on the folds that it is not in."""
    files, chosen = range(len(trials[1.0])), []
    for fold in range(FOLDS):
        others = {level: [each[at] for at in files if at % FOLDS != fold] for level, each in trials.items()}
        best = max(trials, key=lambda level, others=others: merit(measure(others[level])))
        chosen += trials[best][fold::FOLDS]
    return measure(chosen)


def at_each_sensitivity(
    folder: Path, truth_of: Callable[[Recording, Source], Truth], *learnt: int
) -> dict[float, list[Trial]]:
    trials: dict[float, list[Trial]] = {level: [] for level in SENSITIVITIES}
    for path in files_in(folder, "*.csv"):
        recording = read_recording(source := Source(str(path), path), DEFAULTS)
        truth = truth_of(recording, source)
        for level, each in trials.items():
            each.append(replay_trial(recording, Config.read({"alerting": {"sensitivity": level}}), truth, *learnt))
    return trials


def nab(folder: Path) -> list[Row]:
    trials = at_each_sensitivity(folder / "nab", lambda *file: truth_in_file(*file, folder / "nab/windows.json"))
    found, across = measure(trials[1.0]), [measure(each).nab for each in trials.values()]
    title = f"NAB score of `alert`, {len(trials[1.0])} files"
    return [
        Row(title, f"{found.nab:.1f}", "77", found.nab >= 77, "75.1 (ARTime)"),
        Row("NAB, windows found", f"{found.windows_found} of {found.windows}", peer="56 of 61"),
        Row("NAB, false alerts", f"{found.false_alerts}", peer="115"),
        Row("NAB, over the sensitivities", f"{min(across):.1f} to {max(across):.1f}"),
        Row("NAB, sensitivity cross-validated", f"{cross_validated(trials, lambda found: found.nab).nab:.1f}"),
    ]


def skab(folder: Path) -> list[Row]:
    trials = at_each_sensitivity(folder / "skab", lambda each, _: truth_in_column(each, "anomaly"), SKAB_LEARNT)
    found, across = measure(trials[1.0]), [measure(each).f1 for each in trials.values()]
    title, rate = f"SKAB F1 of `outlier`, {len(trials[1.0])} files", found.false_alarm_rate
    held_out = cross_validated(trials, lambda found: found.f1)
    return [
        Row(title, f"{found.f1:.3f}", "0.82", found.f1 >= 0.82, "0.75 (Conv_AE)"),
        Row("SKAB, false alarms", f"{rate:.1%}", "at most 15%", rate <= 0.15, "16.3%"),
        Row("SKAB, F1 over the sensitivities", f"{min(across):.3f} to {max(across):.3f}"),
        Row("SKAB, sensitivity cross-validated", f"{held_out.f1:.3f} with {held_out.false_alarm_rate:.1%}"),
    ]


def tabular_sets(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for path in files_in(folder / "tabular", "*.npz"):
        with np.load(path) as data:
            values, truth = data["X"], data["y"].astype(bool)
        random, rows = np.random.default_rng(0), np.arange(len(truth))
        if len(rows) > TABULAR_ROWS:
            rows = np.sort(random.choice(len(rows), TABULAR_ROWS, replace=False))
        rows = random.permutation(rows)  # Many sets keep their anomalies in one block.
        yield path.stem.split("_", 1)[-1], values[rows], truth[rows]


def ranking_auc(config: Config, values: np.ndarray, truth: np.ndarray) -> float:
    recording = Recording(0, [batch_of(values)], [0, len(values)])
    return measure([Trial(truth, rank_rows(recording, holding_all(recording, config)).scores)]).roc_auc


def tabular(folder: Path) -> list[Row]:
    config = Config.read({"kind": "records"})
    aucs = {name: ranking_auc(config, values, truth) for name, values, truth in tabular_sets(folder)}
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
    for name, draw in (HEALTHY | RESTLESS).items():
        for streams, length in STREAMS if name in HEALTHY else STREAMS[1:]:
            draws = (draw(np.random.default_rng([length, seed]), length) for seed in range(streams))
            alerts = sum(np.count_nonzero(series_findings(values).flags & ALERT) for values in draws)
            rate = 1_000 * alerts / (streams * length)
            title = f"Healthy, alerts in 1,000 points: {name}, {streams} x {length:,}"
            rows.append(Row(title, f"{rate:.3f}", "at most 0.05" if name in HEALTHY else "", rate <= 0.05))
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
