"""From a body and its Content-Type to a table."""

import codecs
from collections.abc import Callable
from functools import lru_cache

from aloof.formats.cells import excerpt
from aloof.formats.csv_bodies import read_csv
from aloof.formats.json_bodies import read_json, read_ndjson
from aloof.formats.media_types import split_content_type
from aloof.formats.table import ReadOptions, Table
from aloof.model import limits
from aloof.model.errors import TooLarge, Unreadable, UnsupportedFormat

Reader = Callable[[str, ReadOptions], Table]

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


_READERS: dict[str, Reader] = {
    "application/json": read_json,
    "application/jsonl": read_ndjson,
    "application/ndjson": read_ndjson,
    "application/x-ndjson": read_ndjson,
    "application/csv": read_csv,
    "text/csv": read_csv,
    "text/tab-separated-values": read_csv,
    "": _read_undeclared,
    "application/octet-stream": _read_undeclared,
    "application/x-www-form-urlencoded": _read_undeclared,
    "text/plain": _read_undeclared,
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
    read, charset = _reader_and_charset(media_type or "")
    if len(body) > limits.BODY_BYTES:
        raise TooLarge(f"The body is over {limits.BODY_BYTES // 2**20} MiB.", "Send it in smaller batches.")
    try:
        text = body.decode(charset).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeError:
        raise Unreadable(
            f"The body is not {charset} text.",
            "Save it as UTF-8, or name its encoding, as in Content-Type: text/csv; charset=windows-1252.",
        ) from None
    if not text or text.isspace():
        raise Unreadable("The body is empty.", 'Send points as JSON, such as {"cpu": 0.93}, or as NDJSON or CSV.')
    return read(text, options)
