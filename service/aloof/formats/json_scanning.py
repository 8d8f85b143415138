"""JSON batches in their usual shapes, with no object made for a value. None leaves a body to `json_bodies`."""

import re
from contextlib import suppress
from typing import TextIO

import numpy as np
from jiter import from_json

from aloof.formats.json_bodies import refuse_hopeless
from aloof.formats.kernels.json_cells import scan_objects, scan_rows
from aloof.formats.scanned import Body, Grid, can_scan
from aloof.formats.table import ReadOptions, Table, check_size
from aloof.model import limits
from aloof.model.errors import TooLarge

_NAME = rb'"(?:[^"\\]++|\\.)*+"'
_UP_TO_ROWS = re.compile(
    (rb' \{ "columns" : (\[ %b(?: , %b)*+ \]) , "rows" :' % (_NAME, _NAME)).replace(b" ", rb"[ \t\r\n]*+")
)
_LIST = re.compile(rb"[ \t\r\n]*+\[")
_HEAD_BYTES = 2**18
_WIDENINGS = 8


def scan_json(body: Body, options: ReadOptions) -> Table | None:
    refuse_hopeless(body)
    if head := _UP_TO_ROWS.match(body.content, 0, _HEAD_BYTES):
        return _from_rows(body, head, options)
    return _from_objects(body, not _LIST.match(body.content, 0, _HEAD_BYTES), options)


def scan_ndjson(body: Body, options: ReadOptions) -> Table | None:
    refuse_hopeless(body)
    return _from_objects(body, True, options)


def scan_json_file(text: TextIO, options: ReadOptions) -> Table | None:
    """For a file no larger than a request. With None, it is left where it was."""
    start = text.tell()
    with suppress(TooLarge):  # A file may have more rows.
        if (table := scan_json(Body(text.read().encode()), options)) is not None:
            return table
    text.seek(start)
    return None


def _from_rows(body: Body, head: re.Match[bytes], options: ReadOptions) -> Table | None:
    try:
        names = from_json(head[1])
    except ValueError:
        return None
    if not can_scan(room := max(body.count("[") - 2, 0), len(names)):
        return None
    grid = Grid(len(names), room)
    rows = scan_rows(body.data, head.end(), grid.numbers, grid.spans)
    return Table(names, grid.columns(body, rows, is_json=True), rows, options) if rows > 0 else None


def _from_objects(body: Body, by_line: bool, options: ReadOptions) -> Table | None:
    room, width, places = body.count("{"), 0, np.empty((limits.FIELDS + 1, 2), np.int32)
    for _ in range(_WIDENINGS):
        if not can_scan(room, width):
            break
        grid = Grid(width, room)
        rows, width = scan_objects(body.data, by_line, places, grid.numbers, grid.spans, grid.lines)
        if rows < 0 and 0 < width <= limits.FIELDS:
            continue
        names = from_json(b"[%b]" % b",".join(body.content[start:stop] for start, stop in places[:width].tolist()))
        check_size(0, different := len(set(names)))  # Escapes can spell one name in several ways.
        if rows < 2 or different < width:  # A lone object has no line, and may not be a point.
            break
        lines = grid.lines[:rows].data if by_line else None
        return Table(names, grid.columns(body, rows, is_json=True), rows, options, lines=lines)
    return None
