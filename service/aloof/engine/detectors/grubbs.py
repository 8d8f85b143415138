"""Grubbs's test (1950), two-sided, on each feature."""

from typing import Literal

from aloof.engine.moments.settings import Alpha, MomentsDetector
from aloof.engine.moments.significance import GRUBBS


class Grubbs(MomentsDetector):
    """Is a point further out than the most extreme value of a whole window should be?"""

    name: Literal["grubbs"]
    method = GRUBBS
    alpha: Alpha = 1e-4  # It is the chance for a whole window, not for one point.
