"""Expands a request's body, and never past the limit."""

import gzip
import io
import zlib

import cramjam

from aloof.model import limits
from aloof.model.errors import TooLarge, Unreadable, UnsupportedFormat


def expand(body: bytes, encoding: str, known: tuple[str, ...]) -> bytes:
    """`known` are the encodings that the protocol has."""
    if encoding not in known:
        raise UnsupportedFormat(f"The Content-Encoding {encoding[:40]!r} is not read here.", f"Use {known[0]}.")
    try:
        if encoding == "snappy":
            _check_size(cramjam.snappy.decompress_raw_len(body))
            return bytes(cramjam.snappy.decompress_raw(body))
        if encoding == "gzip":
            _check_size(_gzip_size(body))
            return gzip.decompress(body)
    except (cramjam.DecompressionError, OSError, EOFError, zlib.error) as failure:
        raise Unreadable(f"The body is not valid {encoding}: {failure}.", "Check the sender's compression.") from None
    return body


def _gzip_size(body: bytes) -> int:
    """Gzip's own note of the size cannot be trusted. Seeking counts the bytes and keeps none."""
    with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
        return file.seek(limits.EXPANDED_BYTES + 1)


def _check_size(size: int) -> None:
    if size > limits.EXPANDED_BYTES:
        raise TooLarge(f"A body can expand to at most {limits.EXPANDED_BYTES >> 20} MiB.", "Send smaller batches.")
