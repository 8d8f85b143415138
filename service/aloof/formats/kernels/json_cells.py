"""The cells of JSON whose points are flat. `numbers` and `spans` go by column, and then by row."""

import numpy as np

from aloof.engine.jit import inlined, inner, kernel
from aloof.formats.kernels.decimals import UNREAD, read_number
from aloof.formats.kernels.octets import (
    COMMA,
    CR,
    GIVEN_UP,
    LF,
    QUOTE,
    SPACE,
    TAB,
    Octets,
    Spans,
    after_line_end,
    byte_at,
    occurrences,
)
from aloof.model.arrays import Floats, Ints

_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT, _COLON, _BACKSLASH, _U, _D = b"[]{}:\\ud"
_IS_ESCAPE = np.isin(np.arange(257), list(b'"\\/bfnrt'))  # The last is for the end of the data.
_IS_SPACE = np.isin(np.arange(257), [SPACE, TAB, LF, CR])
_IS_HEX = np.isin(np.arange(257), list(b"0123456789abcdefABCDEF"))
_WORDS = np.frombuffer(b"null\0\0true\0\0false\0NaN\0\0\0", np.uint8).reshape(4, 6)
_WORD_VALUES = np.array([np.nan, 1, 0, np.nan])
_LONGEST_NUMBER = 400


@inlined
def _skip_space(data: Octets, at: int) -> int:
    while _IS_SPACE[byte_at(data, at)]:
        at += 1
    return at


@inlined
def _after(data: Octets, at: int, mark: int) -> int:
    """Past this mark and the space around it. Having given up is passed on, as no byte is there."""
    at = _skip_space(data, at)
    return _skip_space(data, at + 1) if byte_at(data, at) == mark else GIVEN_UP


@inner
def _end_of_string(data: Octets, at: int) -> int:
    if byte_at(data, at) != QUOTE:
        return GIVEN_UP
    at += 1
    while byte_at(data, at) != QUOTE:
        if byte_at(data, at) < SPACE:
            return GIVEN_UP
        if byte_at(data, at) == _BACKSLASH:
            at += 1
            if byte_at(data, at) == _U:
                for digit in range(1, 5):
                    if not _IS_HEX[byte_at(data, at + digit)]:
                        return GIVEN_UP
                if byte_at(data, at + 1) | 32 == _D:  # Perhaps half of a pair.
                    return GIVEN_UP
            elif not _IS_ESCAPE[byte_at(data, at)]:
                return GIVEN_UP
        at += 1
    return at + 1


@inner
def _read_word(data: Octets, at: int) -> tuple[int, float]:
    for word in range(len(_WORDS)):
        length = 0
        while _WORDS[word, length] and _WORDS[word, length] == byte_at(data, at + length):
            length += 1
        if not _WORDS[word, length]:
            return at + length, _WORD_VALUES[word]
    return GIVEN_UP, UNREAD


@inlined
def _read_value(data: Octets, at: int) -> tuple[int, float]:
    end, number = read_number(data, at)
    if end > at:
        return end if end - at <= _LONGEST_NUMBER else GIVEN_UP, number
    return (_end_of_string(data, at), UNREAD) if byte_at(data, at) == QUOTE else _read_word(data, at)


@kernel
def scan_rows(data: Octets, at: int, numbers: Floats, spans: Spans) -> int:
    """From the list of rows to the end of the object that it is last in. Returns the number of rows."""
    width, room = numbers.shape
    for row in range(room):
        at = _after(data, at, COMMA if row else _OPEN_LIST)
        for column in range(width):
            start = _after(data, at, COMMA if column else _OPEN_LIST)
            at, numbers[column, row] = _read_value(data, start)
            spans[column, row, 0], spans[column, row, 1] = start, at
        at = _after(data, at, _CLOSE_LIST)
        if byte_at(data, at) != COMMA:
            return row + 1 if _after(data, _after(data, at, _CLOSE_LIST), _CLOSE_OBJECT) == len(data) else GIVEN_UP
    return GIVEN_UP


@inlined
def _is_name(data: Octets, at: int, names: Spans, column: int) -> bool:
    start, length = names[column, 0], names[column, 1] - names[column, 0]
    same = 0
    while same < length and byte_at(data, start + same) == byte_at(data, at + same):
        same += 1
    return bool(same == length)


@inlined
def _to_next_line(data: Octets, at: int, line: int) -> tuple[int, int]:
    """The start and the number of the next line that is filled."""
    while True:
        if after_line_end(data, at) > at:
            at, line = after_line_end(data, at), line + 1
        elif byte_at(data, at) == SPACE or byte_at(data, at) == TAB:
            at += 1
        else:
            return at, line


@kernel
def scan_objects(
    data: Octets, by_line: bool, names: Spans, numbers: Floats, spans: Spans, lines: Ints
) -> tuple[int, int]:
    """A list of objects, or one a line. Returns the numbers of rows and of names.

    It gives up after the first object for whose names there are too few columns, and once `names` is full.
    """
    width, room = numbers.shape
    at, line = _to_next_line(data, 0, 1) if by_line else (_after(data, 0, _OPEN_LIST), 0)
    known, patience = 0, 2**26 + 4 * len(data)  # Names in no order must not cost their number squared in each row.
    for row in range(room):
        if byte_at(data, at) != _OPEN_OBJECT:
            break
        for column in range(width):
            numbers[column, row], spans[column, row, 0], spans[column, row, 1] = np.nan, 0, 0
        first, column, lines[row] = at, -1, line
        while column < 0 or byte_at(data, at) == COMMA:
            at = _skip_space(data, at + 1)
            for _ in range(known):
                column = column + 1 if column + 1 < known else 0
                if _is_name(data, at, names, column):
                    break
                patience -= names[column, 1] - names[column, 0]
            else:
                column, names[known, 0], names[known, 1] = known, at, _end_of_string(data, at)
                if names[known, 1] == GIVEN_UP:
                    return GIVEN_UP, 0
                known += 1
            start = _after(data, at + names[column, 1] - names[column, 0], _COLON)
            at, number = _read_value(data, start)
            if at == GIVEN_UP or patience < 0 or (column < width and spans[column, row, 1]):
                return GIVEN_UP, 0
            if known == len(names):
                return GIVEN_UP, known
            if column < width:
                numbers[column, row], spans[column, row, 0], spans[column, row, 1] = number, start, at
            at = _skip_space(data, at)
        if byte_at(data, at) != _CLOSE_OBJECT:
            break
        if known > width:
            return GIVEN_UP, known
        if by_line:
            if occurrences(data, first, at, LF) or occurrences(data, first, at, CR):
                break
            at, line = _to_next_line(data, at + 1, line)
            if at == len(data):
                return row + 1, known
            if line == lines[row]:
                break
        elif _after(data, at + 1, _CLOSE_LIST) == len(data):
            return row + 1, known
        else:
            at = _after(data, at + 1, COMMA)
    return GIVEN_UP, 0
