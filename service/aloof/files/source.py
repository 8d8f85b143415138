"""A file of any size, as tables within the limits of a request."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from aloof.formats.csv_bodies import csv_parts
from aloof.formats.csv_layout import HEAD_CHARACTERS, find_layout
from aloof.formats.json_bodies import is_ndjson, json_parts, ndjson_parts
from aloof.formats.json_scanning import scan_json_file
from aloof.formats.read import looks_like_json
from aloof.formats.table import ReadOptions, Table, part_rows
from aloof.model.errors import Unreadable, UnsupportedFormat
from aloof.model.limits import BODY_BYTES

_IS_JSON = {".csv": False, ".tsv": False, ".json": True, ".jsonl": True, ".ndjson": True}
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ")


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    """A regular file, which can be read more than once."""
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)
    encoding: str = "utf-8"

    def tables(self, notes: list[str]) -> Iterator[tuple[Table, float]]:
        """Each with the share of the file read so far. What was passed over is added to `notes`."""
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            start = file.peek()
            if start.startswith(b"PAR1"):
                from aloof.files.parquet import parquet_parts  # Slow to import.

                yield from parquet_parts(file, self.options, notes)
            elif start.startswith(_PACKED):
                raise UnsupportedFormat("This is a workbook or a compressed file.", "Save it as CSV, or unpack it.")
            else:
                yield from ((table, file.tell() / size) for table in self._text_tables(file, notes))

    def _text_tables(self, file: BinaryIO, notes: list[str]) -> Iterator[Table]:
        try:
            with io.TextIOWrapper(file, "utf-8-sig" if self.encoding == "utf-8" else self.encoding, newline="") as text:
                head = text.read(HEAD_CHARACTERS)
                text.seek(0)
                if head.startswith("\N{BYTE ORDER MARK}"):
                    head = head.removeprefix(text.read(1))
                if not head.strip():
                    return
                if not _IS_JSON.get(self.path.suffix.lower(), looks_like_json(head)):
                    layout = find_layout(head)
                    if layout.header_line > 1:
                        notes.append(f"The header is on line {layout.header_line}. What is above it is left out.")
                    if layout.units_line:
                        notes.append(f"Line {layout.units_line} holds units, and is left out.")
                    yield from csv_parts(text, layout, self.options, part_rows)
                elif self.path.stat().st_size <= BODY_BYTES and (table := scan_json_file(text, self.options)):
                    yield from table.parts(part_rows(len(table.names)))
                elif is_ndjson(head):
                    yield from ndjson_parts(text, self.options)
                else:
                    yield from json_parts(text.read(), self.options)
        except UnicodeError:
            remedy = "Save it as UTF-8, or name its encoding, as in --encoding windows-1252 or --encoding utf-16."
            raise Unreadable(f"This is not {self.encoding} text.", remedy) from None
