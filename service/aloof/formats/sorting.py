"""The one rule that sorts fields into roles."""

import re
from typing import NamedTuple

from aloof.formats.cells import TRUTHS, is_blank, is_missing
from aloof.formats.numbers import spells_number
from aloof.formats.table import Column, DecimalMark
from aloof.model.batch import KnownField, Role
from aloof.model.roles import Roles

TIME_KEYS = ("timestamp", "datetime", "time", "date")
"""In order of precedence."""

_NAMED: dict[str, Role] = {
    **dict.fromkeys(TIME_KEYS, "time"),
    **dict.fromkeys(("label", "anomaly", "is_anomaly", "changepoint"), "carried"),
    "id": "id",
}
_UNNAMED = re.compile(r"unnamed:_[0-9.]+")


class Settled(NamedTuple):
    field: KnownField
    since: int
    """The row whose value settled it. Earlier rows count as missing, as they would have in a batch of their own."""


def role_by_name(key: str) -> Role | None:
    if key.endswith("_id"):
        return "label"
    return "carried" if _UNNAMED.fullmatch(key) else _NAMED.get(key)


def settle(column: Column, roles: Roles, decimal: DecimalMark | None) -> Settled | None:
    """The natural role of a field that is new to the stream, or None while it has had no value."""
    named, chosen = role_by_name(column.key), roles.chosen(column.key)
    is_absent = is_blank if (chosen or named) in ("label", "id") else is_missing
    for row, cell in enumerate(column.cells):
        if not is_absent(cell):
            return Settled(KnownField(column.name, named or _role_by_value(cell, chosen, decimal)), row)
    return None


def _role_by_value(cell: object, chosen: Role | None, decimal: DecimalMark | None) -> Role:
    if chosen == "time":
        return "carried"  # Should the choice be lifted, times would make neither a feature nor a label.
    if chosen in ("feature", "label"):
        return chosen
    if isinstance(cell, str):
        text = cell.strip()
        return "feature" if text.lower() in TRUTHS or spells_number(text, decimal) else "label"
    return "feature"
