"""Student's t test of a new value, on each feature."""

from typing import Literal

from aloof.engine.moments.settings import MomentsDetector
from aloof.engine.moments.significance import ZSCORE


class Zscore(MomentsDetector):
    """How many standard deviations from its mean is a point's furthest feature?"""

    name: Literal["zscore"]
    method = ZSCORE
