"""Expands a request's body, and never past the limit."""

import zlib

import cramjam

from aloof.model import limits
from aloof.model.errors import TooLarge, Unreadable, UnsupportedFormat

_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
_QUICK_BYTES = 2**16
_PIECE = 4096  # At the end of each gzip member, zlib copies the rest of what it was given.


def expand(body: bytes, encoding: str, known: tuple[str, ...]) -> bytes:
    """`known` are the encodings that the protocol has."""
    if encoding not in known:
        raise UnsupportedFormat(f"The Content-Encoding {encoding[:40]!r} is not read here.", f"Use {known[0]}.")
    try:
        if encoding == "snappy":
            _check_size(cramjam.snappy.decompress_raw_len(body))
            return bytes(cramjam.snappy.decompress_raw(body))
        if encoding in _WINDOW_BITS:
            return _inflated(body, encoding)
    except (cramjam.DecompressionError, EOFError, zlib.error) as failure:
        raise Unreadable(f"The body is not valid {encoding}: {failure}.", "Check the sender's compression.") from None
    return body


def is_quick_to_expand(body: bytes, encoding: str) -> bool:
    """Snappy grows 22 times at most, and the others a thousand times."""
    return encoding not in _WINDOW_BITS and len(body) <= _QUICK_BYTES


def _inflated(body: bytes, encoding: str) -> bytes:
    """Gzip's own note of the size cannot be trusted, so the bytes are counted as they come."""
    expanded, at = bytearray(), 0
    while at < len(body):
        if at and encoding != "gzip":
            raise EOFError("it does not end where the compressed data does")
        member = zlib.decompressobj(_WINDOW_BITS[encoding])
        while not member.eof:
            if not (piece := body[at : at + _PIECE]):
                raise EOFError("it is cut short")
            expanded += member.decompress(piece)
            _check_size(len(expanded))
            at += len(piece) - len(member.unused_data)
    return bytes(expanded)


def _check_size(size: int) -> None:
    if size > limits.EXPANDED_BYTES:
        raise TooLarge(f"A body can expand to at most {limits.EXPANDED_BYTES >> 20} MiB.", "Send smaller batches.")
