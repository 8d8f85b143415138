"""Feeds a recording to the engine, as the service would."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.files.recording import Progress, Recording, unwatched
from aloof.formats.times import spells_time
from aloof.model.arrays import Bools, Ints
from aloof.model.batch import Batch
from aloof.model.errors import AloofError
from aloof.model.incidents import Incident
from aloof.model.verdicts import Verdicts
from aloof.streams.admission import admit


class Replay:
    """Keeps each row's score, severity and flags, and the incidents."""

    def __init__(self, recording: Recording, config: Config, explain: bool = False) -> None:
        self.recording, self.pipeline, self._explain = recording, Pipeline(config), explain
        self.score, self.severity = np.full((2, len(recording)), np.nan)
        self.flags = np.zeros(len(recording), np.uint8)
        self.watchers: list[Callable[[int, Verdicts], None]] = []
        """Each is shown all verdicts, with the first row of their batch."""
        self._incidents: dict[str, Incident] = {}
        self._unused: Counter[str] = Counter()

    def steps(
        self, progress: Progress = unwatched, learn_first: int | None = None
    ) -> Iterator[tuple[int, Batch, list[Verdicts]]]:
        """Each batch, with its first row and its verdicts. After `learn_first` rows nothing more is learnt."""
        for start, part_of_file in _cut(self.recording, learn_first):
            batch = replace(part_of_file, explain=self._explain)
            if start == learn_first:
                self.pipeline.configure(self.pipeline.config.patched({"learn": "none"}))
            self._admit(start, batch)
            parts = self.pipeline.ingest(batch)
            for part in parts:
                rows, findings = start + part.rows, part.findings
                self.score[rows], self.severity[rows] = findings.score, findings.severity
                self.flags[rows] = findings.flags
                for incident in (*(change.incident for change in part.incidents), *part.returned):
                    self._incidents[incident.id] = incident
                self._unused.update(name for values in part.unused.values() for name in values)
                for watch in self.watchers:
                    watch(start, part)
            progress((start + len(batch)) / len(self.recording))
            yield start, batch, parts

    def run(self, progress: Progress = unwatched, learn_first: int | None = None) -> "Replay":
        for _ in self.steps(progress, learn_first):
            pass
        return self

    def incidents(self) -> list[Incident]:
        """Ended or still open, in the order of their first rows."""
        latest = self._incidents | {incident.id: incident for incident in self.pipeline.open_incidents()}
        rows = self.recording.entities()
        return sorted(latest.values(), key=lambda one: (rows[one.labels][one.first_seq], one.number))

    def notes(self) -> list[str]:
        notes = [
            f"{name} is missing from the first row, so its first {count:,} values went to a warm-up of its own."
            for name, count in self._unused.items()
        ]
        if self.pipeline.config.kind == "series" and self._runs_backwards():
            notes.append("Most times go backwards, and rows are scored in the file's order. Sort it oldest first.")
        return notes

    def _runs_backwards(self) -> bool:
        times = self.recording.times()
        return sum(int(np.sign(np.diff(times[rows])).sum()) for rows in self.recording.entities().values()) < 0

    def flagged(self, flag: int) -> Bools:
        return self.flags & flag > 0

    def _admit(self, start: int, batch: Batch) -> None:
        try:
            admit(batch, self.pipeline, len(self.pipeline.entities))
        except AloofError as error:
            row = start + (error.row or 0)
            if spells_time(self.recording.point(row).labels.get(error.field or "", "")):
                error.remedy = "If it is the time, name it in features.time."
            raise self.recording.locate(error, row) from None


def _cut(recording: Recording, row: int | None) -> Iterator[tuple[int, Batch]]:
    for start, batch in recording.parts():
        if row is not None and start < row < start + len(batch):
            yield start, sliced(batch, np.arange(row - start))
            yield row, sliced(batch, np.arange(row - start, len(batch)))
        else:
            yield start, batch


def sliced(batch: Batch, rows: Ints) -> Batch:
    places: dict[int, int] = {}
    entity_of = [places.setdefault(entity, len(places)) for entity in batch.entity_of[rows].tolist()]
    return replace(
        batch,
        times=batch.times[rows],
        values=batch.values[rows],
        entities=[batch.entities[entity] for entity in places],
        entity_of=np.array(entity_of, np.int32),
        carried={name: [cells[row] for row in rows.tolist()] for name, cells in batch.carried.items()},
    )
