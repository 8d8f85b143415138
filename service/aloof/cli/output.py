"""Results on standard output: a table for people, and CSV or JSON for programs."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, islice

import msgspec
import numpy as np

from aloof.cli.console import printable
from aloof.files.recording import Recording
from aloof.files.replay import sliced
from aloof.model.arrays import Ints
from aloof.model.batch import Cell
from aloof.model.categories import spelt

Row = Sequence[Cell]
Column = Sequence[Cell]

_ROWS_MEASURED = 2_000
_WIDEST_TEXT = 120
_FORMULA = re.compile(r"\s*(?:[=+@]|-(?![0-9.]+$))")
_JSON_LEAVES_RAW = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")


def write_json(text: bytes) -> None:
    sys.stdout.buffer.write(_JSON_LEAVES_RAW.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), text))


def write_document(document: object) -> None:
    write_json(msgspec.json.encode(document) + b"\n")


def write_rows(form: str, header: Sequence[str], rows: Iterable[Row]) -> None:
    rows = iter(rows)
    blocks = iter(lambda: list(zip(*islice(rows, _ROWS_MEASURED), strict=True)), [])
    write_columns(form, header, blocks)


def write_columns(form: str, header: Sequence[str], blocks: Iterable[Sequence[Column]]) -> None:
    """Each block holds some rows, column by column."""
    if form == "table":
        _write_table(header, (row for block in blocks for row in zip(*block, strict=True)))
        return
    print(",".join(map(_csv_cell, header)))
    for block in blocks:  # The csv module takes several times as long.
        print("\n".join(map(",".join, zip(*map(_csv_column, block), strict=True))))


def _csv_column(cells: Column) -> Iterable[str]:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float}:
        texts = msgspec.json.encode(list(cells))[1:-1].decode().split(",")
        # JSON is quick, and spells a number as Python does unless it is missing, very small or very large.
        pairs = zip(texts, cells, strict=True)
        return [_csv_cell(cell) if text == "null" or "e" in text or "0.0000" in text else text for text, cell in pairs]
    if len(kinds) == 1:  # Flags and labels repeat a few values.
        return map({cell: _csv_cell(cell) for cell in set(cells)}.__getitem__, cells)
    return map(_csv_cell, cells)


def _csv_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        text = cell if cell.isprintable() else "\n".join(map(printable, cell.split("\n")))
        text = f"'{text}" if _FORMULA.match(text) else text  # A spreadsheet would run it.
        return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text or "\n" in text else text
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return "" if cell is None or cell != cell else str(cell)


def _write_table(header: Sequence[str], rows: Iterable[Row]) -> None:
    """The first rows set the widths, so that a long table need not be held."""
    rows = iter(rows)
    first = list(islice(rows, _ROWS_MEASURED))
    columns = list(zip(header, *first, strict=True))
    widths = [max(_width(shown(cell)) for cell in column) for column in columns]
    is_text = [any(isinstance(cell, str | bool) for cell in column[1:]) for column in columns]
    for row in chain([header, ["-" * width for width in widths]], first, rows):
        cells = []
        for text, width, left in zip(map(shown, row), widths, is_text, strict=True):
            padding = " " * (width - _width(text))
            cells.append(text + padding if left else padding + text)
        sys.stdout.write("  ".join(cells).rstrip() + "\n")


def shown(cell: Cell) -> str:
    if isinstance(cell, str):
        text = printable(cell)
        return text if len(text) <= _WIDEST_TEXT else text[: _WIDEST_TEXT - 3] + "..."
    if cell is None or cell is False or cell != cell:
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return "yes" if cell is True else str(cell)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(mark) else 1 + (unicodedata.east_asian_width(mark) in "WF") for mark in text)


class PointColumns:
    """A row's place and its own cells, for the columns that this file has."""

    def __init__(self, recording: Recording, features: list[str], with_carried: bool) -> None:
        self._recording, batches = recording, recording.batches
        carried = list(dict.fromkeys(name for batch in batches for name in batch.carried))
        has = {"row": True, "line": recording.lines, "time": recording.is_timed, "id": "id" in carried}
        self._place = [name for name, present in has.items() if present]
        self._labels = sorted({name for batch in batches for labels in batch.entities for name, _ in labels})
        self._features = features
        self._carried = [name for name in carried if with_carried and name != "id"]

    def header(self, before: Sequence[str], after: Sequence[str] = ()) -> list[str]:
        """A column of the file that is named like one of ours gets a prefix."""
        ours = {*before, *self._place, *after}
        theirs = [f"input.{name}" if name in ours else name for name in self._labels + self._features + self._carried]
        return [*before, *self._place, *theirs, *after]

    def of(self, rows: Ints) -> list[Column]:
        """The columns for these rows of the recording, of which there is at least one."""
        starts, order = self._recording.starts, np.argsort(rows)
        parts = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
        blocks = [self.block(part, chosen - starts[part]) for part, chosen in enumerate(parts) if len(chosen)]
        joined, places = (list(chain(*pieces)) for pieces in zip(*blocks, strict=True)), np.argsort(order).tolist()
        return [list(map(column.__getitem__, places)) for column in joined]

    def block(self, part: int, rows: Ints | None = None) -> list[Column]:
        """The columns for a batch of the recording, or for some of its rows."""
        recording, batch = self._recording, self._recording.batches[part]
        batch, rows = (batch, np.arange(len(batch))) if rows is None else (sliced(batch, rows), rows)
        blank, entities = [None] * len(batch), [dict(labels) for labels in batch.entities]
        place: dict[str, Column] = {
            "row": (recording.starts[part] + rows).tolist(),
            "line": recording.lines[part][rows].tolist() if recording.lines else blank,
            "time": recording.stated_times(batch.times) if "time" in self._place else blank,
            "id": batch.carried.get("id", blank),
        }
        values = dict(zip(batch.features, batch.values.T.tolist(), strict=True))
        if batch.texts:
            values = {name: [spelt(value, batch.texts) for value in column] for name, column in values.items()}
        return [
            *(place[name] for name in self._place),
            *([entities[at].get(name) for at in batch.entity_of.tolist()] for name in self._labels),
            *(values.get(name, blank) for name in self._features),
            *(batch.carried.get(name, blank) for name in self._carried),
        ]
