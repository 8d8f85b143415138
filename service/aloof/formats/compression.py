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
            return _gunzipped(body)
        if encoding == "deflate":
            return _inflated(body)
    except (cramjam.DecompressionError, OSError, EOFError, zlib.error) as failure:
        raise Unreadable(f"The body is not valid {encoding}: {failure}.", "Check the sender's compression.") from None
    return body


def _gunzipped(body: bytes) -> bytes:
    """Gzip's own note of the size cannot be trusted. Seeking counts the bytes and keeps none."""
    with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
        _check_size(file.seek(limits.EXPANDED_BYTES + 1))
        file.rewind()
        return file.read()  # gzip.decompress copies the rest of the body for each member.


def _inflated(body: bytes) -> bytes:
    stream = zlib.decompressobj()
    _check_size(len(expanded := stream.decompress(body, limits.EXPANDED_BYTES + 1)))
    if not stream.eof or stream.unused_data:
        raise EOFError("it does not end where the compressed data does")
    return expanded


def _check_size(size: int) -> None:
    if size > limits.EXPANDED_BYTES:
        raise TooLarge(f"A body can expand to at most {limits.EXPANDED_BYTES >> 20} MiB.", "Send smaller batches.")
