"""Turns counters into rates per second."""

from functools import lru_cache

import numpy as np

from aloof.engine.clock import SKEW
from aloof.engine.jit import kernel
from aloof.engine.rows import Rows
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.batch import field_key
from aloof.model.config import StreamConfig
from aloof.model.limits import MAGNITUDE
from aloof.model.times import SECOND
from aloof.model.verdicts import UNTIMED

# The places in a counter's readings. A stray is the previous reading, if its time was late or leapt into the future.
VALUE, TIME, SEQ, INTERVAL, STRAY_VALUE, STRAY_TIME = range(6)


class Counters:
    def __init__(self, config: StreamConfig, readings: dict[str, Floats]) -> None:
        named = config.features.counters
        self._keys = frozenset(map(field_key, named or ())) if named is not None or config.kind == "records" else None
        self._readings = {name: readings[name].copy() for name in self.among(tuple(readings))}

    def state(self) -> dict[str, Floats]:
        return {name: self._readings[name].copy() for name in sorted(self._readings)}

    def among(self, features: tuple[str, ...]) -> tuple[str, ...]:
        return _counters_among(features, self._keys)

    def table(self, features: tuple[str, ...]) -> Floats | None:
        """The readings as rows of one array, in which they are kept from now on. None until each has one."""
        if not self._readings.keys() >= set(names := self.among(features)):
            return None
        table = np.array([self._readings[name] for name in names]).reshape(-1, STRAY_TIME + 1)
        self._readings.update(zip(names, table, strict=True))
        return table

    def rated(self, given: Rows, first_seq: int, read_only: bool) -> Floats:
        """The values with rates for counters, NaN where there is none. The same array if there is no counter."""
        batch, rows = given.batch, given.rows
        if not (names := _counters_among(batch.features, self._keys)):
            return given.sent
        rates, times = given.sent.copy(), given.times
        untimed = times == batch.arrived if batch.past is None else batch.past[rows] & UNTIMED > 0
        for name in names:
            if (readings := self._readings.get(name)) is None:
                readings = np.array([np.nan, np.nan, np.nan, SECOND, np.nan, np.nan])
            to_rates(readings, rates, batch.features.index(name), times, untimed, batch.arrived, first_seq, read_only)
            if name not in self._readings and not np.isnan(readings[VALUE]):
                self._readings[name] = readings
        return rates


@lru_cache(maxsize=1024)
def _counters_among(features: tuple[str, ...], keys: frozenset[str] | None) -> tuple[str, ...]:
    if keys is None:
        return tuple(name for name in features if field_key(name).endswith("_total"))
    return tuple(name for name in features if field_key(name) in keys)


@kernel
def to_rates(
    readings: Floats, table: Floats, at: int, times: Ints, untimed: Bools, arrived: int, first_seq: int, read_only: bool
) -> None:
    """A reset has no rate: what was counted just before it is lost, and a guess would look like a dip."""
    for row in range(len(times)):
        value, time, seq = table[row, at], float(times[row]), first_seq + (0 if read_only else row)
        if np.isnan(value):
            continue
        increase, elapsed, is_stray = value - readings[VALUE], time - readings[TIME], False
        if untimed[row]:  # Arrival says nothing about when it was read, so take the points to be evenly spaced.
            elapsed = (seq - readings[SEQ]) * readings[INTERVAL]
        elif elapsed < 0 or (time > arrived + SKEW and elapsed > SKEW + 2 * readings[INTERVAL]):
            # Two of these in order mean that the sender's clock has been set.
            increase, elapsed = value - readings[STRAY_VALUE], time - readings[STRAY_TIME]
            is_stray = not elapsed > 0
        table[row, at] = min(increase * SECOND / elapsed, MAGNITUDE) if increase >= 0 and elapsed > 0 else np.nan
        if read_only or (elapsed == 0 and increase >= 0):  # What a repeated time adds counts towards the next rate.
            continue
        if is_stray:
            readings[STRAY_VALUE], readings[STRAY_TIME] = value, time
            continue
        if elapsed > 0 and not untimed[row]:
            readings[INTERVAL] = elapsed / (seq - readings[SEQ])
        readings[VALUE], readings[TIME], readings[SEQ], readings[STRAY_TIME] = value, time, seq, np.nan
