"""Sorted lists of neighbours, changed eight entries at a time, with no branch to mispredict.

A list's row is a multiple of STEP long, and its unused distances are infinite.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros

from aloof.engine.jit import inlined
from aloof.engine.lanes import aligned, call_llvm, count_bits, instruction, intrinsic, prefetch
from aloof.engine.window import move
from aloof.model.arrays import Floats, Slots

STEP = 8
_INT = ir.IntType(32)


def row_length(k: int) -> int:
    """More to spare makes each list dearer to keep; fewer makes expiry leave it short more often."""
    return -(-(k + max(4, k // 2)) // STEP) * STEP


def rows(count: int, length: int, kind: type) -> np.ndarray:
    return aligned(count * length, kind).reshape(count, length)


def slid_rows(array: np.ndarray, head: int, tail: int, capacity: int) -> np.ndarray:
    """As `slid`."""
    target = array if len(array) == capacity else rows(capacity, array.shape[1], array.dtype.type)
    move(array[head:tail], target[: tail - head])
    return target


def _cells(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), ir.VectorType(kind, STEP).as_pointer())


def _each(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, STEP)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, STEP)(None))


@intrinsic
def _at_most(_context: Any, array: Any, offset: Any, limit: Any) -> Any:
    def emit(builder: Any, data: Any, at: Any, value: Any) -> Any:
        compare = builder.fcmp_ordered if isinstance(array.dtype, types.Float) else builder.icmp_signed
        bits = compare("<=", builder.load(_cells(builder, data, at, value.type), align=4), _each(builder, value))
        return builder.zext(builder.bitcast(bits, ir.IntType(STEP)), ir.IntType(64))

    return instruction(types.int64(array, types.int64, array.dtype), emit)


def _shift(array: Any, by: int) -> Any:
    """Of the STEP cells at an offset, those from `first` on take the value that lies `by` places further.

    One of them takes it from the STEP cells `beside`. Reading across a row's end instead would wait for memory.
    """
    kind = ir.DoubleType() if array.dtype.bitwidth == 64 else ir.FloatType()
    lanes = ir.VectorType(_INT, STEP)

    def emit(builder: Any, data: Any, offset: Any, beside: Any, first: Any) -> None:
        old, other = (builder.load(_cells(builder, data, at, kind), align=4) for at in (offset, beside))
        new = builder.shuffle_vector(old, other, lanes([(lane + by) % (2 * STEP) for lane in range(STEP)]))
        # Without the fence this becomes a masked store, which some CPUs take ten times as long over.
        old = call_llvm(builder, f"arithmetic.fence.v{STEP}f{array.dtype.bitwidth}", old.type, old)
        moved = builder.icmp_signed(">=", lanes(list(range(STEP))), _each(builder, first))
        builder.store(builder.select(moved, new, old), _cells(builder, data, offset, kind), align=4)

    return instruction(types.void(array, types.int64, types.int64, types.int32), emit)


@intrinsic
def _make_room(_context: Any, array: Any, offset: Any, beside: Any, first: Any) -> Any:
    return _shift(array, -1)


@intrinsic
def _close_up(_context: Any, array: Any, offset: Any, beside: Any, first: Any) -> Any:
    return _shift(array, 1)


@inlined
def prefetch_row(slots: Slots, distances: Floats, row: int) -> None:
    """Its first 32 entries."""
    start = row * slots.shape[1]
    for line in range(4):
        prefetch(distances, start + 8 * line)
    for line in range(2):
        prefetch(slots, start + 16 * line)


@inlined
def insert_latest(slots: Slots, distances: Floats, slot: int, gap: float) -> None:
    """After its equals. The gap has to be less than the row's last."""
    at = 0
    for start in range(0, len(slots), STEP):
        at += count_bits(_at_most(distances, start, gap))
    for start in range(len(slots) - STEP, -1, -STEP):
        before = max(start - STEP, 0)
        _make_room(slots, start, before, at + 1 - start)
        _make_room(distances, start, before, at + 1 - start)
    slots[np.uint64(at)], distances[np.uint64(at)] = slot, gap


@inlined
def drop_expired(slots: Slots, distances: Floats, length: int, head: int) -> int:
    """Returns the new length."""
    for part in range((length - 1) // 32 * 32, -1, -32):
        expired = 0
        for start in range(0, min(32, len(slots) - part), STEP):
            expired |= _at_most(slots, part + start, head - 1) << start
        expired &= (1 << min(32, length - part)) - 1
        while expired:
            at = 63 - leading_zeros(expired)
            for start in range(part, len(slots), STEP):
                after = min(start + STEP, len(slots) - STEP)
                _close_up(slots, start, after, part + at - start)
                _close_up(distances, start, after, part + at - start)
            distances[len(distances) - 1] = np.inf
            expired, length = expired ^ 1 << at, length - 1
    return length
