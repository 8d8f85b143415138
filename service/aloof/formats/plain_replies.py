"""A shortcut for the reply to one entity's batch: most results differ only in three numbers, and need no object."""

from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
import orjson

from aloof.formats.kernels.forms import fill_forms
from aloof.formats.kernels.octets import Octets
from aloof.formats.replies import BLOCK_ROWS, is_whole, results_at
from aloof.model.arrays import Ints
from aloof.model.batch import Batch
from aloof.model.replies import Result
from aloof.model.verdicts import SCORED, Verdicts

LEAST_POINTS = 200
_SPELT_ALIKE = 1e15
"""Above about this, the two encoders write an exponent differently."""
_GAP: Any = msgspec.Raw(b"\0")


def plain_reply(batch: Batch, part: Verdicts) -> tuple[bytes, dict[int, Result]] | None:
    """The JSON of `Results`, and those results that may bring events. None leaves the batch to `results_of`."""
    if len(batch) < LEAST_POINTS or batch.explain or "id" in batch.carried or part.unused or not is_whole(batch, part):
        return None
    findings, labels = part.findings, dict(part.labels) or None
    is_plain = (findings.flags == SCORED) & (np.maximum(abs(findings.score), abs(findings.severity)) < _SPELT_ALIKE)
    is_plain[np.flatnonzero(np.isnan(part.values)) // max(len(part.features), 1)] = False
    is_plain[[change.row for change in part.incidents]] = False
    if 4 * len(unusual := np.flatnonzero(~is_plain)) > len(batch):
        return None
    results = results_at(part, unusual) if len(unusual) else {}
    form = msgspec.json.encode(Result(_GAP, "scored", _GAP, _GAP, False, False, labels=labels)) + b","
    pieces = [b'{"results":[']
    for start in range(0, len(batch), BLOCK_ROWS):
        rows, done = slice(start, start + BLOCK_ROWS), 0
        text, ends = _filled(form, [part.seqs[rows], findings.score[rows], findings.severity[rows]])
        for row in unusual[slice(*unusual.searchsorted((rows.start, rows.stop)))].tolist():
            results[row].labels, at = labels, row - start
            pieces += text[done : ends[at - 1] if at else 0].tobytes(), msgspec.json.encode(results[row])
            done = ends[at] - 1  # Its comma stays.
        pieces.append(text[done : ends[-1] - (rows.stop >= len(batch))].tobytes())
    return b"".join([*pieces, b"]}"]), results


def load_writer() -> None:
    """Have its kernel compiled, or loaded from the cache, before a user has to wait for it."""
    _filled(b"\0", [np.zeros(1)])


def _filled(form: bytes, columns: list[np.ndarray]) -> tuple[Octets, Ints]:
    """The form for each row, with the columns' numbers in its gaps, and where each row ends."""
    lists = [orjson.dumps(np.ascontiguousarray(it), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] for it in columns]
    cells, starts = b",".join([*lists, b""]), np.array([0, *accumulate(len(it) + 1 for it in lists)])
    rows, pattern = len(columns[0]), np.frombuffer(form, np.uint8)
    text, ends = np.empty(rows * len(form) + len(cells), np.uint8), np.empty(rows, np.int64)
    fill_forms(pattern, (pattern == 0).nonzero()[0], np.frombuffer(cells, np.uint8), starts, text, ends)
    return text, ends
