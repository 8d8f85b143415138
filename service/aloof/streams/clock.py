"""The wall clock, in the microseconds that times are kept in."""

import time


def now() -> int:
    return time.time_ns() // 1000
