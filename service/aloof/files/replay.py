"""Feeds a recording to the engine, as the service would."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import cast

import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.files.recording import Progress, Recording, unwatched
from aloof.formats.times import spells_time
from aloof.model.arrays import Bools, Floats
from aloof.model.batch import Batch
from aloof.model.errors import AloofError
from aloof.model.verdicts import Verdicts
from aloof.streams.admission import admit
from aloof.streams.state import StreamState


class Replay:
    """Keeps each row's score, severity and flags."""

    def __init__(self, recording: Recording, config: Config) -> None:
        self.recording, self.pipeline = recording, Pipeline(config)
        self.score, self.severity = np.full((2, len(recording)), np.nan)
        self.flags = np.zeros(len(recording), np.uint8)

    def steps(
        self, progress: Progress = unwatched, learn_first: int | None = None
    ) -> Iterator[tuple[int, Batch, list[Verdicts]]]:
        """Each batch, with its first row and its verdicts. After `learn_first` rows nothing more is learnt."""
        for start, batch in _cut(self.recording, learn_first):
            if start == learn_first:
                self.pipeline.configure(self.pipeline.config.patched({"learn": "none"}))
            self._admit(start, batch)
            parts = self.pipeline.ingest(batch)
            for part in parts:
                rows, findings = start + part.rows, part.findings
                self.score[rows], self.severity[rows] = findings.score, findings.severity
                self.flags[rows] = findings.flags
            progress((start + len(batch)) / len(self.recording))
            yield start, batch, parts

    def run(self, progress: Progress = unwatched, learn_first: int | None = None) -> "Replay":
        for _ in self.steps(progress, learn_first):
            pass
        return self

    def flagged(self, flag: int) -> Bools:
        return self.flags & flag > 0

    def _admit(self, start: int, batch: Batch) -> None:
        stream = SimpleNamespace(pipeline=self.pipeline, reachable_entities=len(self.pipeline.entities))
        try:
            admit(batch, cast(StreamState, stream))
        except AloofError as error:
            row = start + (error.row or 0)
            if spells_time(self.recording.point(row).labels.get(error.field or "", "")):
                error.remedy = "If it is the time, name it in features.time."
            raise self.recording.locate(error, row) from None


def rank_rows(recording: Recording, config: Config, progress: Progress = unwatched) -> Floats:
    """Each row's score against the other members of its window at the end. NaN for a row that is no member."""
    replay = Replay(recording, config).run(lambda share: progress(share / 2))
    scores, done = np.full(len(recording), np.nan), 0
    for labels, rows in recording.entities().items():
        if (entity := replay.pipeline.entities[labels]).members:
            ranking = entity.rank()
            scores[rows[ranking.seqs]] = ranking.scores
        done += len(rows)
        progress((1 + done / len(recording)) / 2)
    return scores


def holding_all(recording: Recording, config: Config) -> Config:
    """The config with a window that no row leaves."""
    return config.patched({"window": {"size": max(config.window.size, *map(len, recording.entities().values()))}})


def _cut(recording: Recording, row: int | None) -> Iterator[tuple[int, Batch]]:
    for start, batch in recording.parts():
        if row is not None and start < row < start + len(batch):
            yield start, _sliced(batch, slice(row - start))
            yield row, _sliced(batch, slice(row - start, None))
        else:
            yield start, batch


def _sliced(batch: Batch, rows: slice) -> Batch:
    places: dict[int, int] = {}
    entity_of = [places.setdefault(entity, len(places)) for entity in batch.entity_of[rows].tolist()]
    return replace(
        batch,
        times=batch.times[rows],
        values=batch.values[rows],
        entities=[batch.entities[entity] for entity in places],
        entity_of=np.array(entity_of, np.int32),
        carried={name: cells[rows] for name, cells in batch.carried.items()},
    )
