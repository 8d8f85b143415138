"""From a number's digits to the nearest float, by Eisel and Lemire's multiplication with a power of ten."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic

from aloof.engine.jit import inlined
from aloof.formats.kernels.octets import Octets, byte_at, eight_bytes

UNREAD = np.inf
"""Stands for a cell that is left to Python: text, or a number that is too long, too extreme or too near a tie."""

_U = np.uint64
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _CAPITAL_E = b"+-.09eE"
_REACH = 150  # Of the powers of ten. Within it no float is subnormal or infinite.
_OVERLONG = _U(2**64 - 1)


def _power_of_ten(power: int) -> tuple[int, int, int]:
    """Its first 128 bits in two words, rounded down, and its exponent as a float holds that."""
    point = 1024
    scaled = 10 ** max(power, 0) * 2**point // 10 ** max(-power, 0)
    bits = scaled >> (scaled.bit_length() - 128)
    return bits >> 64, bits % 2**64, scaled.bit_length() - 1 - point + 1023


_POWERS = np.array([_power_of_ten(power) for power in range(-_REACH, _REACH + 1)], _U)


@intrinsic  # type: ignore[untyped-decorator]
def _high_word(_context: Any, _left: Any, _right: Any) -> Any:
    """Of the product of two words."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), build


@inlined
def _nearest(signed: Any, power: int) -> Any:
    digits = _U(signed)  # Whole numbers pass between kernels as signed, with the same bits.
    if digits == _OVERLONG or abs(power) > _REACH:
        return UNREAD
    if power == 0 or digits == _U(0):
        return np.float64(digits)
    zeros, ten = _U(leading_zeros(digits)), _POWERS[power + _REACH]
    digits <<= zeros
    carried = _high_word(digits, ten[1])
    low = digits * ten[0] + carried
    high = _high_word(digits, ten[0]) + _U(low < carried)
    top = high >> _U(63)
    half = _U(512) << top
    rest = high & (half + half - _U(1))
    # The true product is less than 2 above these two words, which matters only beside a tie.
    if (rest == half and low == _U(0)) or (rest == half - _U(1) and low >= _U(2**64 - 2)):
        return UNREAD
    mantissa = ((high >> (_U(9) + top)) + _U(1)) >> _U(1)
    # The mantissa's leading bit adds 1 to the exponent, or 2 if rounding has carried.
    return _U(((ten[2] + _U(62) + top - zeros) << _U(52)) + mantissa).view(np.float64)


@inlined
def _append_digits(data: Octets, at: int, signed: Any) -> tuple[int, Any]:
    digits: Any = _U(signed)
    while _ZERO <= byte_at(data, at) <= _NINE:
        digits = digits * _U(10) + _U(byte_at(data, at) - _ZERO) if digits < _U(10**18) else _OVERLONG
        at += 1
    return at, digits


@inlined
def _append_eights(data: Octets, at: int, signed: Any) -> tuple[int, Any]:
    digits: Any = _U(signed)
    while at + 8 <= len(data) and digits < _U(10**11):
        word = eight_bytes(data, at) ^ _U(0x3030303030303030)
        if (word | (word + _U(0x7676767676767676))) & _U(0x8080808080808080):
            break
        word = (word * _U(10) + (word >> _U(8))) & _U(0x00FF00FF00FF00FF)
        word = (word * _U(100) + (word >> _U(16))) & _U(0x0000FFFF0000FFFF)
        digits = digits * _U(10**8) + ((word * _U(10_000) + (word >> _U(32))) & _U(0xFFFFFFFF))
        at += 8
    return at, digits


@inlined
def read_number(data: Octets, start: int) -> tuple[int, float]:
    """The end and the value of the longest number, as JSON spells one, that starts here. None ends at `start`."""
    is_negative = byte_at(data, start) == _MINUS
    first = start + is_negative
    at, digits = _append_digits(data, first, _U(0))
    if at == first or (at > first + 1 and byte_at(data, first) == _ZERO):
        return start, UNREAD
    power = 0
    if byte_at(data, at) == _POINT and _ZERO <= byte_at(data, at + 1) <= _NINE:
        first = at + 1
        at, digits = _append_eights(data, first, digits)
        at, digits = _append_digits(data, at, digits)
        power = first - at
    if byte_at(data, at) == _E or byte_at(data, at) == _CAPITAL_E:
        sign = byte_at(data, at + 1)
        first = at + 1 + (sign == _PLUS) + (sign == _MINUS)
        end, stated = _append_digits(data, first, _U(0))
        if end > first:
            at, power = end, power + np.int64(min(stated, _U(2**40))).item() * (-1 if sign == _MINUS else 1)
    return at, _nearest(digits, power) * (1 - 2 * is_negative)
