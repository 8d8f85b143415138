"""Thirty-two float32 values that kernels work on at once. The compiler maps them to whatever vectors the CPU has.

Nothing checks bounds: an array that is loaded from or stored to needs WIDTH places from every offset that is used.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

WIDTH = 32
Lanes: TypeAlias = Any

_INT, _VECTOR = ir.IntType(32), ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType()


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    made: Callable[..., Any] = extending.intrinsic(define)
    return made


def instruction(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    """`emit` gets the builder and the arguments, with each array as a pointer to its data."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        result = emit(builder, *values)
        return context.get_dummy_value() if signature.return_type == types.void else result

    return signature, generate


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _place(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


@intrinsic
def load(_context: Any, array: Any, offset: Any) -> Any:
    """The offset counts from the array's first cell, whatever its shape."""
    return instruction(_LANES(array, types.int64), lambda code, data, at: code.load(_place(code, data, at), align=4))


@intrinsic
def store(_context: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(builder: Any, data: Any, at: Any, value: Any) -> None:
        builder.store(value, _place(builder, data, at), align=4)

    return instruction(types.void(array, types.int64, _LANES), emit)


@intrinsic
def each(_context: Any, value: Any) -> Any:
    def emit(builder: Any, scalar: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), scalar, _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))

    return instruction(_LANES(types.float32), emit)


@intrinsic
def minus(_context: Any, one: Any, other: Any) -> Any:
    return instruction(_LANES(_LANES, _LANES), lambda builder, a, b: builder.fsub(a, b))


@intrinsic
def plus(_context: Any, one: Any, other: Any) -> Any:
    return instruction(_LANES(_LANES, _LANES), lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def plus_product(_context: Any, total: Any, one: Any, other: Any) -> Any:
    """Some CPUs round once and others twice, so it is for filters only."""

    def emit(builder: Any, start: Any, a: Any, b: Any) -> Any:
        return call_llvm(builder, f"fmuladd.v{WIDTH}f32", _VECTOR, a, b, start)

    return instruction(_LANES(_LANES, _LANES, _LANES), emit)


@intrinsic
def magnitude(_context: Any, lanes: Any) -> Any:
    return instruction(_LANES(_LANES), lambda builder, a: call_llvm(builder, f"fabs.v{WIDTH}f32", _VECTOR, a))


def _of_numbers(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Ruling out NaN makes a minimum or a maximum one instruction."""
    value = call_llvm(builder, f"{name}.v{WIDTH}f32", result, *arguments)
    value.fastmath.update(("nnan", "nsz"))
    return value


@intrinsic
def lesser(_context: Any, one: Any, other: Any) -> Any:
    return instruction(_LANES(_LANES, _LANES), lambda builder, a, b: _of_numbers(builder, "minnum", _VECTOR, a, b))


@intrinsic
def greater(_context: Any, one: Any, other: Any) -> Any:
    return instruction(_LANES(_LANES, _LANES), lambda builder, a, b: _of_numbers(builder, "maxnum", _VECTOR, a, b))


@intrinsic
def at_most(_context: Any, lanes: Any, limits: Any) -> Any:
    """One bit a lane."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH)), ir.IntType(64))

    return instruction(types.int64(_LANES, _LANES), emit)


def _reduction(kind: str) -> tuple[Any, Callable[..., Any]]:
    return instruction(
        types.float32(_LANES), lambda code, a: _of_numbers(code, f"vector.reduce.{kind}", ir.FloatType(), a)
    )


@intrinsic
def least(_context: Any, lanes: Any) -> Any:
    return _reduction("fmin")


@intrinsic
def most(_context: Any, lanes: Any) -> Any:
    return _reduction("fmax")


@intrinsic
def summed(_context: Any, lanes: Any) -> Any:
    """In any order, so it is for filters only."""

    def emit(builder: Any, value: Any) -> Any:
        result = call_llvm(builder, f"vector.reduce.fadd.v{WIDTH}f32", ir.FloatType(), ir.FloatType()(0), value)
        result.fastmath.add("reassoc")
        return result

    return instruction(types.float32(_LANES), emit)


@intrinsic
def four_sums_of_squares(_context: Any, one: Any, other: Any, weights: Any, groups: Any) -> Any:
    """Of the weighted differences in so many groups of four float64, by place in the group. It rounds strictly."""
    four = ir.VectorType(ir.DoubleType(), 4)

    def emit(builder: Any, *arguments: Any) -> Any:
        sums = cgutils.alloca_once_value(builder, four([0.0] * 4))
        with cgutils.for_range(builder, arguments[3]) as loop:
            places = (builder.gep(builder.bitcast(data, four.as_pointer()), [loop.index]) for data in arguments[:3])
            a, b, weight = (builder.load(place, align=8) for place in places)
            gap = builder.fmul(builder.fsub(a, b), weight)
            builder.store(builder.fadd(builder.load(sums), builder.fmul(gap, gap)), sums)
        return cgutils.pack_array(builder, [builder.extract_element(builder.load(sums), _INT(at)) for at in range(4)])

    return instruction(types.UniTuple(types.float64, 4)(one, other, weights, types.int64), emit)


@intrinsic
def count_bits(_context: Any, bits: Any) -> Any:
    return instruction(types.int64(types.int64), lambda builder, value: builder.ctpop(value))


@intrinsic
def take(_context: Any, counters: Any, offset: Any, amount: Any) -> Any:
    """Add to a counter that threads share, and return what it was."""

    def emit(builder: Any, data: Any, at: Any, value: Any) -> Any:
        return builder.atomic_rmw("add", builder.gep(data, [at]), value, "acq_rel")

    return instruction(types.int64(counters, types.int64, types.int64), emit)


@intrinsic
def peek(_context: Any, counters: Any, offset: Any) -> Any:
    """Read such a counter. What the thread that added to it wrote before that is then in place."""

    def emit(builder: Any, data: Any, at: Any) -> Any:
        return builder.load_atomic(builder.gep(data, [at]), "acquire", 8)

    return instruction(types.int64(counters, types.int64), emit)


def _fetch(builder: Any, place: Any) -> None:
    call_llvm(
        builder, "prefetch.p0", ir.VoidType(), builder.bitcast(place, cgutils.voidptr_t), _INT(0), _INT(3), _INT(1)
    )


@intrinsic
def prefetch(_context: Any, array: Any, offset: Any) -> Any:
    """Start fetching a cell from memory, so that several waits overlap. Any offset is harmless."""
    return instruction(types.void(array, types.int64), lambda code, data, at: _fetch(code, code.gep(data, [at])))


@intrinsic
def prefetch_address(_context: Any, address: Any) -> Any:
    return instruction(types.void(types.int64), lambda code, at: _fetch(code, code.inttoptr(at, cgutils.voidptr_t)))


def aligned(cells: int, kind: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no load straddles two, and share none with another array."""
    size = np.dtype(kind).itemsize
    spare: np.ndarray = np.zeros(cells + 128 // size, kind)
    start = -spare.ctypes.data % 64 // size
    return spare[start : start + cells]
