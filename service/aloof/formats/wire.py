"""Reads a field of many protobuf messages at once, where the library would make an object of each."""

from typing import Any

import numpy as np
from google.protobuf.wrappers_pb2 import StringValue
from msgspec import Struct
from numpy.typing import NDArray

from aloof.formats.kernels.wire import COUNT, HEAD, SIZED, STOP, VALUE, find_field, list_items, unpack_varints
from aloof.model.arrays import Bools, Ints

Number = int | Ints
"""Of a field: the same for all the messages, or one for each."""


class Messages(Struct, frozen=True):
    """Places in a body. One that is missing is empty, and so has the default for every field."""

    body: bytes
    starts: Ints
    stops: Ints

    @classmethod
    def of(cls, message: Any) -> "Messages":
        """The library has checked it, and writes it in one way only: no field twice, nor two of a `oneof`."""
        message.DiscardUnknownFields()
        body = message.SerializeToString()
        return cls(body, np.array([0]), np.array([len(body)]))

    def find(self, number: Number, kind: int = SIZED) -> Ints:
        """See `find_field`."""
        found = np.zeros((4, len(self.starts)), np.int64)
        find_field(self._octets, self.starts, self.stops, np.full(len(self.starts), number << 3 | kind), found)
        return found

    def count(self, number: Number) -> Ints:
        counts: Ints = self.find(number)[COUNT]
        return counts

    def values(self, number: Number, kind: int) -> Ints:
        """The bits of a field that holds one number."""
        values: Ints = self.find(number, kind)[VALUE]
        return values

    def one(self, number: Number) -> "Messages":
        return Messages(self.body, *self.find(number)[VALUE : STOP + 1])

    def only(self, number: Number) -> "Messages":
        """The same messages without their other fields."""
        found = self.find(number)
        return Messages(self.body, found[HEAD], found[STOP])

    def items(self, number: Number) -> tuple["Messages", Ints]:
        """Those of a list in all the messages, and which message each is from."""
        owners = np.arange(len(self.starts)).repeat((found := self.find(number))[COUNT])
        items = Messages(self.body, *np.empty((2, len(owners)), np.int64))
        list_items(self._octets, found, items.starts, items.stops)
        return items, owners

    def take(self, chosen: Bools | Ints) -> "Messages":
        return Messages(self.body, self.starts[chosen], self.stops[chosen])

    def contents(self) -> list[bytes]:
        body = self.body
        return [body[start:stop] for start, stop in zip(self.starts.tolist(), self.stops.tolist(), strict=True)]

    def content(self, at: int) -> bytes:
        return self.body[self.starts[at] : self.stops[at]]

    def varints(self) -> tuple[NDArray[np.uint32], Ints]:
        """Of packed lists: all their numbers, and where each list ends among those."""
        numbers, ends = np.empty((self.stops - self.starts).sum(), np.uint32), np.empty_like(self.starts)
        unpack_varints(self._octets, self.starts, self.stops, numbers, ends)
        return numbers, ends

    @property
    def _octets(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.body, np.uint8)


def load_wire_kernels() -> None:
    Messages.of(StringValue(value="a")).items(1)[0].varints()
