"""The cells of CSV in which each row is one line of the full width, and no quoted cell holds a quote."""

import numpy as np

from aloof.engine.jit import inlined, kernel
from aloof.formats.kernels.decimals import UNREAD, read_number
from aloof.formats.kernels.octets import CR, GIVEN_UP, LF, QUOTE, SPACE, Octets, Spans, after_line_end, byte_at
from aloof.model.arrays import Floats, Ints
from aloof.model.limits import TEXT_LENGTH


@inlined
def _end_of_cell(data: Octets, at: int, closer: int) -> int:
    while at < len(data) and data[at] != closer and data[at] != LF and data[at] != CR:
        at += 1
    return at


@kernel
def scan_lines(data: Octets, at: int, line: int, separator: int, numbers: Floats, spans: Spans, lines: Ints) -> int:
    """Returns the number of rows. `numbers` and `spans` go by column, and then by row."""
    width, row = len(numbers), 0
    while at < len(data):
        if after_line_end(data, at) > at:
            at, line = after_line_end(data, at), line + 1
            continue
        if row == len(lines):
            return GIVEN_UP
        is_filled = False
        for column in range(width):
            if column:
                if byte_at(data, at) != separator:
                    return GIVEN_UP
                at += 1
            while byte_at(data, at) == SPACE:
                at += 1
            is_quoted = byte_at(data, at) == QUOTE
            start = at + is_quoted
            end, number = read_number(data, start)
            stop = _end_of_cell(data, end, QUOTE if is_quoted else separator)
            if stop - start > TEXT_LENGTH or (is_quoted and byte_at(data, stop) != QUOTE):
                return GIVEN_UP
            numbers[column, row] = np.nan if stop == start else number if stop == end else UNREAD
            spans[column, row, 0], spans[column, row, 1] = start, stop
            is_filled |= stop > start and SPACE < byte_at(data, start) < 128
            at = stop + is_quoted
        if not is_filled or (at < len(data) and after_line_end(data, at) == at):
            return GIVEN_UP
        lines[row] = line
        row += 1
    return row
