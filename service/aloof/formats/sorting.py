"""The one rule that sorts fields into roles."""

import re
from itertools import filterfalse, islice
from typing import NamedTuple

from aloof.formats.cells import TRUTHS, excerpt, is_blank, is_missing
from aloof.formats.numbers import spells_number
from aloof.formats.table import Column, DecimalMark, Table
from aloof.formats.units import spells_quantity
from aloof.model.batch import KnownField, Role
from aloof.model.errors import InvalidInput
from aloof.model.roles import Roles

TIME_KEYS = ("timestamp", "datetime", "time", "date")
"""In order of precedence."""

_NAMED: dict[str, Role] = {
    **dict.fromkeys(TIME_KEYS, "time"),
    **dict.fromkeys(("label", "anomaly", "is_anomaly", "changepoint"), "carried"),
    "id": "id",
}
_UNNAMED = re.compile(r"unnamed:_[0-9.]+")
_WITNESSES = 100
"""How many of the values after a first text are asked whether it is a slip."""
_NEARLY_ALL = 0.9


class Settled(NamedTuple):
    field: KnownField
    since: int
    """The row whose value settled it. Earlier rows count as missing, as they would have in a batch of their own."""


def role_by_name(key: str) -> Role | None:
    if key.endswith("_id"):
        return "label"
    return "carried" if _UNNAMED.fullmatch(key) else _NAMED.get(key)


def settle(table: Table, column: Column, roles: Roles) -> Settled | None:
    """The natural role of a field that is new to the stream, or None while it has had no value."""
    named, chosen = role_by_name(column.key), roles.chosen(column.key)
    is_absent = is_blank if (chosen or named) in ("label", "id") else is_missing
    for row, cell in enumerate(column.cells):
        if not is_absent(cell):
            role = named or _role_by_value(cell, chosen, table.options.decimal)
            if role == "label" and not (named or chosen or roles.is_category(column.key, "feature")):
                _refuse_spoilt_number(table, column, row, roles)
            return Settled(KnownField(column.name, role), row)
    return None


def _refuse_spoilt_number(table: Table, column: Column, row: int, roles: Roles) -> None:
    """A unit or a slip in its first value must not make a label of what was meant as a feature."""
    if roles.of(column.key, "feature") != "feature" and not roles.groups(column.key):
        return  # It would only travel, whichever it is.
    first = column.cells[row]
    later = list(islice(filterfalse(is_missing, islice(column.cells, row + 1, None)), _WITNESSES))
    numbers = sum(_role_by_value(cell, None, table.options.decimal) == "feature" for cell in later)
    if spells_quantity(first.strip()):
        cause, remedy = f"{excerpt(first)} is a number with a unit or a sign attached.", "Write bare numbers."
    elif later and numbers >= _NEARLY_ALL * len(later):
        cause, remedy = f"{excerpt(first)} is not a number, but the values after it are.", "Correct it, or remove it."
    else:
        return
    remedy += " If the field is not a feature, list it in group_by or in features.exclude."
    raise table.locate(InvalidInput(cause, remedy), row, column.name)


def _role_by_value(cell: object, chosen: Role | None, decimal: DecimalMark | None) -> Role:
    if chosen == "time":
        return "carried"  # Should the choice be lifted, times would make neither a feature nor a label.
    if chosen in ("feature", "label"):
        return chosen
    if isinstance(cell, str):
        text = cell.strip()
        return "feature" if text.lower() in TRUTHS or spells_number(text, decimal) else "label"
    return "feature"
