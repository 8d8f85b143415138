"""The stored form of plain data: MessagePack, with arrays as an extension type."""

from functools import cache
from typing import Any, TypeVar, get_origin

import cramjam
import msgspec
import numpy as np

T = TypeVar("T")
_ARRAY = 1


def _pack_array(array: np.ndarray) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode((array.dtype.str, array.shape, array.ravel().data)))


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
    return msgspec.msgpack.encode(value, enc_hook=_pack_array)


def unpack(data: bytes | memoryview, kind: type[T]) -> T:
    value: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    return value


def pack_blob(value: object) -> bytes:
    """Compressed, since most real metrics repeat themselves."""
    return bytes(cramjam.snappy.compress_raw(pack(value)))


def unpack_blob(blob: bytes, kind: type[T]) -> T:
    return unpack(memoryview(cramjam.snappy.decompress_raw(blob)), kind)


def pack_reply(reply: bytes) -> bytes:
    """Zstandard makes a batch's reply smaller than zlib does, in a third of the time."""
    return bytes(cramjam.zstd.compress(reply, 1))


def unpack_reply(packed: bytes) -> bytes:
    return bytes(cramjam.zstd.decompress(packed))
