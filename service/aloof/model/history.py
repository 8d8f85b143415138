"""Points as they were sent, with their verdicts, in the compact form in which they are kept."""

import struct
from functools import lru_cache

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aloof.model.arrays import Flags, Floats, Ints
from aloof.model.batch import Batch, Cell
from aloof.model.categories import Texts, spelt, texts_in
from aloof.model.verdicts import UNTIMED, Verdicts

_VERDICT = struct.Struct("<qddq")
_ALL = slice(None)


@lru_cache(maxsize=64)
def _layout(features: int, counters: int) -> np.dtype[np.void]:
    by_feature = [(name, "<f8", (features,)) for name in ("values", "expected", "low", "high")]
    verdict = [("time", "<i8"), ("score", "<f8"), ("severity", "<f8"), ("flags", "<i8")]
    return np.dtype([*verdict, *by_feature, ("rates", "<f8", (counters,))])


def point_bytes(points: "Run | Verdicts") -> int:
    return 32 + 32 * len(points.features) + 8 * len(points.counters)


def laid_out(
    times: Ints, arrived: int, score: Floats, severity: Floats, flags: Flags, by_feature: list[Floats]
) -> Floats:
    """Points as a run packs them, one a row. Whole numbers travel as their bits, so that one call does it."""
    all_flags = flags + (times == arrived) * UNTIMED
    return np.column_stack((times.view(np.float64), score, severity, all_flags.view(np.float64), *by_feature))


class Run(Struct):
    """Consecutive points of one entity that were scored on the same features."""

    features: tuple[str, ...]
    first_seq: int
    packed: bytearray
    others: dict[str, dict[int, Cell]]
    """What else the points carried, by field and then by seq."""
    counters: tuple[str, ...]
    blamed: bytearray
    """For each outlier, held back or not, its seq and its row of `Verdicts.blame`."""
    texts: Texts = {}

    @classmethod
    def starting(cls, verdicts: Verdicts, skip: int) -> "Run":
        return cls(verdicts.features, int(verdicts.seqs[skip]), bytearray(), {}, verdicts.counters, bytearray())

    @property
    def layout(self) -> np.dtype[np.void]:
        return _layout(len(self.features), len(self.counters))

    def __len__(self) -> int:
        return len(self.packed) // point_bytes(self)

    def time_span(self) -> tuple[int, int]:
        times = np.frombuffer(self.packed, self.layout)["time"]
        return int(times.min()), int(times.max())

    def table(self) -> np.ndarray:
        return np.frombuffer(bytes(self.packed), self.layout)

    def blame(self) -> tuple[Ints, Floats]:
        table = np.frombuffer(bytes(self.blamed), "<f8").reshape(-1, 1 + len(self.features))
        return table[:, 0].astype(np.int64), table[:, 1:]

    def judged(self, table: np.ndarray) -> Floats:
        """The values of these rows, with rates in place of the counters."""
        values: Floats = table["values"].copy()
        values[:, [self.features.index(name) for name in self.counters]] = table["rates"]
        return values

    def extend(self, batch: Batch, verdicts: Verdicts, places: slice = _ALL) -> None:
        """Add the points at these places among the verdicts."""
        findings, rows, seqs = verdicts.findings, verdicts.rows, verdicts.seqs
        by_feature = [verdicts.values, findings.expected, findings.low, findings.high]
        if len(rows) > 1:
            rows, seqs, by_feature = rows[places], seqs[places], [block[places] for block in by_feature]
        values = by_feature[0]
        if self.counters:
            rates = verdicts.judged[places]
            if self.counters != self.features:
                rates = np.take(rates, list(map(self.features.index, self.counters)), axis=1)
            by_feature.append(rates)
        if len(verdicts.rows) == 1:  # As in a scrape. Laying out a table takes several times as long.
            time = batch.times.item(rows.item())
            flags = findings.flags.item() + (UNTIMED if time == batch.arrived else 0)
            self.packed += _VERDICT.pack(time, findings.score.item(), findings.severity.item(), flags)
            self.packed += b"".join(by_feature)  # type: ignore[arg-type]
        else:
            judged = findings.score[places], findings.severity[places], findings.flags[places]
            self.packed += laid_out(batch.times[rows], batch.arrived, *judged, by_feature).ravel().data
        if len(verdicts.blame) and len(blame := verdicts.blame[places]):
            self.blamed += np.column_stack((seqs, blame))[~np.isnan(blame).all(axis=1)].astype("<f8").tobytes()
        if verdicts.texts:
            self.texts.update(texts_in(values, verdicts.texts))
        if batch.carried or verdicts.unused:
            own_rows, own_seqs = rows.tolist(), seqs.tolist()
            for name, cells in batch.carried.items():
                pairs = zip(own_seqs, map(cells.__getitem__, own_rows), strict=True)
                self.others.setdefault(name, {}).update({seq: cell for seq, cell in pairs if cell is not None})
            for row, seq in zip(own_rows, own_seqs, strict=True) if verdicts.unused else ():
                for name, value in verdicts.unused.get(row, {}).items():
                    self.others.setdefault(name, {})[seq] = spelt(value, verdicts.texts)

    def others_of(self, seq: int) -> dict[str, Cell]:
        return {name: cells[seq] for name, cells in self.others.items() if seq in cells}

    def copy(self) -> "Run":
        others = {name: dict(cells) for name, cells in self.others.items()}
        return replace(
            self, packed=self.packed.copy(), others=others, blamed=self.blamed.copy(), texts=dict(self.texts)
        )
