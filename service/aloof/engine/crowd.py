"""Scores a batch of many entities, such as a scrape, in one kernel. A point that brings news is left untouched."""

from typing import NamedTuple

import numpy as np

from aloof.engine import runs
from aloof.engine.counters import to_rates
from aloof.engine.jit import direct, inlined, kernel
from aloof.engine.pins import fetch_pin, pinned_at
from aloof.engine.series.ahead import fetch, fetch_recent, fetch_small
from aloof.engine.series.scorer import WARM_UP, score_rows
from aloof.engine.series.state import Series
from aloof.engine.window import STREAK, Members, Points, count, has_room
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.verdicts import Findings

DONE, CRAMPED, SEEN, MEMBERS, WARMED = range(5)
"""The columns of what the kernel says of each entity: how many rows it took, whether it stopped for want of a slide,
and the progress after those rows."""


class Steady(NamedTuple):
    """All of an entity that changes with a point that brings no news."""

    members: Members
    series: Series
    seen: Ints
    counters: Floats
    """One row of readings for each."""
    following: runs.Following


class Scrape(NamedTuple):
    """Points sorted by entity, which miss no value. The kernel fills in `points`' seqs, and its counters' rates."""

    points: Points
    sent: Floats
    untimed: Bools
    counters: Ints
    """Their columns. An entity that has fewer has the first of these."""
    ends: Ints
    addresses: Ints
    """Of each entity's pin, or 0."""

    @classmethod
    def of(cls, sent: Floats, times: Ints, arrived: int, counters: Ints, ends: Ints, addresses: Ints) -> "Scrape":
        points = Points(sent.copy(), times, np.zeros(len(times), np.int64), arrived, False)
        return cls(points, sent, times == arrived, counters, ends, addresses)


@inlined
def _is_held(addresses: Ints, at: int, like: Steady) -> bool:
    return bool(at < len(addresses) and addresses[at] and len(pinned_at(addresses[at], like).seen))


@inlined
def _look_ahead(addresses: Ints, at: int, like: Steady) -> None:
    """In three stages, since each says where the memory of the next is."""
    if at + 3 < len(addresses) and addresses[at + 3]:
        fetch_pin(addresses[at + 3], like)
    if _is_held(addresses, at + 2, like):
        steady = pinned_at(addresses[at + 2], like)
        fetch_small(steady.members, steady.series)
        fetch(steady.seen, 0, 1)
        fetch(steady.counters, 0, steady.counters.size)
        fetch(steady.following.marks, 0, len(steady.following.marks))
        fetch(steady.following.terms, 0, len(steady.following.terms))
    if _is_held(addresses, at + 1, like):
        steady = pinned_at(addresses[at + 1], like)
        fetch_recent(steady.members, steady.series)
        following = steady.following
        fetch(following.trail, following.marks[runs.TRAILED] % max(1, len(following.trail)), 1)


@inlined
def _rate(steady: Steady, scrape: Scrape, row: int, read_only: bool) -> None:
    values, times, seqs, arrived = scrape.points[:4]
    for counter in range(len(steady.counters)):
        column, own = scrape.counters[counter], (times[row : row + 1], scrape.untimed[row : row + 1])
        values[row, column] = scrape.sent[row, column]
        to_rates(steady.counters[counter], values[row : row + 1], column, *own, arrived, seqs[row], read_only)


@inlined
def _take_if_quiet(steady: Steady, scrape: Scrape, findings: Findings, row: int) -> bool:
    values, times, seqs, arrived = scrape.points[:4]
    marks, terms, peak, trail, band = steady.following
    seqs[row] = steady.seen[0]
    if not runs.is_at_ease(marks, terms, seqs[row], times[row], arrived):
        return False
    _rate(steady, scrape, row, True)
    points = Points(values, times[: row + 1], seqs, arrived, False, True, False)
    if score_rows(steady.members, steady.series, points, findings, row, True) == row:
        return False
    _rate(steady, scrape, row, False)
    judged = findings.flags[: row + 1], findings.severity, findings.deviation, values, times
    runs.follow(marks, terms, peak, trail, band, *judged, arrived, seqs[row] - row, row)
    steady.seen[0] += 1
    return True


@direct
@kernel
def score_scrape(scrape: Scrape, like: Steady, findings: Findings, reached: Ints) -> None:
    """Goes on from the rows that `reached` has as done."""
    for at in range(len(scrape.ends)):
        _look_ahead(scrape.addresses, at, like)
        if not _is_held(scrape.addresses, at, like):
            continue
        steady = pinned_at(scrape.addresses[at], like)
        for row in range((scrape.ends[at - 1] if at else 0) + reached[at, DONE], scrape.ends[at]):
            reached[at, CRAMPED] = not has_room(steady.members, 1)
            if reached[at, CRAMPED] or not _take_if_quiet(steady, scrape, findings, row):
                break
            reached[at, DONE] += 1
        reached[at, SEEN], reached[at, MEMBERS] = steady.seen[0], count(steady.members)
        reached[at, WARMED] = np.minimum(steady.members.marks[STREAK], WARM_UP)
