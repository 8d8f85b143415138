"""An entity's history: chunks in the store, and the points since its last checkpoint."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from aloof.model.batch import Batch, Labels
from aloof.model.categories import texts_in
from aloof.model.history import Run, point_bytes
from aloof.model.verdicts import Crowd, Verdicts
from aloof.streams.entries import Chunk

_RUN_BYTES = 2**20
"""A run ends at about this size, since copying it holds the interpreter lock."""
_NOTHING = bytearray()

Form = tuple[tuple[str, ...], tuple[str, ...]]


@lru_cache(maxsize=64)
def _form(features: tuple[str, ...], counters: tuple[str, ...]) -> Form:
    """Mostly the same object, which is quicker to compare."""
    return features, counters


def _most_points(form: Verdicts | Run) -> int:
    return 1 + _RUN_BYTES // point_bytes(form)


class Journal:
    __slots__ = ("_open", "_sealed_last", "chunks", "ended", "form", "heard", "packed")

    def __init__(self, chunks: list[Chunk], last: Run | None = None, heard: int = 0, ended: bool = False) -> None:
        self.chunks, self._sealed_last = chunks, last
        self.heard = heard
        """When the latest point arrived."""
        self.ended = ended
        """Whether the sender has since said that there will be no more."""
        self._open: list[Run] = []
        self.form: Form | None = None
        self.packed = _NOTHING
        """The last open run's, with its form, if `append` came last. In a fleet, reaching the run is slow."""

    def hear(self, arrived: int) -> None:
        self.heard, self.ended = arrived, False

    def latest(self) -> Run | None:
        """The newest point that is kept, as a run of its own."""
        if not self._open:
            return self._sealed_last
        length = len(run := self._open[-1])
        seq, width = run.first_seq + length - 1, len(run.packed) // length
        others = {name: {seq: cell} for name, cell in run.others_of(seq).items()}
        last = Run(run.features, seq, run.packed[-width:], others, run.counters, bytearray())
        last.texts = texts_in(last.table()["values"], run.texts) if run.texts else {}
        return last

    def record(self, batch: Batch, verdicts: Verdicts, size: int) -> None:
        self.hear(batch.arrived)
        self.form, self.packed = None, _NOTHING
        start = max(0, len(verdicts.rows) - size)
        room = 0 if start else self._room(verdicts)
        while start < len(verdicts.rows):
            if not room:
                self._open.append(Run.starting(verdicts, start))
            stop = start + (room or _most_points(verdicts))
            self._open[-1].extend(batch, verdicts, slice(start, stop))
            start, room = stop, 0
        self.trim(verdicts.seqs.item(-1) + 1 - size)

    def _room(self, form: Verdicts | Run) -> int:
        """In the open run. Blobs are named in order, so runs end alike however a replica has grouped their points."""
        if self._open and (run := self._open[-1]).features == form.features and run.counters == form.counters:
            return _most_points(form) - len(run.packed) // point_bytes(form)
        return 0

    def trim(self, first_kept: int) -> None:
        """Let go of open runs that have passed out of retention before a checkpoint came for them."""
        while len(self._open) > 1 and self._open[1].first_seq <= first_kept:
            del self._open[0]

    def append(self, form: Run, seq: int, packed: bytes) -> None:
        """Points that are laid out as in `form` already, and carry nothing else."""
        width, start, room = point_bytes(form), 0, self._room(form)
        while start * width < len(packed):
            if not room:
                self._open.append(Run(form.features, seq + start, bytearray(), {}, form.counters, bytearray()))
            stop = start + (room or _most_points(form))
            self._open[-1].packed += packed[start * width : stop * width]
            start, room = stop, 0
        self.form, self.packed = _form(form.features, form.counters), self._open[-1].packed

    def seal(self, first_kept: int, put: Callable[[Run], str]) -> list[str]:
        """Move the open runs into blobs, and return the blobs that have passed out of retention."""
        self._sealed_last, self.form, self.packed = self.latest(), None, _NOTHING
        for run in self._open:
            if (next_seq := run.first_seq + len(run)) > first_kept:
                self.chunks.append(Chunk(put(run), run.first_seq, next_seq, *run.time_span()))
        expired = [chunk.blob for chunk in self.chunks if chunk.next_seq <= first_kept]
        self.chunks, self._open = self.chunks[len(expired) :], []
        return expired

    def count(self, seen: int, size: int) -> int:
        """How many of an entity's points can be read. A history that was once shorter has gaps."""
        spans = [(chunk.first_seq, chunk.next_seq) for chunk in self.chunks]
        spans += [(run.first_seq, run.first_seq + len(run)) for run in self._open]
        return sum(max(0, stop - max(start, seen - size)) for start, stop in spans)

    def copy(self) -> list[Chunk | Run]:
        """Oldest first, and safe to read while the stream goes on."""
        return [*self.chunks, *(run.copy() for run in self._open)]


def record_crowd(journals: Mapping[Labels, Journal], batch: Batch, crowd: Crowd, size: int) -> None:
    """Their points are laid out in one go, and then dealt out."""
    whole = Run.starting(crowd.verdicts, 0)
    whole.extend(batch, crowd.verdicts)
    packed, width, arrived = bytes(whole.packed), len(whole.packed) // len(whole), batch.arrived
    form, start = _form(whole.features, whole.counters), 0
    for journal, stop in zip(
        list(map(journals.__getitem__, crowd.entities)), (crowd.ends * width).tolist(), strict=True
    ):
        journal.heard, journal.ended = arrived, False
        if journal.form is form and len(journal.packed) + stop - start <= _RUN_BYTES:
            journal.packed += packed[start:stop]
        elif size:
            journal.append(whole, crowd.verdicts.seqs.item(start // width), packed[start:stop])
        start = stop
