"""P-values and critical values for a new point's distance from n members of a normal distribution.

In m dimensions, distance^2 n (n - m) / (m (n^2 - 1)) follows F(m, n - m), which for m = 1 is Student's t squared.
Grubbs's G rises with that t, so his test is the same one, allowing for the n + 1 values that could have been furthest.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # Its parts load on first use.

from aloof.model.arrays import Floats, Ints

ZSCORE, GRUBBS, MAHALANOBIS = range(3)
_BLOCK, _OVERLAP = 512, 64


class Limits(NamedTuple):
    """Critical distances for a run of window lengths."""

    dimensions: int
    fewest: int
    """The members that the first is for."""
    distances: Floats


NO_LIMITS = Limits(0, 0, np.empty(0))


class Significance(NamedTuple):
    """Here, 0 dimensions mean that each feature is tested alone."""

    method: int
    alpha: float
    features: int

    def p_values(self, distances: Floats, members: Ints, dimensions: Ints) -> Floats:
        shape, tests = self._null(members, dimensions)
        tail = scipy.special.betainc(*shape, 1 / (1 + np.minimum(distances, 1e150) ** 2 / (members - 1 / members)))
        p_values: Floats = np.minimum(1.0, tests * tail)
        return p_values

    def limits(self, members: int, dimensions: int) -> Limits:
        """Blocks overlap, so that a window whose length wavers stays in one."""
        return self._block(max(2, dimensions + 1, members - members % _BLOCK - _OVERLAP), dimensions)

    @lru_cache(maxsize=1024)  # noqa: B019 (Equal settings share their entries, which is the purpose.)
    def _block(self, fewest: int, dimensions: int) -> Limits:
        members = np.arange(fewest, fewest + _BLOCK + 2 * _OVERLAP)
        shape, tests = self._null(members, np.array(dimensions))
        squares = (1 / scipy.special.betaincinv(*shape, self.alpha / tests) - 1) * (members - 1 / members)
        return Limits(dimensions, fewest, np.sqrt(squares))

    def _null(self, members: Ints, dimensions: Ints) -> tuple[tuple[Floats, Floats], Ints]:
        """The beta distribution behind F, and the number of tests for Bonferroni's bound."""
        spanned, suspects = np.maximum(dimensions, 1), members + 1 if self.method == GRUBBS else 1
        return ((members - spanned) / 2, spanned / 2), np.where(dimensions, 1, self.features * suspects)
