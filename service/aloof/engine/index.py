"""A tree of boxes over the members' rough coordinates, which lets a search pass over most of them.

It is built at once over all members, by halving them along their widest axis, down to leaves of WIDTH. Each WIDTH
leaves make a group, and so on upwards, so that one step of a search weighs WIDTH boxes. Later members are scanned
plainly, until that has cost as much as a new tree. While they are few, they get a tree of their own. A box
also bounds the gates inside it, which is how a new point finds the lists that it enters. A tree is only a filter: no
score depends on its shape, and it is never stored.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from aloof.engine.boxes import AXIS, BEYOND_AXES, clear, fit, make_room, rough_to_boxes
from aloof.engine.jit import inlined, inner
from aloof.engine.lanes import WIDTH, aligned, at_most, each, least
from aloof.engine.order import select
from aloof.model.arrays import Floats, Floats32, Ints, Slots

SMALLEST = 1024
WIDEST = 128
"""With fewer members, or more axes, a plain scan is as quick."""
CACHED_CELLS = 2**17
"""A scan of more waits for memory."""
LEVELS = 5
TRIAL = 64
"""The searches by which a tree is judged."""

# The places in `Index.marks`.
FIRST, SPLIT, END = range(3)  # The slots of the main tree, then of the later one. Slides take them below 0.
BURIED = 3  # Expired members before this slot are out of the trees.
TREES = 4  # How many there are.
DEBT = 5  # Members that were scanned plainly since the last was built.
SEARCHES, VISITS = 6, 7  # Since then, and the leaves that those looked into.
SHARED = 8  # Set while other threads search the trees, which rules out a new one.

# The places in a row of `Index.trees`.
LEAF = 0  # The number of its first.
TOP = 1  # The root's level. The groups of level 0 hold leaves.
STARTS = 2  # And on: the number of each level's first group.

_LATER_SHARE = 7
_NUMBER_BITS = 2**29 - 1  # What a float64 has to spare when it holds a float32.
_NOBODY = -(2**30)


class Index(NamedTuple):
    marks: Ints
    trees: Ints
    leaves: Floats32
    """For each leaf, a row of WIDTH for each axis, and then one of gates."""
    boxes: Floats32
    members: Slots
    """By place in the leaves, counted from FIRST."""
    places: Slots
    """The other way round."""

    @classmethod
    def sized(cls, capacity: int, axes: int) -> "Index":
        leaves = (capacity + capacity // _LATER_SHARE) // WIDTH + 2 if capacity > SMALLEST and 0 < axes <= WIDEST else 0
        groups = leaves // (WIDTH - 1) + 2 * LEVELS if leaves else 0
        marks = np.zeros(SHARED + 1, np.int64), np.zeros((2, STARTS + LEVELS + 1), np.int64)
        cells = aligned(leaves * (axes + 1) * WIDTH), aligned(groups * (axes * AXIS + BEYOND_AXES))
        return cls(*marks, *cells, *np.empty((2, leaves * WIDTH), np.int32))

    def slide(self, head: int) -> None:
        self.marks[[FIRST, SPLIT, END, BURIED]] -= head


@inlined
def group_at(index: Index, tree: int, axes: int, level: int, group: int) -> int:
    return int((index.trees[tree, STARTS + level] + group) * (axes * AXIS + BEYOND_AXES))


@inlined
def _cell_of(axes: int, place: int, row: int) -> int:
    return (place // WIDTH * (axes + 1) + row) * WIDTH + place % WIDTH


@inlined
def _price(members: int, axes: int) -> int:
    """Of building, in members scanned."""
    return int(members * (40 + 1000 // (axes + 1)) * (np.log2(members / WIDTH) / 8) ** 1.5)


@inlined
def _drop_if_useless(marks: Ints, members: int, axes: int) -> None:
    """Without a tree, a large window is scanned for several points at once, which is cheaper for each."""
    most = (0.6 if members * axes < CACHED_CELLS else 0.35) * marks[SEARCHES] * (marks[END] - marks[FIRST])
    if marks[TREES] and marks[SEARCHES] >= TRIAL and marks[VISITS] * WIDTH > most:
        marks[TREES], marks[DEBT] = 0, -max(64 * _price(members, axes), 16 * marks[SEARCHES] * members)


@inlined
def discard(index: Index, members: int, axes: int) -> None:
    """The coordinates have changed. A tree that was of use comes back after a few searches."""
    marks = index.marks
    _drop_if_useless(marks, members, axes)
    if marks[TREES]:
        marks[TREES], marks[DEBT] = 0, 2**50
    marks[SEARCHES] = 0


@inlined
def first_plain(index: Index, head: int) -> int:
    """The first slot that has to be scanned plainly."""
    return int(max(head, index.marks[END]) if index.marks[TREES] else head)


@inlined
def expect(index: Index, head: int, tail: int, searches: int) -> None:
    """So many will be made with no upkeep between them."""
    index.marks[DEBT] += searches * (tail - first_plain(index, head))
    index.marks[SEARCHES] += searches * (not index.marks[TREES])


@inlined
def leaf_near(index: Index, norm: int, query: Floats32) -> int:
    """In the main tree. Points that have the same leaf, or one close by, look into much the same leaves."""
    child = 0
    for level in range(index.trees[0, TOP], -1, -1):
        bounds = rough_to_boxes(norm, index.boxes[group_at(index, 0, len(query), level, child) :], query)
        child = child * WIDTH + trailing_zeros(at_most(bounds, each(least(bounds))))
    return int(child)


@inlined
def widen(index: Index, axes: int, slot: int, gate: np.float32) -> None:
    """Gates that narrow are left as they are: that only lets a few more members through."""
    marks = index.marks
    if marks[TREES] and slot < marks[END]:
        tree, place = int(slot >= marks[SPLIT]), index.places[slot - marks[FIRST]]
        member, child = index.leaves[_cell_of(axes, place, 0) :], place // WIDTH - index.trees[tree, LEAF]
        member[axes * WIDTH] = gate
        for level in range(index.trees[tree, TOP] + 1):
            box = group_at(index, tree, axes, level, child // WIDTH) + child % WIDTH
            make_room(index.boxes[box:], member, axes, gate)
            child //= WIDTH


@inlined
def upkeep(index: Index, rough: Floats32, gates: Floats32, head: int, tail: int, keys: Floats) -> None:
    """Before each search: build, mend or drop the trees."""
    marks, axes, members = index.marks, len(rough), tail - head
    if members < SMALLEST or not len(index.members):
        marks[TREES] = 0
        return
    _drop_if_useless(marks, members, axes)
    plain = tail - first_plain(index, head)
    marks[SEARCHES] += 1
    marks[DEBT] += plain
    if marks[DEBT] > 20 * plain and marks[SEARCHES] > 4 and not marks[SHARED]:
        later = tail - marks[SPLIT]
        is_later = marks[TREES] > 0 and SMALLEST < later <= members // _LATER_SHARE
        if marks[DEBT] > _price(later if is_later else members, axes):
            _build(index, int(is_later), rough, gates, marks[SPLIT] if is_later else head, tail, keys)
    if marks[TREES]:
        for slot in range(marks[BURIED], min(head, marks[END])):
            index.leaves[_cell_of(axes, index.places[slot - marks[FIRST]], 0)] = np.inf
        marks[BURIED] = head


@inner
def _build(index: Index, tree: int, rough: Floats32, gates: Floats32, first: int, tail: int, keys: Floats) -> None:
    marks, main, members, numbers = index.marks, index.trees[0], tail - first, keys.view(np.int64)
    if tree:
        index.trees[1, LEAF] = (first - marks[FIRST] + WIDTH - 1) // WIDTH
        index.trees[1, STARTS] = main[STARTS + main[TOP] + 1]
    else:
        marks[FIRST], marks[SPLIT], marks[BURIED] = first, tail, first
    marks[TREES], marks[END], marks[DEBT], marks[SEARCHES], marks[VISITS] = tree + 1, tail, 0, 0, 0
    for member in range(members):
        numbers[member] = member
    # Each run is halved until its first leaf stands alone. Meanwhile its places note where the other halves end.
    ends = index.places[first - marks[FIRST] :]
    ends[0] = members
    for start in range(0, members, WIDTH):
        stop = int(ends[start])
        while stop - start > WIDTH:
            middle = start + _halve(rough, first, keys[start:stop])
            ends[middle], stop = stop, middle
    _fill_leaves(index, index.trees[tree, LEAF] * WIDTH, rough, gates, first, numbers[:members])
    _fill_boxes(index, tree, len(rough), members)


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
def _fill_leaves(index: Index, base: int, rough: Floats32, gates: Floats32, first: int, numbers: Ints) -> None:
    axes, offset = len(rough), first - index.marks[FIRST]
    for at in range(len(numbers)):
        numbers[at] &= _NUMBER_BITS
        index.members[np.uint64(base + at)] = numbers[at] + offset
        index.places[np.uint64(numbers[at] + offset)] = base + at
    for row in range(axes + 1):
        source = rough[row][first:] if row < axes else gates[first:]
        for start in range(0, len(numbers), WIDTH):
            cells, members = index.leaves[_cell_of(axes, base + start, row) :], numbers[start:]
            for lane in range(WIDTH):  # A leaf that is not full repeats its last member, which keeps its box true.
                cells[lane] = source[np.uint64(members[min(lane, len(members) - 1)])] if len(source) else -1.0


@inlined
def _fill_boxes(index: Index, tree: int, axes: int, members: int) -> None:
    own, level = index.trees[tree], 0
    base, places = own[LEAF] * WIDTH, (members + WIDTH - 1) // WIDTH * WIDTH
    leaves = index.leaves[_cell_of(axes, base, 0) : _cell_of(axes, base + places, 0)]
    run = (axes + 1) * WIDTH  # The cells that one child covers.
    while run < len(leaves):
        children = (len(leaves) + run - 1) // run
        for child in range(children):
            group = index.boxes[group_at(index, tree, axes, level, child // WIDTH) :]
            if child % WIDTH == 0:
                clear(group, axes)
            fit(group[child % WIDTH :], leaves[child * run : (child + 1) * run], axes)
        own[TOP], own[STARTS + level + 1] = level, own[STARTS + level] + (children + WIDTH - 1) // WIDTH
        run, level = run * WIDTH, level + 1
    for place in range(base + members, base + places):
        index.members[place], index.leaves[_cell_of(axes, place, 0)] = _NOBODY, np.inf
