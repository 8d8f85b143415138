"""`aloof detect`."""

import sys
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from aloof.cli.configs import candidates
from aloof.cli.console import counted, progress_bar, refusals, say
from aloof.cli.output import Column, PointColumns, Row, write_columns, write_json, write_rows
from aloof.cli.session import read_aloud, session
from aloof.files.recording import Recording
from aloof.files.replay import Replay
from aloof.formats.incidents import incident_info
from aloof.formats.replies import results_of
from aloof.model.batch import Batch
from aloof.model.incidents import Incident
from aloof.model.replies import Explanation, IncidentInfo, Verdict
from aloof.model.verdicts import OUTLIER, SCORED, Verdicts

Steps = Iterator[tuple[int, Batch, list[Verdicts]]]

_BLAME = ("feature", "value", "expected", "low", "high")
_NO_BLAME = (None,) * len(_BLAME)


def run(file: str, every_row: bool, explain: bool, options: dict[str, Any]) -> None:
    ((_, config, _),) = candidates(options, "series")
    form = options["form"]
    with session([file], options) as (source,), refusals(source.name):
        replay = Replay(recording := read_aloud(source, config), config, explain)
        if options["plot"]:
            from aloof.files.plots.timeline import Timeline

            replay.watchers.append((timeline := Timeline(replay)).add)
        with progress_bar("Scoring", wanted=not (every_row and sys.stdout.isatty())) as progress:
            if not every_row:
                replay.run(progress)
            elif form == "json":
                _write_results(replay.steps(progress))
            else:
                _write_verdicts(form, recording, replay.steps(progress))
        incidents = replay.incidents()
        if options["plot"]:
            timeline.draw(
                options["plot"], f"{Path(source.name).name}: {counted(len(incidents), 'incident')}", incidents
            )
        if form == "json":
            listed = msgspec.json.encode(list(_public(recording, incidents)))
            write_json((b"," if every_row else b"{") + b'"incidents":' + listed + b"}\n")
        elif not every_row and (incidents or form == "csv"):
            _write_incidents(form, recording, incidents)
        sys.stdout.flush()
        _sum_up(replay, len(incidents))


def _sum_up(replay: Replay, incidents: int) -> None:
    rows, entities = len(replay.recording), len(replay.pipeline.entities)
    outliers, warming = int(replay.flagged(OUTLIER).sum()), rows - int(replay.flagged(SCORED).sum())
    for note in replay.notes():
        say(note)
    of = f" of {entities:,} entities" if entities > 1 else ""
    say(f"{counted(incidents, 'incident')} and {counted(outliers, 'outlier')} in {counted(rows, 'row')}{of}.")
    if warming == rows:
        say("No row was judged: all of them went to warm-up. For a short file, try aloof rank.")
    elif warming:
        say(f"{counted(warming, 'row')} went to warm-up.")


def _write_results(steps: Steps) -> None:
    for start, batch, parts in steps:
        results = msgspec.json.encode(results_of(batch, parts))
        write_json((b"," if start else b'{"results":[') + results[1:-1])
    write_json(b"]")


def _write_verdicts(form: str, recording: Recording, steps: Steps) -> None:
    columns = PointColumns(recording, recording.features(), with_carried=form == "csv")

    def blocks() -> Iterator[list[Column]]:
        for part, (_, batch, verdicts) in enumerate(steps):
            results = results_of(batch, verdicts)
            feature, _, *usual = zip(*(_blame(result.explanation) for result in results), strict=True)
            verdict = (list(map(attrgetter(name), results)) for name in Verdict.__struct_fields__)
            yield [*columns.block(part), *verdict, feature, *usual]

    write_columns(form, columns.header([], [*Verdict.__struct_fields__, _BLAME[0], *_BLAME[2:]]), blocks())


def _blame(explanation: Explanation | None) -> Row:
    if not (explanation and explanation.features):
        return _NO_BLAME
    blame = explanation.features[0]
    return [blame.name, blame.value, blame.expected, blame.low, blame.high]


def _placed(recording: Recording, incidents: list[Incident]) -> Iterator[tuple[IncidentInfo, list[int]]]:
    """Each with the rows of its first, strangest and last outliers."""
    entities = recording.entities()
    for one in incidents:
        yield incident_info(one), entities[one.labels][[one.first_seq, one.peak_seq, one.last_seq]].tolist()


def _public(recording: Recording, incidents: list[Incident]) -> Iterator[dict[str, Any]]:
    for info, (first, peak, last) in _placed(recording, incidents):
        yield msgspec.structs.asdict(info) | {"first_row": first, "peak_row": peak, "last_row": last}


def _write_incidents(form: str, recording: Recording, incidents: list[Incident]) -> None:
    columns = PointColumns(recording, [], with_carried=False)
    details = ("last_row", "ended", *_BLAME) if form == "csv" else ()
    placed = list(_placed(recording, incidents))
    points = zip(*columns.of(np.array([rows[0] for _, rows in placed])), strict=True) if placed else ()

    def cells(point: Row, incident: tuple[IncidentInfo, list[int]]) -> Row:
        info, rows = incident
        more = [rows[-1], info.ended, *_blame(info.explanation)] if details else []
        course = info.outliers, info.peak_severity, info.ending or "open"
        return [*point, *course, *more, info.summary]

    header = columns.header([], ["outliers", "severity", "ending", *details, "summary"])
    write_rows(form, header, map(cells, points, placed))
