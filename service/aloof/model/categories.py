"""Text as a feature. It goes through the engine as a code: a number beyond any that a point may hold."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import ldexp, nan

import numpy as np

from aloof.model.arrays import Floats
from aloof.model.limits import MAGNITUDE

Texts = dict[float, str]
"""By their codes."""


@lru_cache(maxsize=4096)
def code_of(text: str | None) -> float:
    """A hash of 52 bits, so that new values need no table. Two codes are equal, or over 1e100 apart."""
    if text is None:
        return nan
    digest = hashlib.blake2b(text.encode(), digest_size=7).digest()
    return ldexp(2**52 + (int.from_bytes(digest) >> 4), 336)


def spelt(value: float, texts: Mapping[float, str]) -> float | str:
    return texts.get(value, nan) if value > MAGNITUDE else value


def texts_in(values: Floats, texts: Mapping[float, str]) -> Texts:
    return {code: texts[code] for code in np.unique(values[values > MAGNITUDE]).tolist() if code in texts}


def named(features: Sequence[str], values: Sequence[float], texts: Mapping[float, str]) -> dict[str, float | str]:
    return {name: spelt(value, texts) for name, value in zip(features, values, strict=True)}


def numbered(values: Floats) -> Floats:
    """For a picture: a column with its categories numbered from 0."""
    if not (is_text := values > MAGNITUDE).any():
        return values
    numbers = np.full(len(values), nan)
    numbers[is_text] = np.unique(values[is_text], return_inverse=True)[1]
    return numbers
