"""What a detector with a fitted model has to supply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aloof.model.arrays import Floats, Slots

NO_TARGET = -1


class Model(NamedTuple):
    """Plain arrays, which mean what the detector wants. All models have one type, so one kernel drives them all."""

    numbers: Floats
    table: Floats
    links: Slots

    @classmethod
    def of(cls, numbers: object = (), table: object = ((),), links: object = ((),)) -> "Model":
        """`numbers` has one axis, and the others have two."""
        return cls(np.array(numbers, float), np.array(table, float, order="C"), np.array(links, np.int32, order="C"))


class Sample(NamedTuple):
    rows: Floats
    """Two or more members, oldest first, as (value - centre) * weight."""
    centres: Floats
    weights: Floats


Score = Callable[[Model, Floats, Floats, Floats], float]


@dataclass(frozen=True)
class Method:
    fit: Callable[[Sample], Model]
    """The same sample has to give the same bits."""
    score: Score
    """A formula of the model, a scaled point, room for the scaled point that it expected, and scratch.

    It may overwrite the point. The scratch has a place for each feature and for each row or column of the table.
    """
    most_rows: int
    """A larger window is fitted by a sample of this size."""
    expects: bool = False
    """Whether the formula says what it expected."""
    bounded: bool = False
    """Whether scores lie between 0 and 1. Otherwise they are distances between scaled points."""
    fragile: bool = False
    """Whether one wild value spoils a bounded model. With `scale: auto` such points are not fitted, and score 1."""
    target: int = NO_TARGET
    """The one feature that the formula predicts, and alone expects. The score is then in that feature's own unit.

    It is handed `expected` with NaN where a value had to be filled in. It leaves in the scratch's first place how many
    times wider than usual the range is for this point.
    """
    strain: Callable[[Model, Floats], Floats] | None = None
    """Of scaled columns: further ones, whose moments move when the model stops being right."""
