"""Numbers, as machines write them and as spreadsheets do."""

import math
import re
from array import array
from collections.abc import Iterable
from typing import NamedTuple

from aloof.formats.cells import TRUTHS, excerpt, flat, is_missing
from aloof.formats.scanned import Scanned
from aloof.formats.table import Ambiguous, Cells, Clues, DecimalMark
from aloof.model import limits
from aloof.model.errors import InvalidInput

_MINUS = "\N{MINUS SIGN}"
_NEUTRAL_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GAPS: dict[object, object] = {None: math.nan, **dict.fromkeys(("", "NA", "N/A", "null", "nan", "NaN"), "nan")}
_LEAD = "[1-9][0-9]{0,2}"


def _notation(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]++|{_LEAD}(?:[{grouping}{_NEUTRAL_GROUPING}][0-9]{{3}})++)"
    number = rf"(?:{whole}(?:[{mark}][0-9]*+)?|[{mark}][0-9]++)(?:e[+-]?[0-9]++)?"
    return re.compile(rf"[+{_MINUS}-]?(?:{number}|inf(?:inity)?)", re.IGNORECASE | re.ASCII)


_PATTERNS = {"point": _notation(".", ","), "comma": _notation(",", ".")}
_TO_PLAIN = {
    "point": str.maketrans(_MINUS, "-", "," + _NEUTRAL_GROUPING),
    "comma": str.maketrans(_MINUS + ",", "-.", "." + _NEUTRAL_GROUPING),
}
_TWO_READINGS = re.compile(rf"[+{_MINUS}-]?{_LEAD}([.,])[0-9]{{3}}")


def spells_number(text: str, decimal: DecimalMark | None = None) -> bool:
    """Text such as 10.200.100.250 is a number only where the sender has said that points group digits."""
    if _PATTERNS["point"].fullmatch(text):
        return True
    return ("," in text or decimal == "comma") and _PATTERNS["comma"].fullmatch(text) is not None


class Notation(NamedTuple):
    """What the two marks mean in 1.234 and 1,234. None is in doubt; other numbers speak for themselves."""

    beside_point: DecimalMark | None = "point"
    beside_comma: DecimalMark | None = None
    declared: DecimalMark | None = None

    def parse(self, text: str) -> float | None:
        """The number that the text spells, if any."""
        if not spells_number(text, self.beside_point):
            return None
        mark = self.declared
        if mark is None and (doubtful := _TWO_READINGS.fullmatch(text)):
            if (mark := self.beside_point if doubtful[1] == "." else self.beside_comma) is None:
                raise Ambiguous(
                    f"The {doubtful[1]!r} in {excerpt(text)} may mark decimals or thousands.",
                    "Set the option decimal=comma or decimal=point.",
                )
        elif mark is None:
            mark = "point" if _PATTERNS["point"].fullmatch(text) else "comma"
        elif not _PATTERNS[mark].fullmatch(text):
            raise InvalidInput(f"{excerpt(text)} is no number under decimal={mark}.", "Correct it, or the option.")
        return float(text.translate(_TO_PLAIN[mark]))

    def feature_value(self, cell: object) -> float:
        """A feature's value, NaN if it is missing."""
        if is_missing(value := flat(cell)) or value is None:
            return math.nan
        number = TRUTHS.get(value.lower(), self.parse(value)) if isinstance(value, str) else value
        if number is None:
            raise InvalidInput(
                f"This field is a feature, but {excerpt(value)} is not a number.",
                "Write a number, leave it empty if it is missing, or list the field in features.exclude.",
            )
        if abs(number) > limits.MAGNITUDE:
            raise out_of_range(value)
        return float(number)

    def read_clean(self, cells: Cells) -> "array[float] | None":
        """All the cells at once if they are plain numbers or gaps, else None. Their size is not checked."""
        if type(cells) is Scanned:
            if (cells.is_json or self.beside_point == "point") and (numbers := cells.numbers(_GAPS)) is not None:
                return array("d", numbers.tobytes())
            cells = list(cells)
        try:
            try:
                return self._read_plain(cells)
            except (TypeError, ValueError):
                return self._read_plain(list(map(_GAPS.get, cells, cells)))
        except (TypeError, ValueError, OverflowError):
            return None

    def _read_plain(self, cells: Cells) -> "array[float] | None":
        if not isinstance(cells[0], str):
            return array("d", cells)
        joined = "\0".join(cells)
        if "_" in joined or not joined.isascii():  # float() is more lenient than a user would expect.
            return None
        if "." in joined:
            if self.beside_point != "point":
                return None
        elif self.beside_comma == "comma" and joined.count("\0") == len(cells) - 1:
            cells = joined.replace(",", ".").split("\0")
        return array("d", map(float, cells))


PLAIN = Notation()


def out_of_range(cell: object) -> InvalidInput:
    return InvalidInput(
        f"{excerpt(cell)} is not a finite number between -{limits.MAGNITUDE:g} and {limits.MAGNITUDE:g}.",
        "Give it in a larger unit, or leave it empty if it is missing.",
    )


def notation_of(decimal: DecimalMark | None, clues: Clues) -> Notation:
    """Unless the mark is declared, numbers whose commas have one reading speak for those that have two."""
    if decimal:
        return Notation(decimal, decimal, decimal)
    if not clues.decimal_commas:
        return Notation("point", "point") if clues.grouping_commas else PLAIN
    if clues.grouping_commas:
        return Notation(None, None)
    return Notation("comma" if clues.grouping_points else None, "comma")


def note_commas(blocks: Iterable[Cells], clues: Clues) -> None:
    """Learn from numbers such as 0,93 and 1,234.5."""
    for cells in blocks:
        for cell in cells:
            if not isinstance(cell, str) or "," not in cell:
                continue
            if clues.decimal_commas and "." not in cell and cell.count(",") == 1:
                continue  # It could tell nothing new.
            text = cell.strip()
            as_point, as_comma = _PATTERNS["point"].fullmatch(text), _PATTERNS["comma"].fullmatch(text)
            if as_comma and not as_point:
                clues.decimal_commas = True
                clues.grouping_points |= "." in text
            elif as_point and not as_comma:
                clues.grouping_commas = True
