"""Keeps glibc from holding on to memory that the process has freed."""

import ctypes
import platform

_M_ARENA_MAX = -8
_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Otherwise what one worker thread frees is of no use to the next. They mostly allocate in turn anyway."""
    if _LIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def return_freed() -> None:
    if _LIBC:
        _LIBC.malloc_trim(0)
