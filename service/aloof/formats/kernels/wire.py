"""Protobuf's wire format, as its library writes it: no groups, and the items of a list one after another."""

import numpy as np
from numpy.typing import NDArray

from aloof.engine.jit import inlined, kernel
from aloof.formats.kernels.octets import Octets, byte_at
from aloof.model.arrays import Ints

VARINT, FIXED64, SIZED = range(3)
COUNT, HEAD, VALUE, STOP = range(4)
"""The rows of what `find_field` says of each message: how often it has the field, where the first begins, the value
of the last, and where that ends. The value of a sized field is where its content begins."""


@inlined
def _varint(data: Octets, at: int) -> tuple[int, int]:
    """Also returns where the next thing starts."""
    number, shift = 0, 0
    while byte_at(data, at) > 127:
        number, shift, at = number | (byte_at(data, at) & 127) << shift, shift + 7, at + 1
    return number | byte_at(data, at) << shift, at + 1


@inlined
def _field(data: Octets, at: int) -> tuple[int, int, int]:
    """Its tag, its value and its end."""
    tag, at = _varint(data, at)
    if tag & 7 == VARINT or tag & 7 == SIZED:
        number, at = _varint(data, at)
        return (tag, at, at + number) if tag & 7 == SIZED else (tag, number, at)
    number, size = 0, 8 if tag & 7 == FIXED64 else 4
    for place in range(size):
        number |= byte_at(data, at + place) << 8 * place
    return tag, number, at + size


@kernel
def find_field(data: Octets, starts: Ints, stops: Ints, tags: Ints, found: Ints) -> None:
    """`found` has to be zeros."""
    for message in range(len(starts)):
        at = starts[message]
        while at < stops[message]:
            tag, value, stop = _field(data, at)
            if tag == tags[message]:
                if not found[COUNT, message]:
                    found[HEAD, message] = at
                found[COUNT, message] += 1
                found[VALUE, message], found[STOP, message] = value, stop
            at = stop


@kernel
def list_items(data: Octets, found: Ints, starts: Ints, stops: Ints) -> None:
    """The content of each occurrence of a sized field that has been found."""
    item = 0
    for message in range(found.shape[1]):
        at = found[HEAD, message]
        for _ in range(found[COUNT, message]):
            _, starts[item], at = _field(data, at)
            stops[item] = at
            item += 1


@kernel
def unpack_varints(data: Octets, starts: Ints, stops: Ints, numbers: NDArray[np.uint32], ends: Ints) -> None:
    """`ends` gets where each packed list ends among the numbers."""
    count = 0
    for packed in range(len(starts)):
        at = starts[packed]
        while at < stops[packed]:
            numbers[count], at = _varint(data, at)
            count += 1
        ends[packed] = count
