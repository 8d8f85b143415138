"""A store's records as one stream of bytes.

After the line `aloof archive VERSION FORMAT`, each record is a length and that much MessagePack, and a length of 0 ends
it. Every length and record is followed by the CRC-32 of all before it, so nothing damaged is ever acted on.
"""

import re
import zlib
from collections.abc import Iterator
from typing import IO

import msgspec

from aloof.model.errors import Unreadable
from aloof.store.base import FORMAT_VERSION
from aloof.store.records import Record

VERSION = 1
"""Of the framing and the records. The store's format version covers what is inside them."""
HEADER = f"aloof archive {VERSION} {FORMAT_VERSION}\n".encode()
WORD = 4

_AGAIN = "Copy or export it again."


class ArchiveWriter:
    def __init__(self, sink: IO[bytes]) -> None:
        self._sink, self._checksum = sink, zlib.crc32(HEADER)
        self._unsent = HEADER  # So that a store that is refused leaves no output.

    def write(self, record: Record) -> None:
        packed = msgspec.msgpack.encode(record)
        self._put(len(packed).to_bytes(WORD))
        self._put(packed)

    def finish(self) -> None:
        self._put(bytes(WORD))
        self._sink.flush()

    def _put(self, piece: bytes) -> None:
        self._checksum = zlib.crc32(piece, self._checksum)
        self._sink.writelines([self._unsent, piece, self._checksum.to_bytes(WORD)])
        self._unsent = b""


def read_archive(source: IO[bytes]) -> Iterator[Record]:
    """The header is checked at once. The records end without an error only if the archive is whole."""
    header = source.readline(64)
    found = re.fullmatch(rb"aloof archive (\d+) (\d+)\n", header)
    if not found:
        cause = "This is not an aloof archive." if header else "The archive is empty."
        raise Unreadable(cause, "Give what `aloof export` wrote, uncompressed.")
    if header != HEADER:
        raise Unreadable(
            f"The archive is version {int(found[1])} of store format {int(found[2])},"
            f" and this aloof reads version {VERSION} of format {FORMAT_VERSION}.",
            "Import it with the version of aloof that wrote it.",
        )
    return _records(source)


def _records(source: IO[bytes]) -> Iterator[Record]:
    checksum, decoder = zlib.crc32(HEADER), msgspec.msgpack.Decoder(Record)

    def take(size: int) -> bytes:
        nonlocal checksum
        piece, stated = source.read(size), source.read(WORD)
        if len(stated) < WORD:
            raise Unreadable("The archive is cut short.", _AGAIN)
        checksum = zlib.crc32(piece, checksum)
        if checksum != int.from_bytes(stated):
            raise Unreadable("The archive is damaged: a checksum does not match.", _AGAIN)
        return piece

    while size := int.from_bytes(take(WORD)):
        try:
            yield decoder.decode(take(size))
        except msgspec.DecodeError as error:
            raise Unreadable(f"The archive has a record that this aloof cannot read: {error}.", _AGAIN) from None
    if source.read(1):
        raise Unreadable("The archive goes on after its end.", "Import one archive, as it was written.")
