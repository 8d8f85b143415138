"""Points as they were sent, with their verdicts, in the compact form in which they are kept."""

import numpy as np
from msgspec import Struct

from aloof.model.batch import Batch, Cell
from aloof.model.verdicts import Verdicts


class Run(Struct):
    """Consecutive points of one entity that were scored on the same features."""

    features: tuple[str, ...]
    first_seq: int
    packed: bytearray
    others: dict[str, dict[int, Cell]]
    """What else the points carried, by field and then by seq."""

    @property
    def layout(self) -> np.dtype[np.void]:
        by_feature = [(name, "<f8", (len(self.features),)) for name in ("values", "expected", "low", "high")]
        return np.dtype([("time", "<i8"), ("score", "<f8"), ("severity", "<f8"), ("flags", "<i8"), *by_feature])

    def __len__(self) -> int:
        return len(self.packed) // (32 + 32 * len(self.features))

    def table(self) -> np.ndarray:
        return np.frombuffer(bytes(self.packed), self.layout)

    def extend(self, batch: Batch, verdicts: Verdicts, skip: int) -> None:
        """Add the points of these verdicts, but for the first `skip`."""
        findings, rows, seqs = verdicts.findings, verdicts.rows[skip:], verdicts.seqs[skip:]
        # Whole numbers travel as their bits, so that one call lays out the rows.
        times, flags = batch.times[verdicts.rows].view(np.float64), findings.flags.astype(np.int64).view(np.float64)
        verdict = (column[:, None] for column in (times, findings.score, findings.severity, flags))
        table = np.concatenate((*verdict, verdicts.values, findings.expected, findings.low, findings.high), axis=1)
        self.packed += table[skip:].astype("<f8", copy=False).tobytes()
        if batch.carried or verdicts.unused:
            seq_of = dict(zip(rows.tolist(), seqs.tolist(), strict=True))
            for name, cells in batch.carried.items():
                kept = {seq: cells[row] for row, seq in seq_of.items() if cells[row] is not None}
                self.others.setdefault(name, {}).update(kept)
            for row in sorted(verdicts.unused.keys() & seq_of.keys()):
                for name, value in verdicts.unused[row].items():
                    self.others.setdefault(name, {})[seq_of[row]] = value

    def others_of(self, seq: int) -> dict[str, Cell]:
        return {name: cells[seq] for name, cells in self.others.items() if seq in cells}

    def copy(self) -> "Run":
        others = {name: dict(cells) for name, cells in self.others.items()}
        return Run(self.features, self.first_seq, self.packed.copy(), others)
