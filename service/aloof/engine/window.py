"""The sliding window, by count and by age.

Members lie in order of arrival in the slots from `head` to `tail`. So the lower slot is the earlier point, a slot
below `head` has expired, and a scan is one run of memory. Slot `tail` is the probe, which holds the point being
scored: to learn it is to move `tail` on. When the arrays run out, the members slide back to slot 0.
"""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from aloof.engine.jit import inlined
from aloof.engine.legend import Legend
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.config import StreamConfig
from aloof.model.times import DAY, duration

Ticks = NDArray[np.uint32]
A = TypeVar("A", bound=np.ndarray)

# The places in `Members.marks`.
HEAD, TAIL = 0, 1
CLOCK = 2  # The latest believable time.
LEFT = 3  # How many members have ever expired.
STREAK = 4  # Points offered since the window was last empty: the progress of warm-up.
SEEDING = 5  # Set if the window began frozen, and so has to learn its reference first.
SKIPS = 6  # The rows of `Members.skips` in use.
PROBE_SEQ, PROBE_TIME = 7, 8

LEARN_ALL, LEARN_INLIERS, LEARN_NONE = range(3)
LARGE = 2**16
"""From here a window gets all its slots, which take no memory until used. Growing would need the old and the new."""
_MOVED_BYTES = 2**19
"""At a time, since NumPy first copies what overlaps its target."""
NO_TIME = -(2**62)
FUTURE = DAY  # Further ahead than any time zone.


class Members(NamedTuple):
    columns: Floats
    """One row a feature, one column a slot."""
    ticks: Ticks
    """The low 32 bits of each time, which span 71 minutes."""
    skips: Ints
    """What seldom changes from one member to the next. A row holds a member's number among all that were ever learnt
    and, from that member on, how far the seqs are ahead of the numbers, and the high bits of the times."""
    marks: Ints
    latest: Floats
    """The last point learnt, which outlives its place in the window."""
    size: int
    age: int
    """0 for no limit."""
    learn: int
    sensitivity: float


class Points(NamedTuple):
    """Points on their way in."""

    values: Floats
    times: Ints
    seqs: Ints
    arrived: int
    read_only: bool
    learning: bool = True
    """False keeps these points out of the window, whatever the config says."""
    explain: bool = False
    """Whether the nearest points are wanted for every point. They always are for outliers."""


class Stretch(NamedTuple):
    """Consecutive members."""

    columns: Floats
    ticks: Ticks


class Earlier(NamedTuple):
    """The oldest members of a window, which its state leaves out."""

    members: int = 0
    stretches: Iterable[Stretch] = ()


NONE_EARLIER = Earlier()


class WindowState(Struct, frozen=True):
    """The members alone, in the form of `Members`."""

    columns: Floats
    ticks: Ticks
    skips: Ints
    marks: Ints
    latest: Floats

    @classmethod
    def empty(cls) -> "WindowState":
        marks = np.array([0, 0, NO_TIME, 0, 0, 0, 0, 0, 0])
        return cls(np.empty((0, 0)), np.empty(0, np.uint32), np.empty((0, 3), np.int64), marks, np.empty(0))

    @property
    def first(self) -> int:
        """The number of the oldest member."""
        return int(self.marks[LEFT])

    def _by_member(self, column: int) -> Ints:
        numbers = self.marks[LEFT] + np.arange(len(self.ticks))
        by_member: Ints = self.skips[np.searchsorted(self.skips[:, 0], numbers, side="right") - 1, column]
        return by_member

    @property
    def seqs(self) -> Ints:
        seqs: Ints = self.marks[LEFT] + np.arange(len(self.ticks)) + self._by_member(1)
        return seqs

    @property
    def times(self) -> Ints:
        return self._by_member(2) << 32 | self.ticks

    def only(self, kept: Bools) -> "WindowState":
        """The others count as having left."""
        marks = self.marks.copy()
        marks[LEFT] += np.count_nonzero(~kept)
        numbers = marks[LEFT] + np.arange(np.count_nonzero(kept))
        skips = np.column_stack((numbers, self.seqs[kept] - numbers, self._by_member(2)[kept]))
        skips = skips[np.diff(skips[:, 1:], axis=0, prepend=skips[:1, 1:] - 1).any(axis=1)]
        return WindowState(np.ascontiguousarray(self.columns[:, kept]), self.ticks[kept], skips, marks, self.latest)


def slid(array: A, head: int, tail: int, capacity: int, axis: int = 0) -> A:
    """An array of `capacity` slots along `axis` that starts with these; the same array where it has that size."""
    source = array.swapaxes(0, axis)[head:tail]
    if array.shape[axis] != capacity or not array.flags.owndata:
        array = np.zeros((*array.shape[:axis], capacity, *array.shape[axis + 1 :]), array.dtype)  # type: ignore[assignment]
    elif not head:
        return array
    move(source, array.swapaxes(0, axis)[: tail - head])
    return array


def move(source: np.ndarray, target: np.ndarray) -> None:
    """To lower slots, which may overlap."""
    if source.dtype.names:  # NumPy copies records a field at a time.
        source, target = source.view(np.uint8), target.view(np.uint8)
    step = 1 + len(source) * _MOVED_BYTES // (source.nbytes + 1)
    for start in range(0, len(source), step):
        target[start : start + step] = source[start : start + step]


def most_slots(size: int, batch: int = 1) -> int:
    """There may be very many small windows that get a point at a time. They are cheap to slide."""
    spare = max(min(size // 8, LARGE // 4), size // 32) if size > 4096 else size // 64
    return size + max(spare, 2048 if 32 <= batch <= 2048 else 0) + 64


def _slots_for(held: int, size: int, batch: int = 1) -> int:
    most = most_slots(size, batch)
    return most if held > LARGE else min(2 * held + 64, most)


def _joined(earlier: Earlier, state: WindowState, size: int) -> Stretch:
    """In the arrays that the window will keep, so that it is never in memory twice."""
    slots, start = _slots_for(earlier.members + len(state.ticks), size), 0
    whole = Stretch(np.zeros((len(state.columns), slots)), np.zeros(slots, np.uint32))
    for columns, ticks in chain(earlier.stretches, [Stretch(state.columns, state.ticks)]):
        span = slice(start, start := start + len(ticks))
        whole.columns[:, span], whole.ticks[span] = columns, ticks
    return whole


class Window:
    def __init__(
        self, config: StreamConfig, state: WindowState, legend: Legend | None = None, earlier: Earlier = NONE_EARLIER
    ) -> None:
        self.legend = legend or Legend()
        size, held = config.window.size, earlier.members + len(state.ticks)
        marks = state.marks.copy()
        marks[HEAD], marks[TAIL] = max(0, held - size), held
        marks[SKIPS] = len(state.skips)
        marks[LEFT] += marks[HEAD]
        age = duration(config.window.age) if config.window.age else 0
        learn = ("all", "inliers", "none").index(config.learn)
        marks[SEEDING] &= learn == LEARN_NONE
        self.members = Members(
            *(_joined(earlier, state, size) if earlier.members else Stretch(state.columns[:], state.ticks[:])),
            state.skips[:],
            marks,
            state.latest.copy(),
            size,
            age,
            learn,
            float(config.alerting.sensitivity),
        )
        self.slide()

    def __len__(self) -> int:
        return int(self.members.marks.item(TAIL) - self.members.marks.item(HEAD))

    @property
    def span(self) -> slice:
        return slice(int(self.members.marks[HEAD]), int(self.members.marks[TAIL]))

    @property
    def numbers(self) -> range:
        """Of the members, among all that were ever learnt."""
        return range(first := self.members.marks.item(LEFT), first + len(self))

    @property
    def capacity(self) -> int:
        return len(self.members.ticks)

    def would_expire(self, time: int) -> bool:
        """Whether a point with this time could push a member out by age."""
        members = self.members
        if not members.age or not len(self):
            return False
        high = members.skips[self._skips_in_use().start, 2]
        return bool((high << 32 | members.ticks[members.marks[HEAD]]) + members.age <= max(time, members.marks[CLOCK]))

    def slide(self, batch: int = 1) -> None:
        """Make room. Memory follows the members, and the spare slots spread a slide's cost over many points."""
        members, span = self.members, self.span
        move = span.start, span.stop, _slots_for(len(self), members.size, batch)
        skips = self._skips_in_use()
        used = skips.stop - skips.start
        self.members = members._replace(
            columns=slid(members.columns, *move, axis=1),
            ticks=slid(members.ticks, *move),
            skips=slid(members.skips, skips.start, skips.stop, 2 * used + 8),
        )
        members.marks[[HEAD, TAIL, SKIPS]] = 0, len(self), used

    def room(self, points: int) -> int:
        """How many of these can be learnt before a slide, with no need to ask `has_room` for each."""
        members, used = self.members, self.members.marks.item(SKIPS)
        if used + (points := min(points, self.capacity - 1 - self.span.stop)) > len(members.skips):
            self.members = members._replace(skips=slid(members.skips, 0, used, used + 2 * points))
        return points

    def _skips_in_use(self) -> slice:
        marks = self.members.marks
        first = bisect_right(self.members.skips[:, 0], marks.item(LEFT), hi=marks.item(SKIPS)) - 1
        return slice(max(0, first), marks.item(SKIPS))

    def stretch(self, first: int, stop: int) -> Stretch:
        """A copy of the members with these numbers."""
        members = self.members
        offset = members.marks.item(HEAD) - members.marks.item(LEFT)
        span = slice(first + offset, stop + offset)
        return Stretch(members.columns[:, span].copy(), members.ticks[span].copy())

    def state(self, since: int = 0) -> WindowState:
        """Members with a number below `since` are left out, and have to come back as `Earlier`."""
        members, numbers, marks = self.members, self.numbers, self.members.marks.copy()
        marks[:CLOCK] = marks[SKIPS:] = 0  # So that equal windows are stored alike, wherever they lay.
        columns, ticks = self.stretch(max(since, numbers.start), numbers.stop)
        return WindowState(columns, ticks, members.skips[self._skips_in_use()].copy(), marks, members.latest.copy())


@inlined
def count(members: Members) -> int:
    return int(members.marks[TAIL] - members.marks[HEAD])


@inlined
def skip_of(members: Members, slot: int) -> int:
    number, low, high = members.marks[LEFT] + slot - members.marks[HEAD], 0, members.marks[SKIPS]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if members.skips[middle, 0] <= number else (low, middle)
    return int(low)


@inlined
def time_of(members: Members, slot: int) -> int:
    if slot == members.marks[TAIL]:
        return int(members.marks[PROBE_TIME])
    return int(members.skips[skip_of(members, slot), 2] << 32 | np.int64(members.ticks[slot]))


@inlined
def has_room(members: Members, points: int) -> bool:
    marks = members.marks
    return bool(marks[TAIL] + points < len(members.ticks) and marks[SKIPS] + points <= len(members.skips))


@inlined
def is_frozen(members: Members) -> bool:
    return bool(members.learn == LEARN_NONE and not members.marks[SEEDING])
