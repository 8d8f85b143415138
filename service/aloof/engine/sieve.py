"""Finds the members that may be among a point's nearest, or whose gates it may be inside, by rough distances alone.

Blocks of WIDTH members are looked at in turn, and those with a member of interest are kept. The least distances met in
each lane belong to different members, so the n-th least of them bounds the n-th nearest, with no heap.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from aloof.engine.boxes import may_enter, rough_to_boxes
from aloof.engine.distances import Space, rough_block
from aloof.engine.index import FIRST, LEAF, LEVELS, TOP, TREES, VISITS, Index, group_at
from aloof.engine.jit import inlined, inner
from aloof.engine.lanes import (
    WIDTH,
    Lanes,
    aligned,
    at_most,
    count_bits,
    each,
    greater,
    least,
    lesser,
    load,
    prefetch,
    store,
)
from aloof.model.arrays import Floats, Floats32, Ints, Slots

PILE = -1
_INFINITE = int(np.float32(np.inf).view(np.int32))
_CLOSE_ENOUGH = 2**16  # In steps of float32: under 1%.


class Scratch(NamedTuple):
    query: Floats32
    """The rough coordinates of the point."""
    scan: Floats32
    """By slot, for a metric that works out rough distances itself."""
    lanes: Floats32
    rough: Floats32
    blocks: Ints
    """Where each kept block starts: a slot or, with its bits inverted, a leaf."""
    bounds: Floats32
    """For each level of the index, the rough distances to the boxes of the group that is being searched."""
    path: Ints
    """For each level, that group and a mask of the children whose gates the point may be inside."""
    picked: Slots
    gaps: Floats
    order: Slots

    @classmethod
    def sized(cls, capacity: int, axes: int, wanted: int) -> "Scratch":
        blocks = 3 * capacity // WIDTH + 4  # The index may hold over as many again, that have expired.
        lanes = WIDTH * 2 ** max(2, (3 * wanted // WIDTH).bit_length())
        return cls(
            np.empty(axes, np.float32),
            aligned(capacity + WIDTH),
            aligned(lanes),
            aligned(blocks * WIDTH),
            np.empty(blocks, np.int64),
            aligned(LEVELS * WIDTH),
            np.empty((LEVELS, 2), np.int64),
            np.empty(2 * capacity + 1, np.int32),
            np.empty(2 * capacity + 1),
            np.empty(lanes, np.int32),
        )


class Field(NamedTuple):
    """Where to look."""

    head: int
    plain: int
    """The members from here on are not in the index."""
    tail: int
    gates: Floats32
    """By slot. Empty if they are of no interest."""
    known: Floats32
    known_until: int
    """Rough distances to the slots before this one, if they are already worked out."""
    taken: int
    """The places at the start of `picked` and `gaps` that are to be left alone."""


@inlined
def rough_from(space: Space, scratch: Scratch, field: Field, start: int) -> Lanes:
    if start + WIDTH <= field.known_until:
        return load(field.known, start)
    return rough_block(space.norm, space.rough, start, space.rough.shape[1], scratch.query)


@inlined
def _count_within(lanes: Floats32, limit: np.float32) -> int:
    found = 0
    for start in range(0, len(lanes), WIDTH):
        found += count_bits(at_most(load(lanes, start), each(limit)))
    return found


@inner
def _tighten(lanes: Floats32, wanted: int, limit: np.float32) -> np.float32:
    """A limit that still takes in so many. It bisects on the bits, by which floats that are not negative sort."""
    low, high = np.int64(0), np.int64(np.float32(limit).view(np.int32))
    if _count_within(lanes, np.float32(0)) >= wanted:
        return np.float32(0)
    step = 2**23  # Half the limit is a good first guess, if there is one.
    while high - low > _CLOSE_ENOUGH:
        middle = max(high - step, (low + high) // 2) if high < _INFINITE else high // 2 + low // 2
        is_enough = _count_within(lanes, np.int32(middle).view(np.float32)) >= wanted
        low, high, step = low if is_enough else middle, middle if is_enough else high, 2 * step
    return np.float32(min(limit, np.int32(high).view(np.float32) * np.float32(1.001)))


@inlined
def _keep(scratch: Scratch, kept: int, block: int, rough: Lanes, limits: Lanes) -> int:
    """With no branch to mispredict."""
    row = kept * WIDTH & len(scratch.lanes) - 1
    store(scratch.lanes, row, lesser(rough, load(scratch.lanes, row)))
    store(scratch.rough, kept * WIDTH, rough)
    scratch.blocks[np.uint64(kept)] = block
    return int(kept + (at_most(rough, limits) != 0))


@inlined
def _limits(limit: np.float32, gates: Floats32, offset: int) -> Lanes:
    return greater(load(gates, offset), each(limit)) if len(gates) else each(limit)


@inlined
def _is_large_pile(field: Field, kept: int, wanted: int, limit: np.float32) -> bool:
    """Whether its earliest copies are found sooner by scanning from the head."""
    return bool(wanted and limit == 0.0 and kept * kept * 16384 > (field.tail - field.head) * wanted)


@inlined
def _scan(space: Space, scratch: Scratch, field: Field, wanted: int, limit: np.float32) -> tuple[int, np.float32]:
    rows = len(scratch.lanes) // WIDTH
    kept, due = 0, (4 if field.plain == field.head else 16) * rows if wanted else 2**40
    for start in range(field.plain, field.tail, WIDTH):
        rough = rough_from(space, scratch, field, start)
        if start + WIDTH > field.tail:
            store(scratch.bounds, 0, rough)
            store(scratch.bounds, field.tail - start, each(np.inf))
            rough = load(scratch.bounds, 0)
        kept = _keep(scratch, kept, start, rough, _limits(limit, field.gates, start))
        if kept >= due:
            limit, due = _tighten(scratch.lanes, wanted, limit), 3 * kept
            if _is_large_pile(field, kept, wanted, limit):
                return PILE, limit
    return kept, limit


@inlined
def _enter(space: Space, index: Index, scratch: Scratch, field: Field, tree: int, level: int, group: int) -> None:
    boxes = index.boxes[group_at(index, tree, len(scratch.query), level, group) :]
    bounds = rough_to_boxes(space.norm, boxes, scratch.query)
    store(scratch.bounds, level * WIDTH, bounds)
    scratch.path[level, 0] = group
    scratch.path[level, 1] = may_enter(space.norm, boxes, scratch.query, bounds) if len(field.gates) else 0


@inlined
def _descend(
    space: Space, index: Index, scratch: Scratch, field: Field, tree: int, kept: int, wanted: int, limit: np.float32
) -> tuple[int, np.float32]:
    """Nearest boxes first, which brings the limit down soonest. A box that is done with is set infinitely far."""
    axes, top, visits, due = len(scratch.query), index.trees[tree, TOP], 0, kept + 4 if wanted else 2**40
    of_leaves = index.leaves if len(field.gates) else field.gates
    level, first, base = top, kept, index.trees[tree, LEAF]
    _enter(space, index, scratch, field, tree, top, 0)
    while level <= top:
        group, bounds = scratch.path[level, 0], load(scratch.bounds, level * WIDTH)
        children = (at_most(bounds, each(limit)) | scratch.path[level, 1]) & at_most(bounds, each(3e38))
        if not children:
            level += 1
            continue
        if level or (wanted and visits < 4):
            children = children & at_most(bounds, each(least(bounds))) or children
            children &= -children
        if level:
            scratch.bounds[level * WIDTH + trailing_zeros(children)] = np.inf
            level -= 1
            _enter(space, index, scratch, field, tree, level, group * WIDTH + trailing_zeros(children))
            continue
        while children and kept < due:
            child = trailing_zeros(children)
            children, scratch.bounds[np.uint64(child)], visits = children & children - 1, np.inf, visits + 1
            leaf = base + group * WIDTH + child
            start = leaf * (axes + 1) * WIDTH
            rough = rough_block(space.norm, index.leaves, start, WIDTH, scratch.query)
            kept = _keep(scratch, kept, ~leaf, rough, _limits(limit, of_leaves, start + axes * WIDTH))
        if kept >= due:
            limit, due = _tighten(scratch.lanes, wanted, limit), kept + max(20, kept - first)
            if _is_large_pile(field, kept - first, wanted, limit):
                return PILE, limit
    index.marks[VISITS] += visits
    return kept, limit


@inlined
def _pick(space: Space, index: Index, scratch: Scratch, field: Field, kept: int, limit: np.float32, into: Slots) -> int:
    """In two flat loops, since a loop for each block would end in a mispredicted branch."""
    axes, of_leaves, blocks = len(scratch.query), index.leaves if len(field.gates) else field.gates, scratch.blocks
    masks, used, hits = scratch.rough.view(np.int64), np.uint64(0), 0
    for at in range(kept):
        block = blocks[at]
        if block >= 0:
            limits = _limits(limit, field.gates, block)
        else:
            limits = _limits(limit, of_leaves, (~block * (axes + 1) + axes) * WIDTH)
        bits = at_most(load(scratch.rough, at * WIDTH), limits)
        blocks[used], masks[used] = block, bits  # Over distances that have been read.
        used, hits = used + np.uint64(bits != 0), hits + count_bits(bits)
    turn, bits, found, width = np.uint64(0), masks[0], 0, space.points.shape[1]
    for _ in range(hits):
        block, lane, following = blocks[turn], trailing_zeros(bits), masks[turn + np.uint64(1)]
        slot = block + lane if block >= 0 else index.members[np.uint64(~block * WIDTH + lane)] + index.marks[FIRST]
        bits &= bits - 1
        turn, bits = turn + np.uint64(bits == 0), bits | following & -np.int64(bits == 0)
        for line in range(0, min(width, 64), 8):
            prefetch(space.points, slot * width + line)
        prefetch(space.points, (slot + 1) * width - 1)
        into[np.uint64(found)] = slot
        found += (slot >= field.head) & (slot < field.tail)
    return found


@inlined
def sift(
    space: Space, index: Index, scratch: Scratch, field: Field, wanted: int, limit: np.float32
) -> tuple[int, np.float32]:
    """Put in `picked` all members within the limit or their gates. Returns their number, or PILE, and the limit.

    Unless `wanted` is 0, the limit is lowered to take in little more than that many.
    """
    for start in range(0, len(scratch.lanes), WIDTH):
        store(scratch.lanes, start, each(np.inf))
    kept, limit = _scan(space, scratch, field, wanted, limit)
    for tree in range(index.marks[TREES]):
        if kept != PILE:
            kept, limit = _descend(space, index, scratch, field, tree, kept, wanted, limit)
    if kept == PILE:
        return PILE, limit
    if wanted:
        limit = _tighten(scratch.lanes, wanted, limit)
    return _pick(space, index, scratch, field, kept, limit, scratch.picked[field.taken :]), limit
