"""A tuple of arrays laid out as kernels hold it, so that one kernel can visit many such tuples by their addresses.

Handing a kernel an entity's arrays from Python costs several times as much as scoring a point with them.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from aloof.engine.jit import direct, inlined, kernel
from aloof.engine.lanes import prefetch_address
from aloof.model.arrays import Ints

T = TypeVar("T")
_LINE = 64


@intrinsic  # type: ignore[untyped-decorator]
def _words_in(_typing: Any, value: Any) -> Any:
    def generate(context: Any, _builder: Any, _signature: Any, _arguments: Any) -> Any:
        return context.get_constant(types.int64, -(-context.get_abi_sizeof(context.get_data_type(value)) // 8))

    return types.int64(value), generate


@intrinsic  # type: ignore[untyped-decorator]
def _write_at(_typing: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        place = builder.inttoptr(arguments[0], context.get_data_type(value).as_pointer())
        context.pack_value(builder, value, arguments[1], place)
        return context.get_dummy_value()

    return types.none(address, value), generate


@intrinsic  # type: ignore[untyped-decorator]
def pinned_at(_typing: Any, address: Any, like: Any) -> Any:
    """In a kernel: the tuple of a `Pin` that is still alive. It has the type of `like`."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        place = builder.inttoptr(arguments[0], context.get_data_type(like).as_pointer())
        return context.unpack_value(builder, like, place)

    return like(address, like), generate


@intrinsic  # type: ignore[untyped-decorator]
def call_at(_typing: Any, address: Any, arguments: Any) -> Any:
    """In a kernel: call the C function at this address with a tuple of arguments. It returns a float."""

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), list(map(context.get_value_type, arguments.types)))
        return builder.call(builder.inttoptr(given[0], kind.as_pointer()), cgutils.unpack_tuple(builder, given[1]))

    return types.float64(types.int64, arguments), generate


@inlined
def fetch_at(address: int, size: int) -> None:
    """Start loading these bytes, so that several waits for memory overlap."""
    for line in range(address // _LINE, (address + size - 1) // _LINE + 1):
        prefetch_address(line * _LINE)


@inlined
def fetch_pin(address: int, like: Any) -> None:
    fetch_at(address, 8 * _words_in(like))


@kernel
def _lay_out(words: Ints, value: Any) -> int:
    """Returns the room that it takes, and writes nothing if there is less."""
    if len(words) >= _words_in(value):
        _write_at(words.ctypes.data, value)
    return int(_words_in(value))


_layouts: dict[type, tuple[Callable[[Ints, Any], int], int]] = {}


class Pin(Generic[T]):
    """Keeps its address for life, and its arrays alive. Tuples of one class have to hold the same types."""

    __slots__ = ("_value", "_words", "address")

    def __init__(self, value: T) -> None:
        if type(value) not in _layouts:
            _layouts[type(value)] = direct(_lay_out), _lay_out(np.empty(0, np.int64), value)
        self._words = np.empty(_layouts[type(value)][1], np.int64)
        self.address: int = self._words.ctypes.data
        self.hold(value)

    def hold(self, value: T) -> None:
        self._value: T | None = value
        _layouts[type(value)][0](self._words, value)

    def let_go(self) -> None:
        """A kernel then finds arrays of no length."""
        self._words.fill(0)
        self._value = None
