"""Validated points, column by column."""

import re
from typing import Literal

from msgspec import Struct

from aloof.model.arrays import Floats, Ints, Slots

Cell = str | float | int | bool | None
Labels = tuple[tuple[str, str], ...]
"""What tells an entity apart: (name, value) pairs, sorted by name, with no empty value."""

Role = Literal["time", "id", "feature", "label", "carried"]


def field_key(name: str) -> str:
    """Names that differ only in letter case, or in spaces for underscores, are one field."""
    return re.sub(r"\s+", "_", name.strip().casefold())


class KnownField(Struct, frozen=True):
    """A field as the stream first met it. The config can override its role."""

    name: str
    role: Role


Fields = dict[str, KnownField]
"""A stream's fields, by their keys."""


class Batch(Struct, frozen=True):
    arrived: int
    times: Ints
    features: tuple[str, ...]
    values: Floats
    """One row a point and one column a feature, C-contiguous. NaN is a missing value."""
    entities: list[Labels]
    """The distinct label sets, in order of first appearance."""
    entity_of: Slots
    """For each point, an index into `entities`."""
    carried: dict[str, list[Cell]]
    """Fields that only travel with the point. The id is under "id", however the sender spelt that."""
    new_fields: Fields
    explain: bool = False
    """Whether every point is to be explained, and not only outliers."""
    past: Ints | None = None
    """For points that are replayed from history, the flags that they have there."""
    texts: dict[float, str] = {}
    """The categories among the values, by their codes."""

    def __len__(self) -> int:
        return len(self.times)
