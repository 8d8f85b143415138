"""The stored form of plain data: MessagePack, with arrays as an extension type."""

import os
import struct
from functools import cache, partial
from typing import Any, TypeVar, get_origin

import cramjam
import msgspec
import numpy as np

T = TypeVar("T")
_ARRAY = 1
_BLOCK = 2**18
_EXT, _BIN = struct.Struct(">BIB"), struct.Struct(">BI")
_GAP = os.urandom(16)
"""Stands for a large array until that is spliced in. It never leaves the process, so no user's data can hold it."""


@cache
def _spelt(dtype: np.dtype[Any]) -> str:
    return dtype.str


def _pack_array(large: list[np.ndarray], array: np.ndarray) -> object:
    """A large one is only noted, and leaves a gap."""
    if array.nbytes > _BLOCK:
        large.append(array)
        return msgspec.Raw(_GAP)
    content = array.tobytes() if array.size < 4096 else array.ravel().data  # A view costs more than a small copy.
    return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode((_spelt(array.dtype), array.shape, content)))


def _in_blocks(array: np.ndarray) -> list[bytes]:
    """As `_pack_array` would have it encoded."""
    content = array.ravel().view(np.uint8)
    head = msgspec.msgpack.encode((_spelt(array.dtype), array.shape, None))[:-1] + _BIN.pack(0xC6, len(content))
    blocks = (content[start : start + _BLOCK].tobytes() for start in range(0, len(content), _BLOCK))
    return [_EXT.pack(0xC9, len(head) + len(content), _ARRAY), head, *blocks]


def _unpack_array(_code: int, data: memoryview) -> np.ndarray:
    dtype, shape, content = msgspec.msgpack.decode(data, type=tuple[str, tuple[int, ...], memoryview])
    return np.frombuffer(content, dtype).reshape(shape).copy()


def _accept_array(kind: Any, value: Any) -> Any:
    if not isinstance(value, get_origin(kind) or kind):
        raise TypeError(f"expected {kind}, found {type(value)}")
    return value


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=_unpack_array, dec_hook=_accept_array)


def pack(value: object) -> bytes:
    """The encoder holds the interpreter lock and `join` does not, so large arrays are spliced in afterwards."""
    large: list[np.ndarray] = []
    packed = msgspec.msgpack.encode(value, enc_hook=partial(_pack_array, large))
    if not large:
        return packed
    first, *rests = packed.split(_GAP)
    return b"".join(
        [first, *(it for array, rest in zip(large, rests, strict=True) for it in (*_in_blocks(array), rest))]
    )


def unpack(data: bytes | memoryview, kind: type[T]) -> T:
    value: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    return value


def pack_blob(value: object) -> bytes:
    """Compressed, since most real metrics repeat themselves."""
    value = pack(value)  # Each copy of a large window goes as soon as the next is made.
    value = cramjam.snappy.compress_raw(value)
    return bytes(value)


def unpack_blob(blob: bytes, kind: type[T]) -> T:
    return unpack(memoryview(cramjam.snappy.decompress_raw(blob)), kind)


def pack_reply(reply: bytes) -> bytes:
    """Zstandard makes a batch's reply smaller than zlib does, in a third of the time."""
    return bytes(cramjam.zstd.compress(reply, 1))


def unpack_reply(packed: bytes) -> bytes:
    return bytes(cramjam.zstd.decompress(packed))
