"""Cells that stay in the body's bytes, with their numbers in an array, until something asks for them as objects."""

import codecs
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from jiter import from_json

from aloof.engine.jit import COMPILING
from aloof.formats.kernels.octets import Octets, Spans, gather, occurrences
from aloof.formats.table import BLOCK_ROWS, check_size
from aloof.model.arrays import Bools, Floats
from aloof.model.errors import TooLarge

_BLOCK_BYTES = 2**18


def can_scan(rows: int, fields: int) -> bool:
    """These are upper bounds, so only the general reader can say that there are too many."""
    try:
        check_size(rows, fields)
    except TooLarge:
        return False
    return COMPILING


class Body:
    """UTF-8 text that is not decoded as a whole, which would hold the interpreter lock for long."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.data: Octets = np.frombuffer(content, np.uint8)

    def __len__(self) -> int:
        return len(self.content)

    def count(self, mark: str) -> int:
        return occurrences(self.data, 0, len(self), ord(mark))

    def pieces(self) -> Iterator[str]:
        blocks = (self.content[at : at + _BLOCK_BYTES] for at in range(0, len(self), _BLOCK_BYTES))
        return codecs.iterdecode(blocks, "utf-8")


class Scanned(Sequence[Any]):
    """A column. Its cells are those that the general reader would have given."""

    __slots__ = ("_data", "_numbers", "_spans", "is_json")

    def __init__(self, data: Octets, numbers: Floats, spans: Spans, is_json: bool) -> None:
        self._data, self._numbers, self._spans, self.is_json = data, numbers, spans, is_json

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, slice):
            return self._only(rows)
        row = range(len(self))[rows]
        return self[row : row + 1]._objects()[0]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self[at : at + BLOCK_ROWS]._objects() for at in range(0, len(self), BLOCK_ROWS))

    def numbers(self, gaps: Collection[object]) -> Floats | None:
        """With NaN for cells that are empty, null or, in CSV, among `gaps`. None if some cell is anything else."""
        if not np.count_nonzero(is_unread := np.isinf(self._numbers)):
            return self._numbers
        first = int(is_unread.argmax())
        if self.is_json or self[first] not in gaps or not all(cell in gaps for cell in self._only(is_unread)):
            return None
        return np.where(is_unread, np.nan, self._numbers)

    def joined(self, mark: str) -> bytes:
        """The cells as they were written, with this after each."""
        lengths = self._spans[:, 1] - self._spans[:, 0]
        joined = np.empty(lengths.sum() + len("null,") * len(self), np.uint8)
        return joined[: gather(self._data, self._spans, ord(mark), self.is_json, joined)].tobytes()

    def _only(self, rows: slice | Bools) -> "Scanned":
        return Scanned(self._data, self._numbers[rows], np.ascontiguousarray(self._spans[rows]), self.is_json)

    def _objects(self) -> Any:
        if self.is_json:
            return from_json(b"[%b]" % self.joined(",")[:-1])
        return self.joined("\n")[:-1].decode().split("\n")


class Grid:
    """What a kernel fills."""

    def __init__(self, width: int, room: int) -> None:
        self.numbers = np.empty((width, room))
        self.spans = np.empty((width, room, 2), np.int32)
        self.lines = np.empty(room, np.int64)

    def columns(self, body: Body, rows: int, is_json: bool) -> list[Scanned]:
        pairs = zip(self.numbers[:, :rows], self.spans[:, :rows], strict=True)
        return [Scanned(body.data, numbers, spans, is_json) for numbers, spans in pairs]
