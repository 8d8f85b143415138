"""A tree of boxes over the members' rough coordinates, which lets a search pass over most of them.

It is built at once over all members, by halving them along their widest axis, down to leaves of WIDTH. Each WIDTH
leaves make a group, and so on upwards, so that one step of a search weighs WIDTH boxes. Later members are scanned
plainly, until that has cost as much as a new tree. A box also bounds the gates inside it, which is how a new point
finds the lists that it enters. The tree is only a filter: no score depends on its shape, and it is never stored.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.boxes import AXIS, BEYOND_AXES, clear, fit, make_room
from aloof.engine.jit import inlined, inner
from aloof.engine.lanes import WIDTH, aligned
from aloof.engine.order import select
from aloof.model.arrays import Floats, Floats32, Ints, Slots

SMALLEST = 1024
WIDEST = 128
"""With fewer members, or more axes, a plain scan is as quick."""
CACHED_CELLS = 2**17
"""A scan of more waits for memory."""
LEVELS = 5

# The places in `Index.marks`.
FIRST, END = 0, 1  # The slots that the tree covers. The first is below 0 once the window has slid.
BURIED = 2  # Expired members before this slot are out of it.
TOP = 3  # The root's level, or -1 while there is no tree. The groups of level 0 hold leaves.
DEBT = 4  # Members that were scanned plainly since it was built.
SEARCHES, VISITS = 5, 6  # Since then, and the leaves that those looked into.
STARTS = 7  # And on: the number of each level's first group.

_TRIAL = 64
_NUMBER_BITS = 2**29 - 1  # What a float64 has to spare when it holds a float32.
_NOBODY = -(2**30)


class Index(NamedTuple):
    marks: Ints
    leaves: Floats32
    """For each leaf, a row of WIDTH for each axis, and then one of gates."""
    boxes: Floats32
    members: Slots
    """By place in the leaves, counted from FIRST."""
    places: Slots
    """The other way round."""

    @classmethod
    def sized(cls, capacity: int, axes: int) -> "Index":
        leaves = capacity // WIDTH + 1 if capacity > SMALLEST and 0 < axes <= WIDEST else 0
        groups, marks = leaves // (WIDTH - 1) + LEVELS if leaves else 0, np.zeros(STARTS + LEVELS, np.int64)
        marks[TOP] = -1
        cells = aligned(leaves * (axes + 1) * WIDTH), aligned(groups * (axes * AXIS + BEYOND_AXES))
        return cls(marks, *cells, *np.empty((2, leaves * WIDTH), np.int32))

    def slide(self, head: int) -> None:
        self.marks[[FIRST, END, BURIED]] -= head


@inlined
def group_at(index: Index, axes: int, level: int, group: int) -> int:
    return int((index.marks[STARTS + level] + group) * (axes * AXIS + BEYOND_AXES))


@inlined
def _cell_of(axes: int, place: int, row: int) -> int:
    return (place // WIDTH * (axes + 1) + row) * WIDTH + place % WIDTH


@inlined
def _price(members: int, axes: int) -> int:
    """Of building, in members scanned."""
    return int(members * (40 + 1000 // (axes + 1)) * (np.log2(members / WIDTH) / 8) ** 1.5)


@inlined
def is_ruled_out(index: Index) -> bool:
    return bool(index.marks[DEBT] < 0 or not len(index.members))


@inlined
def discard(index: Index) -> None:
    """The coordinates have changed. A tree that was of use comes back after a few searches."""
    marks = index.marks
    if marks[TOP] >= 0:
        marks[TOP], marks[DEBT] = -1, 2**50
    marks[SEARCHES] = 0


@inlined
def widen(index: Index, axes: int, slot: int, gate: np.float32) -> None:
    """Gates that narrow are left as they are: that only lets a few more members through."""
    marks = index.marks
    if marks[TOP] >= 0 and slot < marks[END]:
        child = int(index.places[slot - marks[FIRST]])
        member = index.leaves[_cell_of(axes, child, 0) :]
        member[axes * WIDTH] = gate
        for level in range(marks[TOP] + 1):
            child //= WIDTH
            make_room(index.boxes[group_at(index, axes, level, child // WIDTH) + child % WIDTH :], member, axes, gate)


@inlined
def upkeep(index: Index, rough: Floats32, gates: Floats32, head: int, tail: int, keys: Floats) -> int:
    """Before each search: build, mend or drop the tree. Returns the first slot that has to be scanned plainly."""
    marks, axes, members = index.marks, len(rough), tail - head
    if members < SMALLEST or not len(index.members):
        marks[TOP] = -1
        return head
    marks[SEARCHES] += 1
    if marks[TOP] >= 0 and marks[SEARCHES] == _TRIAL:
        # Without a tree, a large window is scanned for several points at once, which is cheaper for each.
        share = marks[VISITS] * WIDTH / (_TRIAL * (marks[END] - marks[FIRST]))
        if share > (0.6 if members * axes < CACHED_CELLS else 0.35):
            marks[TOP], marks[DEBT] = -1, -64 * _price(members, axes)
    marks[DEBT] += tail - max(head, marks[END]) if marks[TOP] >= 0 else members
    if marks[DEBT] > 20 * members and marks[SEARCHES] > 4 and marks[DEBT] > _price(members, axes):
        _build(index, rough, gates, head, tail, keys)
    if marks[TOP] < 0:
        return head
    for slot in range(marks[BURIED], min(head, marks[END])):
        index.leaves[_cell_of(axes, index.places[slot - marks[FIRST]], 0)] = np.inf
    marks[BURIED] = head
    return int(max(head, marks[END]))


@inner
def _build(index: Index, rough: Floats32, gates: Floats32, head: int, tail: int, keys: Floats) -> None:
    marks, members = index.marks, tail - head
    marks[FIRST], marks[END], marks[BURIED], marks[DEBT], marks[SEARCHES], marks[VISITS] = head, tail, head, 0, 0, 0
    numbers = keys.view(np.int64)
    for member in range(members):
        numbers[member] = member
    # Each run is halved until its first leaf stands alone. `places` notes where the other halves end.
    index.places[0] = members
    for start in range(0, members, WIDTH):
        stop = int(index.places[start])
        while stop - start > WIDTH:
            middle = start + _halve(rough, head, keys[start:stop])
            index.places[middle], stop = stop, middle
    _fill_leaves(index, rough, gates, head, numbers[:members])
    _fill_boxes(index, len(rough), members)


@inlined
def _halve(rough: Floats32, head: int, keys: Floats) -> int:
    """Reorder members, whose numbers are the low bits of the keys, so that they part at the edge of a leaf or group."""
    numbers, unit = keys.view(np.int64), WIDTH
    while unit * WIDTH < len(keys):
        unit *= WIDTH
    chosen, widest, samples = 0, -1.0, 12 if len(keys) <= 4 * WIDTH else 32
    for axis in range(len(rough)):
        row, total, squares = rough[axis][head:], 0.0, 0.0
        origin = np.float64(row[numbers[0] & _NUMBER_BITS])
        for sample in range(samples):
            value = row[np.uint64(numbers[np.uint64(sample * (len(keys) // samples))] & _NUMBER_BITS)] - origin
            total, squares = total + value, squares + value * value
        if squares - total * total / samples > widest:
            chosen, widest = axis, squares - total * total / samples
    row = rough[chosen][head:]
    for at in range(len(keys)):
        member = numbers[at] & _NUMBER_BITS
        numbers[at] = np.float64(row[np.uint64(member)]).view(np.int64) | member
    middle = (len(keys) + unit - 1) // unit // 2 * unit
    select(keys, middle)
    return middle


@inlined
def _fill_leaves(index: Index, rough: Floats32, gates: Floats32, head: int, numbers: Ints) -> None:
    axes = len(rough)
    for place in range(len(numbers)):
        index.members[place] = member = numbers[place] & _NUMBER_BITS
        index.places[np.uint64(member)] = place
    for row in range(axes + 1):
        source = rough[row][head:] if row < axes else gates[head:]
        for start in range(0, len(numbers), WIDTH):
            cells, members = index.leaves[_cell_of(axes, start, row) :], index.members[start : len(numbers)]
            for lane in range(WIDTH):  # A leaf that is not full repeats its last member, which keeps its box true.
                cells[lane] = source[np.uint64(members[min(lane, len(members) - 1)])] if len(source) else -1.0


@inlined
def _fill_boxes(index: Index, axes: int, members: int) -> None:
    marks, leaves, level = index.marks, index.leaves[: _cell_of(axes, (members + WIDTH - 1) // WIDTH * WIDTH, 0)], 0
    run = (axes + 1) * WIDTH  # The cells that one child covers.
    while run < len(leaves):
        children = (len(leaves) + run - 1) // run
        for child in range(children):
            group = index.boxes[group_at(index, axes, level, child // WIDTH) :]
            if child % WIDTH == 0:
                clear(group, axes)
            fit(group[child % WIDTH :], leaves[child * run : (child + 1) * run], axes)
        marks[TOP], marks[STARTS + level + 1] = level, marks[STARTS + level] + (children + WIDTH - 1) // WIDTH
        run, level = run * WIDTH, level + 1
    for place in range(members, (members + WIDTH - 1) // WIDTH * WIDTH):
        index.members[place], index.leaves[_cell_of(axes, place, 0)] = _NOBODY, np.inf
