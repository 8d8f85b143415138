"""`aloof evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aloof.cli.configs import Candidate, candidates
from aloof.cli.console import counted, progress_bar, refusals, say
from aloof.cli.output import Row, write_document, write_rows
from aloof.cli.session import session
from aloof.files.columns import describe_columns, listed
from aloof.files.measures import Measures, Trial, measure
from aloof.files.ranking import holding_all, rank_rows
from aloof.files.recording import Progress, Recording, read_recording
from aloof.files.source import Source
from aloof.files.trials import replay_trial
from aloof.files.truth import Truth, truth_in_column, truth_in_file
from aloof.model.batch import field_key
from aloof.model.errors import InvalidInput

_USUAL = ("auto", "knn", "lof")
_HEADINGS = ("ROC AUC", "avg precision", "precision at n", "F1", "false alarms", "NAB", "windows found", "false alerts")


def run(
    files: Sequence[str], labels: Sequence[str], learn_first: int | None, ranked: bool, options: dict[str, Any]
) -> None:
    if not (options["detector"] or options["config"]):
        options["detector"] = _USUAL
    kind = "records" if ranked else "series"
    trials: dict[str, list[Trial]] = {candidate.title: [] for candidate in candidates(options, kind)}
    said: set[str] = set()
    with session(files, options) as sources:
        for number, (source, label) in enumerate(zip(sources, labels, strict=True), 1):
            column = None if Path(label).exists() and not Path(label).is_dir() else label
            with refusals(source.name):
                for candidate in candidates(options, kind, excluded=column):
                    with progress_bar(f"{candidate.title}, file {number} of {len(sources)}") as progress:
                        recording, truth = _labelled(source, candidate, label, column, said)
                        trial = _trial(recording, candidate, truth, learn_first, ranked, progress)
                    trials[candidate.title].append(trial)
        _describe(next(iter(trials.values())))
        if options["plot"]:
            from aloof.files.plots.curves import draw_curves

            draw_curves(
                options["plot"], Path(sources[0].name).name if len(sources) == 1 else f"{len(sources)} files", trials
            )
        _write(options["form"], {title: measure(runs) for title, runs in trials.items()})


def _labelled(
    source: Source, candidate: Candidate, label: str, column: str | None, said: set[str]
) -> tuple[Recording, Truth]:
    """Each config reads the file for itself, since it may give the columns other roles."""
    recording = read_recording(source, candidate.config)
    if column is not None and field_key(column) not in recording.names:
        names = listed(list(recording.names.values()))
        raise InvalidInput(f"--labels {column!r} is neither a file nor a column.", f"The columns are {names}.")
    for line in describe_columns(recording, candidate.config, column):
        if line not in said:
            said.add(line)
            say(line)
    return recording, truth_in_column(recording, column) if column else truth_in_file(recording, source, Path(label))


def _trial(
    recording: Recording, candidate: Candidate, truth: Truth, learn_first: int | None, ranked: bool, progress: Progress
) -> Trial:
    if not ranked:
        return replay_trial(recording, candidate.config, truth, learn_first, progress)
    config = candidate.config if candidate.states_window else holding_all(recording, candidate.config)
    return Trial(truth.anomalous, rank_rows(recording, config, progress).scores)


def _describe(trials: list[Trial]) -> None:
    rows, anomalies = sum(len(trial.truth) for trial in trials), sum(int(trial.truth.sum()) for trial in trials)
    say(f"Measured {counted(rows, 'row')} in {counted(len(trials), 'file')}, with {anomalies:,} labelled anomalous.")
    if one_class := sum(not trial.has_both_classes for trial in trials):
        say(f"ROC AUC and the precisions leave out {counted(one_class, 'file')} whose rows all have one label.")


def _write(form: str, results: dict[str, Measures]) -> None:
    if form == "json":
        write_document({"results": [{"detector": title, **found._asdict()} for title, found in results.items()]})
    elif form == "csv":
        write_rows(form, ["detector", *Measures._fields], ([title, *found] for title, found in results.items()))
    else:
        rows = [[title, *_readable(found)] for title, found in results.items()]
        filled = [column for column in zip(["detector", *_HEADINGS], *rows, strict=True) if any(column[1:])]
        header, *cells = zip(*filled, strict=True)
        write_rows(form, [str(name) for name in header], cells)


def _readable(found: Measures) -> Row:
    styles = (".3f", ".3f", ".3f", ".3f", ".2%", ".1f")
    cells = [None if value is None else format(value, style) for value, style in zip(found, styles, strict=False)]
    windows = f"{found.windows_found} of {found.windows}" if found.windows else None
    return [*cells, windows, None if found.false_alerts is None else str(found.false_alerts)]
