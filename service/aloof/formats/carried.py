"""Cells that only travel with their point."""

import re
from contextlib import suppress
from typing import Any

from aloof.formats.cells import TRUTHS, is_blank, is_missing, storable
from aloof.formats.numbers import Notation
from aloof.formats.table import Column, Table
from aloof.model.batch import Cell
from aloof.model.errors import InvalidInput

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")
# Not 007, +44 or the hash 12e45: as numbers they would lose something.
_FRACTIONAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:[.,][0-9]+(?:[eE][+-]?[0-9]+)?|[eE][+-][0-9]+)")
_COUNTS = re.compile(r"(?:(?:0|[1-9][0-9]{0,17}+)\n)++")
_WORD = r"(?!(?i:null)\n)[!-~]{1,256}+\n"
_WORDS, _WORDS_BUT_NUMBERS = re.compile(f"(?:{_WORD})++"), re.compile(rf"(?:(?!-?[0-9]++\n){_WORD})++")


def read_ids(table: Table, column: Column) -> list[Cell]:
    """JSON ids keep their type. In CSV, which has none, only a plain whole number becomes a number."""

    def read(cell: object) -> Cell:
        if is_blank(cell):
            return None
        value = storable(cell)
        return storable(int(value)) if table.all_text and isinstance(value, str) and _WHOLE.fullmatch(value) else value

    if len(table) == 1:
        return table.convert(column.name, column.cells, read)
    ids: list[Cell] = []
    for start, cells in column.blocks():
        ids += _plain_ids(list(cells), table.all_text) or table.convert(column.name, cells, read, start)
    return ids


def _plain_ids(cells: list[Any], all_text: bool) -> list[Any] | None:
    """All the cells at once if they are all short whole numbers, or all words that stay as they are, else None."""
    kinds = set(map(type, cells))
    if kinds == {int}:
        return cells if -(2**63) <= min(cells) <= max(cells) < 2**63 else None
    if kinds != {str} or (lines := "\n".join(cells) + "\n").count("\n") != len(cells):
        return None
    if all_text and _COUNTS.fullmatch(lines):
        return list(map(int, cells))
    return cells if (_WORDS_BUT_NUMBERS if all_text else _WORDS).fullmatch(lines) else None


def read_carried(table: Table, column: Column, notation: Notation) -> list[Cell]:
    """JSON values as they came, and CSV cells as JSON would have had them."""

    def read(cell: object) -> Cell:
        if is_missing(cell):
            return None
        value = storable(cell)
        return storable(_typed(value, notation)) if table.all_text and isinstance(value, str) else value

    return table.convert(column.name, column.cells, read)


def _typed(text: str, notation: Notation) -> Cell:
    if _WHOLE.fullmatch(text):
        return int(text)
    if _FRACTIONAL.fullmatch(text):
        with suppress(InvalidInput):  # Nothing is computed from it, so a doubtful number can stay text.
            return notation.parse(text)
    return TRUTHS.get(text.lower(), text)
