"""Loads that follow the clock."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

HOUR, DAY, WEEK = 3600, 86_400, 604_800
MONDAY = int(datetime(2026, 1, 5, tzinfo=UTC).timestamp())


def on_the_wall(seconds, zone):
    offsets = [datetime.fromtimestamp(second, ZoneInfo(zone)).utcoffset().total_seconds() for second in seconds]
    return seconds + np.array(offsets)


def load(seconds, shape="smooth", weekend=1.0, noise=2.0, seed=0):
    """About 20 at night and 120 at noon."""
    hour = seconds % DAY / HOUR
    busy = (1 - np.cos(hour * np.pi / 12)) / 2 if shape == "smooth" else (hour >= 9) & (hour < 17)
    factor = np.where((seconds - MONDAY) % WEEK >= 5 * DAY, weekend, 1.0)
    return 20 + 100 * busy * factor + np.random.default_rng(seed).normal(0, noise, len(seconds))
