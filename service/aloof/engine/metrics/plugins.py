"""Users' own metrics. A config only ever names one: the code comes from this process or from an installed package."""

import ctypes
import logging
import re
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from aloof.engine.distances import METRICS, SPARE, Own, Space
from aloof.engine.jit import COMPILING, formula, inlined
from aloof.engine.pins import call_at
from aloof.model.arrays import Floats, Floats32

GROUP = "aloof.metrics"
FAILED = 1e30
"""Stands in for a distance that the function did not give."""

Function = Callable[[Floats, Floats], float]
_Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
log = logging.getLogger("aloof")


class Plugin:
    """A user's function behind a C one that cannot fail. It gets copies, so that it cannot change the window."""

    def __init__(self, name: str, function: Function) -> None:
        if not callable(function):
            raise TypeError(f"A metric is a function of two arrays, and {name!r} is a {type(function).__name__}.")
        self._name, self._function, self._has_failed = name, function, False
        interpreted = _Callback(self._call)
        self._callback = _compiled(function, interpreted) if is_jitted(function) else interpreted
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def _call(self, one: int, other: int, length: int, _spare: int) -> float:
        try:
            a, b = (np.frombuffer(ctypes.string_at(at, 8 * length)).copy() for at in (one, other))
            if not (gap := float(self._function(a, b))) >= 0:
                raise ValueError(f"It returned {gap}.")
        except (Exception, SystemExit):
            if not self._has_failed:
                log.exception("The metric %r failed. Such pairs of points count as %g apart.", self._name, FAILED)
            self._has_failed = True
            return FAILED
        return gap


def _compiled(function: Function, interpreted: Any) -> Any:
    """A pair that fails is tried again from Python, which can say why."""

    def call(one: int, other: int, length: int, spare: int) -> float:
        a, b = numba.carray(one, length, np.float64), numba.carray(other, length, np.float64)
        copies = numba.carray(spare, (2, length), np.float64)
        for at in range(length):
            copies[0, at], copies[1, at] = a[at], b[at]
        try:
            gap = float(function(copies[0], copies[1]))
        except Exception:
            gap = np.nan
        return gap if gap >= 0 else float(interpreted(one, other, length, spare))

    pointer = numba.types.voidptr
    compiled = numba.cfunc(numba.float64(pointer, pointer, numba.int64, pointer))(call)
    compiled.ctypes.owner = compiled  # The pointer alone would not keep the code alive.
    return compiled.ctypes


_PLUGINS: dict[str, Plugin] = {}


def register_metric(name: str, function: Function) -> None:
    """Let configs in this process name a distance between two arrays of features. A numba function is far quicker."""
    if name in METRICS or not re.fullmatch(r"[\w.-]{1,64}", name):
        raise ValueError(f"A metric needs a name of its own, of up to 64 letters, digits, dots and dashes: {name!r}.")
    _PLUGINS[name] = Plugin(name, function)


def plugin_named(name: str) -> Plugin:
    if name not in _PLUGINS:
        installed = entry_points(group=GROUP)
        if name not in installed.names:
            known = ", ".join([*METRICS, *sorted({*_PLUGINS, *installed.names})])
            raise ValueError(f"No metric {name!r} is built in, registered or installed. There are: {known}")
        try:
            register_metric(name, installed[name].load())
        except Exception as failure:
            log.exception("The plug-in for the metric %r failed to load.", name)
            raise ValueError(f"The plug-in for the metric {name!r} failed to load; the log says why") from failure
    return _PLUGINS[name]


def _call_uncompiled(address: int, arguments: tuple[int, ...]) -> float:
    return float(_Callback(address)(*arguments))


_call = call_at if COMPILING else _call_uncompiled


@inlined
def _ask(own: Own, a: Floats, b: Floats) -> float:
    return float(_call(own.plugin, (a.ctypes.data, b.ctypes.data, len(a), own.table[SPARE].ctypes.data)))


@formula
def by_plugin(own: Own, a: Floats, b: Floats, weights: Floats) -> float:
    return _ask(own, a, b)


@formula
def scan_by_plugin(space: Space, slot: int, head: int, out: Floats32) -> float:
    for at in range(len(out)):
        gap = _ask(space.own, space.points[min(slot, head + at)], space.points[max(slot, head + at)])
        out[at] = abs(gap)  # The search reads the bits, which -0 would upset.
    return 0.0
