"""Finds periods, by how much a series differs from itself at each lag. The idea is that of YIN, the pitch finder."""

from typing import NamedTuple

import numpy as np

from aloof.engine.seasonal.cycle import INDEX, MEANS, POINT, Cycle
from aloof.model.arrays import Floats, Ints
from aloof.model.times import DAY

LATEST = 16_384
"""The most points that are searched."""
DIP = 0.35
"""At a period, the misfit is below this share of the worst at any shorter lag."""


class Period(NamedTuple):
    misfit: float
    length: int
    counted: bool
    step: int


def _misfits(places: Ints, columns: Floats) -> Floats:
    """By feature and lag: the mean squared difference, which for noise is 1. NaN where there are few pairs."""
    places, tail = places - places.min(), len(places) // 100
    ordered = np.sort(columns, axis=1)
    values = np.clip(columns, ordered[:, tail, None], ordered[:, -1 - tail, None]) - ordered[:, len(places) // 2, None]
    size = np.abs(values).max(axis=1, keepdims=True)
    values, ramp = values / np.where(size > 0, size, 1), places - places.mean()
    values -= values.mean(axis=1, keepdims=True) + ramp * (values * ramp).sum(axis=1, keepdims=True) / (ramp**2).sum()
    span, variance = int(places.max()) + 1, (values**2).mean(axis=1, keepdims=True)
    length = 1 << (2 * span - 1).bit_length()
    known, grid = np.zeros(length), np.zeros((len(values), length))
    known[places], grid[:, places] = 1, values
    mask = np.fft.rfft(known)
    pairs = np.rint(np.fft.irfft(np.abs(mask) ** 2)[:span])
    halves = np.fft.irfft((np.fft.rfft(grid**2) * mask.conj()).real - np.abs(np.fft.rfft(grid)) ** 2)[:, :span]
    is_known = (pairs >= max(16, len(places) // 16)) & (variance > 1e-6)
    # Rounded, so that the last bits of a machine's FFT decide nothing.
    misfits: Floats = np.round(halves / np.where(is_known, pairs * variance, np.nan), 9)
    return misfits


def _dips(misfits: Floats) -> Floats:
    """Infinite at a lag that is no period."""
    worst = np.fmax.accumulate(misfits, axis=-1)
    return np.where((misfits < DIP * worst) & (worst > 0.5), misfits, np.inf)


def _lag(misfits: Floats) -> tuple[float, float]:
    """The misfit at one feature's period, and that period. It has to have come round three times."""
    dips, longest = _dips(misfits), len(misfits) // 3
    if (best := dips[: longest + 1].min()) == np.inf:
        return np.inf, 0.0
    first = int(np.argmax(dips <= 1.2 * best + 0.02))
    whole = first + int(dips[first : first + first // 2 + 1].argmin())
    lag, times, misfits = float(whole), 1, np.nan_to_num(misfits, nan=np.inf)
    while 2 * times * lag <= 0.7 * len(misfits):  # A multiple of the period gives it more exactly.
        start = round(2 * times * lag) - (reach := max(1, whole // 8))
        near = misfits[start : start + 2 * reach + 1]
        if near.min() > 2 * dips[whole] + 0.1:
            break
        lag, times = (start + int(near.argmin())) / (2 * times), 2 * times
    if times == 1 or whole > longest:
        return np.inf, 0.0
    return float(dips[whole]), round(lag) if abs(lag - round(lag)) * times <= max(0.5, lag / 100) else lag


def _on_grid(positions: Ints, step: int, columns: Floats, counted: bool) -> Period:
    places = (positions - positions[-1] + step // 2) // step
    is_near = np.abs(places) < 2 * len(places)
    if np.count_nonzero(is_near) < 32 or not np.ptp(places[is_near]):
        return Period(np.inf, 0, counted, step)
    misfit, lag = min(map(_lag, _misfits(places[is_near], columns[:, is_near])))
    return Period(misfit, round(lag * step), counted, step)


def period_in(times: Ints, seqs: Ints, columns: Floats, is_daily: bool) -> Period | None:
    """The clearest cycle of any feature, in time or else in points.

    Days and weeks are left to `has_days`, and so is any number of days in a series that `is_daily`.
    """
    times, seqs, columns = times[-LATEST:], seqs[-LATEST:], columns[:, -LATEST:]
    steps = np.diff(np.sort(times))
    step = int(np.sort(steps)[len(steps) // 2])
    found = _on_grid(times, step, columns, False) if step else None
    if not (found and np.ptp(steps) == 0):
        by_count = _on_grid(seqs * POINT, POINT, columns, True)
        found = found if found and found.misfit <= 1.5 * by_count.misfit + 0.01 else by_count
    length = found.length * step / POINT if found.counted else found.length
    days = max(1, round(length / DAY))
    is_calendar = abs(length / (days * DAY) - 1) < 0.03 and (is_daily or days in (1, 7))
    return None if is_calendar or found.misfit == np.inf else found


def has_days(calendar: Cycle) -> bool:
    """Whether any feature repeats by the day or by the week."""
    cells, day = calendar.filled(), DAY // calendar.width
    places = cells[:, INDEX].astype(np.int64)
    is_near = np.abs(places - np.median(places)) <= len(calendar.cells)
    if np.count_nonzero(is_near) < 32 or np.ptp(places[is_near]) < 2 * day - 1:
        return False
    dips = _dips(_misfits(places[is_near], cells[is_near, MEANS : MEANS + len(calendar.units)].T))
    lags = [lag for lag in (day, 7 * day) if 2 * lag <= dips.shape[1]]
    return bool(np.isfinite(dips[:, lags]).any())
