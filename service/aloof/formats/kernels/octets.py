"""Looking at a body's bytes. A span is where a cell starts and stops."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from aloof.engine.jit import inlined, kernel

Octets = NDArray[np.uint8]
Spans = NDArray[np.int32]

GIVEN_UP = -1
TAB, LF, CR, SPACE, QUOTE, COMMA = b'\t\n\r ",'
_NULL = np.frombuffer(b"null", np.uint8)


@inlined
def byte_at(data: Octets, at: int) -> int:
    """-1 outside the data."""
    return np.int64(data[np.uint64(at)]) if np.uint64(at) < np.uint64(len(data)) else -1  # type: ignore[return-value]


@intrinsic  # type: ignore[untyped-decorator]
def eight_bytes(_context: Any, data: Any, at: Any) -> Any:
    """As one word, with the first byte lowest. The caller sees that there are eight."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.gep(context.make_array(data)(context, builder, arguments[0]).data, [arguments[1]])
        word = context.get_value_type(types.uint64)
        return builder.load(builder.bitcast(first, word.as_pointer()), align=1, typ=word)

    return types.uint64(data, types.int64), build


@kernel
def occurrences(data: Octets, start: int, stop: int, byte: int) -> int:
    count, wanted = 0, np.uint8(byte)
    for at in range(np.uint64(start), np.uint64(stop)):
        count += data[at] == wanted
    return count


@inlined
def after_line_end(data: Octets, at: int) -> int:
    """The same place if no line ends there."""
    if byte_at(data, at) == CR and byte_at(data, at + 1) == LF:
        return at + 2
    return at + 1 if byte_at(data, at) == LF else at


@kernel
def gather(data: Octets, spans: Spans, mark: int, is_json: bool, joined: Octets) -> int:
    """Copy out each cell with a mark after it, and return their length. In JSON an empty span is a null."""
    length = 0
    for row in range(len(spans)):
        start, stop = spans[row, 0], spans[row, 1]
        for at in range(start, stop):
            joined[length] = data[at]
            length += 1
        for at in range(len(_NULL) if is_json and start == stop else 0):
            joined[length] = _NULL[at]
            length += 1
        joined[length] = mark
        length += 1
    return length
