"""Writes one form many times over, with other cells in its gaps."""

import numpy as np

from aloof.engine.jit import kernel
from aloof.formats.kernels.octets import COMMA, Octets
from aloof.model.arrays import Ints

_U = np.uint64


@kernel
def fill_forms(form: Octets, gaps: Ints, cells: Octets, starts: Ints, filled: Octets, ends: Ints) -> None:
    """The cells for each gap begin at one of `starts`, and each has a comma after it. `ends` gets those of the rows."""
    length = _U(0)
    for row in range(len(ends)):
        done = _U(0)
        for gap in range(len(gaps) + 1):
            stop = _U(gaps[gap] if gap < len(gaps) else len(form))
            for offset in range(stop - done):
                filled[length + _U(offset)] = form[done + _U(offset)]
            length, done = length + stop - done, stop + _U(1)
            if gap < len(gaps):
                at = _U(starts[gap])
                while cells[at] != COMMA:
                    filled[length] = cells[at]
                    length, at = length + _U(1), at + _U(1)
                starts[gap] = at + _U(1)
        ends[row] = length
