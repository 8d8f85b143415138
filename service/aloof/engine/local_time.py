"""The stream's time zone, in scorers and their kernels."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.engine.scorer import ScorerState
from aloof.model.arrays import Ints
from aloof.model.zones import OFFSET, SINCE


def zone_stamp(name: str) -> ScorerState:
    """For a state that holds times of day."""
    return {} if name == "UTC" else {"zone": np.frombuffer(name.encode(), np.uint8)}


def if_in_zone(state: ScorerState | None, name: str) -> ScorerState | None:
    """What was learnt in another zone would mean other hours here."""
    stamped = state["zone"].tobytes().decode() if state and "zone" in state else "UTC"
    return state if stamped == name else None


@inlined
def offset_at(zone: Ints, time: int) -> int:
    low, high = 0, zone.shape[1]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if zone[SINCE, middle] <= time else (low, middle)
    return int(zone[OFFSET, low])
