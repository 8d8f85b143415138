"""Single cells: what counts as missing, and how labels and carried values are spelt."""

import math
import re

from aloof.model import limits
from aloof.model.batch import Cell
from aloof.model.errors import InvalidInput, TooLarge

TRUTHS = {"true": True, "false": False}
_BLANKS = frozenset({"", "null"})
_MISSING = _BLANKS | {"na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "+nan", "nat", "none", "nil", "\\n"}
_MISSING |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "?"}
_MISSING |= {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}  # A spreadsheet's failed formulas.
_WHOLE_WITH_ZEROS = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_EXCERPT_LENGTH = 40


def shorten(text: str) -> str:
    return text if len(text) <= _EXCERPT_LENGTH else text[:_EXCERPT_LENGTH] + "..."


def excerpt(cell: object) -> str:
    """Enough of a value to find it by, for a message."""
    return repr(shorten(cell)) if isinstance(cell, str) else shorten(str(cell))


def _spells(cell: object, spellings: frozenset[str]) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in spellings
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def is_missing(cell: object) -> bool:
    return _spells(cell, _MISSING)


def is_blank(cell: object) -> bool:
    """The narrower test for labels and ids, where NA can be a region."""
    return _spells(cell, _BLANKS)


def flat(cell: object) -> Cell:
    """The cell without padding, provided that it is one value of a fit length."""
    if isinstance(cell, str):
        if len(text := cell.strip()) > limits.TEXT_LENGTH:
            raise TooLarge(f"The text {excerpt(text)} is over {limits.TEXT_LENGTH:,} characters long.", "Shorten it.")
        return text
    if cell is None or isinstance(cell, int | float):
        return cell
    raise InvalidInput(
        f"The value is {'a list' if isinstance(cell, list) else 'an object'}, but a point is flat.",
        'Give each value a field of its own, and write several points as [{...}, {...}] or as "columns" and "rows".',
    )


def label_text(cell: object) -> str | None:
    """One spelling for a label, whichever format it came in: 7, 7.0 and "7" are all "7"."""
    if is_blank(value := flat(cell)):
        return None
    text = str(value)
    if (lowered := text.lower()) in TRUTHS:
        return lowered
    whole = _WHOLE_WITH_ZEROS.fullmatch(text)
    return whole[1] if whole else text


def storable(cell: object) -> Cell:
    """The cell as it came, or as text if JSON or MessagePack could not hold it."""
    value = flat(cell)
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return flat(str(value))
    return value
