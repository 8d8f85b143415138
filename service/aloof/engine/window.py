"""The sliding window, by count and by age.

Members lie in order of arrival in the slots from `head` to `tail`. So the lower slot is the earlier point, a slot
below `head` has expired, and a scan is one run of memory. Slot `tail` is the probe, which holds the point being
scored: to learn it is to move `tail` on. When the arrays run out, the members slide back to slot 0.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from aloof.engine.jit import inlined, inner
from aloof.model.arrays import Floats, Ints
from aloof.model.config import StreamConfig
from aloof.model.times import DAY, duration
from aloof.model.verdicts import OUTLIER, SCORED, Findings

A = TypeVar("A", bound=np.ndarray)

# The places in `Members.marks`.
HEAD, TAIL = 0, 1
CLOCK = 2  # The latest believable time.
LEFT = 3  # How many members have ever expired.
STREAK = 4  # Points offered since the window was last empty: the progress of warm-up.
SEEDING = 5  # Set if the window began frozen, and so has to learn its reference first.

LEARN_ALL, LEARN_INLIERS, LEARN_NONE = range(3)
NO_TIME = -(2**62)
FUTURE = DAY  # Further ahead than any time zone.


class Members(NamedTuple):
    columns: Floats
    """One row a feature, one column a slot."""
    times: Ints
    seqs: Ints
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


class WindowState(Struct, frozen=True):
    columns: Floats
    times: Ints
    seqs: Ints
    marks: Ints
    latest: Floats

    @classmethod
    def empty(cls) -> "WindowState":
        nothing = np.empty(0, np.int64)
        return cls(np.empty((0, 0)), nothing, nothing, np.array([0, 0, NO_TIME, 0, 0, 0]), np.empty(0))


def slid(array: A, head: int, tail: int, capacity: int, axis: int = 0) -> A:
    """An array of `capacity` slots along `axis` that starts with these; the same array where it has that size."""
    source = array.swapaxes(0, axis)[head:tail]
    if array.shape[axis] != capacity or not array.flags.owndata:
        array = np.zeros((*array.shape[:axis], capacity, *array.shape[axis + 1 :]), array.dtype)  # type: ignore[assignment]
    array.swapaxes(0, axis)[: tail - head] = source
    return array


class Window:
    def __init__(self, config: StreamConfig, state: WindowState) -> None:
        size, held = config.window.size, len(state.times)
        marks = state.marks.copy()
        marks[HEAD], marks[TAIL] = max(0, held - size), held
        marks[LEFT] += marks[HEAD]
        age = duration(config.window.age) if config.window.age else 0
        learn = ("all", "inliers", "none").index(config.learn)
        marks[SEEDING] &= learn == LEARN_NONE
        self.members = Members(
            state.columns[:],
            state.times[:],
            state.seqs[:],
            marks,
            state.latest.copy(),
            size,
            age,
            learn,
            float(config.alerting.sensitivity),
        )
        self.slide()

    def __len__(self) -> int:
        return int(self.members.marks[TAIL] - self.members.marks[HEAD])

    @property
    def span(self) -> slice:
        return slice(int(self.members.marks[HEAD]), int(self.members.marks[TAIL]))

    @property
    def capacity(self) -> int:
        return len(self.members.times)

    def would_expire(self, time: int) -> bool:
        """Whether a point with this time could push a member out by age."""
        members = self.members
        return bool(members.age and len(self)) and members.times[members.marks[HEAD]] + members.age <= max(
            time, members.marks[CLOCK]
        )

    def slide(self) -> None:
        """Make room. Memory follows the members, and the spare slots spread a slide's cost over many points."""
        members, span = self.members, self.span
        move = span.start, span.stop, min(2 * len(self), members.size + members.size // 8) + 64
        self.members = members._replace(
            columns=slid(members.columns, *move, axis=1),
            times=slid(members.times, *move),
            seqs=slid(members.seqs, *move),
        )
        members.marks[[HEAD, TAIL]] = 0, len(self)

    def state(self) -> WindowState:
        members, span = self.members, self.span
        return WindowState(
            members.columns[:, span].copy(),
            members.times[span].copy(),
            members.seqs[span].copy(),
            members.marks.copy(),
            members.latest.copy(),
        )


@inlined
def count(members: Members) -> int:
    return int(members.marks[TAIL] - members.marks[HEAD])


@inlined
def has_room(members: Members) -> bool:
    return bool(members.marks[TAIL] + 1 < len(members.times))


@inlined
def is_frozen(members: Members) -> bool:
    return bool(members.learn == LEARN_NONE and not members.marks[SEEDING])


@inlined
def _expire_oldest(members: Members) -> None:
    members.marks[HEAD] += 1
    members.marks[LEFT] += 1


@inner
def advance(members: Members, points: Points, row: int) -> None:
    """Move the clock to the point's time, and let go of what is then too old."""
    marks, time, clock = members.marks, points.times[row], members.marks[CLOCK]
    if time > points.arrived + FUTURE:
        time = clock if clock != NO_TIME else points.arrived
    else:
        clock = max(clock, time)
    if not points.read_only:
        marks[CLOCK] = clock
    members.times[marks[TAIL]], members.seqs[marks[TAIL]] = time, points.seqs[row]
    if members.age and not is_frozen(members):
        while count(members) and members.times[marks[HEAD]] <= clock - members.age:
            _expire_oldest(members)
    if not count(members):
        marks[STREAK] = 0
        marks[SEEDING] = members.learn == LEARN_NONE


@inner
def place(members: Members, values: Floats, weights: Floats, scratch: Floats) -> bool:
    """Put a point in the probe slot, with what it lacks taken from its nearest member. False if it has no value."""
    head, tail, present = members.marks[HEAD], members.marks[TAIL], 0
    for feature in range(len(values)):
        members.columns[feature, tail] = values[feature]
        present += not np.isnan(values[feature])
    if 0 < present < len(values):
        gaps = scratch[: tail - head]
        for at in range(len(gaps)):
            gaps[at] = 0.0
        for feature in range(len(values)):
            value, weight, column = values[feature], weights[feature], members.columns[feature, head:tail]
            if not np.isnan(value):
                for at in range(len(gaps)):
                    gaps[at] += abs(column[at] - value) * weight
        donor, least = -1, np.inf
        for at in range(len(gaps)):
            if gaps[at] <= least:  # The latest of equals, since what is missing may have drifted.
                donor, least = head + at, gaps[at]
        for feature in range(len(values)):
            if np.isnan(values[feature]):
                members.columns[feature, tail] = (
                    members.columns[feature, donor] if donor >= 0 else members.latest[feature]
                )
    return present > 0


@inlined
def judge(members: Members, findings: Findings, row: int, threshold: float, warm_up: int) -> None:
    """Turn the row's score into its severity and flags."""
    findings.progress[row] = min(members.marks[STREAK], warm_up)
    severity = findings.score[row] / threshold * members.sensitivity
    findings.severity[row] = 1e300 if severity > 1e300 else severity
    if members.marks[STREAK] >= warm_up and not np.isnan(severity):
        findings.flags[row] = SCORED | (OUTLIER if severity >= 1.0 else 0)


@inlined
def offer(members: Members, points: Points, flags: int, warm_up: int) -> bool:
    """Count the probe towards warm-up, and say whether it is to be learnt."""
    if not points.learning:
        return False
    members.marks[STREAK] += 1
    if members.learn == LEARN_NONE:
        members.marks[SEEDING] &= members.marks[STREAK] <= warm_up
        return bool(members.marks[SEEDING])
    return members.learn == LEARN_ALL or not flags & OUTLIER


@inlined
def learn(members: Members) -> None:
    for feature in range(len(members.latest)):
        members.latest[feature] = members.columns[feature, members.marks[TAIL]]
    members.marks[TAIL] += 1
    if count(members) > members.size:
        _expire_oldest(members)


@inlined
def show_neighbour(members: Members, findings: Findings, row: int, rank: int, slot: int) -> None:
    findings.neighbour_seqs[row, rank] = members.seqs[slot]
    for feature in range(len(members.latest)):
        findings.neighbour_values[row, rank, feature] = members.columns[feature, slot]
