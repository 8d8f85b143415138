"""Rows with text in them, for the engine."""

import numpy as np
from msgspec.structs import replace

from aloof.model.categories import code_of
from tests.support.engine import batch_of

FIELDS = ("country", "device", "method")
PROFILES = [("DE", "linux", "key"), ("US", "windows", "password"), ("JP", "ios", "passkey"), ("DE", "windows", "key")]


def logins(count, seed=0):
    return [PROFILES[at] for at in np.random.default_rng(seed).choice(4, count, p=[0.5, 0.3, 0.15, 0.05])]


def coded(rows):
    return np.array([[code_of(cell) if isinstance(cell, str) else cell for cell in row] for row in rows], np.float64)


def text_batch(rows, names=FIELDS):
    texts = {code_of(cell): cell for row in rows for cell in row if isinstance(cell, str)}
    return replace(batch_of(coded(rows), names=names), texts=texts)
