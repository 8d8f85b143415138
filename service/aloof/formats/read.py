"""From a body and its Content-Type to a table."""

import codecs
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from aloof.formats.cells import excerpt
from aloof.formats.csv_bodies import read_csv, scan_csv
from aloof.formats.json_bodies import read_json, read_ndjson
from aloof.formats.json_scanning import scan_json, scan_ndjson
from aloof.formats.media_types import split_content_type
from aloof.formats.plain_replies import load_writer
from aloof.formats.scanned import Body
from aloof.formats.table import ReadOptions, Table
from aloof.model import limits
from aloof.model.errors import TooLarge, Unreadable, UnsupportedFormat


class Reader(NamedTuple):
    scan: Callable[[Body, ReadOptions], Table | None]
    """Quick, for the usual shapes of a batch."""
    read: Callable[[str, ReadOptions], Table]
    """For any body."""


SCANNED_ABOVE = 8192
"""Bytes. Setting a kernel up costs more than it saves on a few points."""
_NO_OPTIONS = ReadOptions()
# Python lists these among its encodings, but they are escapes: slow to decode, or able to make lone surrogates.
_NOT_CHARSETS = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape", "utf-7"}


def looks_like_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def charset_named(name: str) -> str:
    """Raises LookupError or ValueError unless this is an encoding of text."""
    charset = codecs.lookup(name).name
    if charset in _NOT_CHARSETS:
        raise LookupError(charset)
    "".encode(charset)  # Raises for codecs that are not for text, such as zlib.
    return charset


def _read_undeclared(text: str, options: ReadOptions) -> Table:
    return (read_json if looks_like_json(text) else read_csv)(text, options)


def _scan_undeclared(body: Body, options: ReadOptions) -> Table | None:
    start = next(body.pieces(), " ")
    return None if start.isspace() else (scan_json if looks_like_json(start) else scan_csv)(body, options)


_JSON, _NDJSON, _CSV = Reader(scan_json, read_json), Reader(scan_ndjson, read_ndjson), Reader(scan_csv, read_csv)
_UNDECLARED = Reader(_scan_undeclared, _read_undeclared)
_READERS = {
    "application/json": _JSON,
    "application/jsonl": _NDJSON,
    "application/ndjson": _NDJSON,
    "application/x-ndjson": _NDJSON,
    "application/csv": _CSV,
    "text/csv": _CSV,
    "text/tab-separated-values": _CSV,
    "": _UNDECLARED,
    "application/octet-stream": _UNDECLARED,
    "application/x-www-form-urlencoded": _UNDECLARED,
    "text/plain": _UNDECLARED,
}


@lru_cache(maxsize=64)
def _reader_and_charset(content_type: str) -> tuple[Reader, str]:
    media_type, parameters = split_content_type(content_type)
    if media_type not in _READERS:
        raise UnsupportedFormat(
            f"Points cannot be read from {excerpt(media_type)}.",
            "Send application/json, application/x-ndjson or text/csv.",
        )
    try:
        charset = charset_named(parameters.get("charset", "utf-8"))
    except (LookupError, ValueError):
        raise UnsupportedFormat(f"The charset in {excerpt(content_type)} is unknown.", "Send UTF-8.") from None
    return _READERS[media_type], charset


def read_table(body: bytes, media_type: str | None, options: ReadOptions = _NO_OPTIONS) -> Table:
    """Read JSON, NDJSON or CSV. `media_type` is the Content-Type header as it was sent."""
    reader, charset = _reader_and_charset(media_type or "")
    if len(body) > limits.BODY_BYTES:
        raise TooLarge(f"The body is over {limits.BODY_BYTES // 2**20} MiB.", "Send it in smaller batches.")
    try:
        if len(body) > SCANNED_ABOVE and charset == "utf-8":
            whole = Body(body.removeprefix(codecs.BOM_UTF8))
            if whole.data.max() > 127:
                deque(whole.pieces(), maxlen=0)  # Raises unless it is all UTF-8.
            if (table := reader.scan(whole, options)) is not None:
                return table
        text = body.decode(charset).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeError:
        raise Unreadable(
            f"The body is not {charset} text.",
            "Save it as UTF-8, or name its encoding, as in Content-Type: text/csv; charset=windows-1252.",
        ) from None
    if not text or text.isspace():
        raise Unreadable("The body is empty.", 'Send points as JSON, such as {"cpu": 0.93}, or as NDJSON or CSV.')
    return reader.read(text, options)


def load_format_kernels() -> None:
    """Have them compiled, or loaded from the cache, before a user has to wait for them."""
    rows = b",".join([b"[1]"] * SCANNED_ABOVE)
    objects = rows.replace(b"[1]", b'{"x": 1}')
    for body in (b'{"columns": ["x"], "rows": [%b]}' % rows, b"[%b]" % objects, b"x" + b"\n1" * SCANNED_ABOVE):
        list(read_table(body, None).columns["x"].cells)
    load_writer()
