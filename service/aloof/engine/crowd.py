"""Scores a batch of many entities, such as a scrape, in one kernel. Entities with anything to tell are handed back."""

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
from aloof.model.verdicts import OUTLIER, Findings

UNTOUCHED = -1
LEFT_OVER, SEEN, MEMBERS, WARMED = range(4)
"""The columns of what the kernel says of each entity. The first is how many of its scored rows its tracker has yet to
follow, or UNTOUCHED."""


class Steady(NamedTuple):
    """All of an entity that changes with a point that brings no news."""

    members: Members
    series: Series
    seen: Ints
    counters: Floats
    """One row of readings for each."""
    following: runs.Following


class Scrape(NamedTuple):
    """Points sorted by entity. They miss no value, and `points.values` gets the counters' rates."""

    points: Points
    untimed: Bools
    counters: Ints
    """Their columns."""
    ends: Ints
    addresses: Ints
    """Of each entity's pinned `Steady`, or 0."""


@inlined
def _follow(steady: Steady, points: Points, findings: Findings, start: int) -> int:
    """Returns the first row that the tracker has not followed."""
    stop, following = len(points.times), steady.following
    if following.marks[runs.PHASE] != runs.IDLE or points.seqs[stop - 1] >= following.marks[runs.REVIEW_SEQ]:
        return start
    for row in range(start, stop):
        if findings.flags[row] & OUTLIER:
            return start
    judged = findings.flags[:stop], findings.severity, findings.deviation, points.values, points.times
    marks, terms, peak, trail, band = following
    return runs.follow(marks, terms, peak, trail, band, *judged, points.arrived, points.seqs[start] - start, start)[0]


@inlined
def _look_ahead(addresses: Ints, at: int, like: Steady) -> None:
    """In three stages, since each says where the memory of the next is."""
    if at + 3 < len(addresses) and addresses[at + 3]:
        fetch_pin(addresses[at + 3], like)
    if at + 2 < len(addresses) and addresses[at + 2]:
        steady = pinned_at(addresses[at + 2], like)
        fetch_small(steady.members, steady.series)
        fetch(steady.seen, 0, 1)
        fetch(steady.counters, 0, steady.counters.size)
        fetch(steady.following.marks, 0, len(steady.following.marks))
        fetch(steady.following.terms, 0, len(steady.following.terms))
    if at + 1 < len(addresses) and addresses[at + 1]:
        steady = pinned_at(addresses[at + 1], like)
        fetch_recent(steady.members, steady.series)
        following = steady.following
        fetch(following.trail, following.marks[runs.TRAILED] % max(1, len(following.trail)), 1)


@direct
@kernel
def score_scrape(scrape: Scrape, like: Steady, findings: Findings, reached: Ints) -> None:
    values, times, seqs, arrived = scrape.points[:4]
    for at in range(len(scrape.ends)):
        start, stop = scrape.ends[at - 1] if at else 0, scrape.ends[at]
        _look_ahead(scrape.addresses, at, like)
        reached[at, LEFT_OVER] = UNTOUCHED
        if not scrape.addresses[at]:
            continue
        steady = pinned_at(scrape.addresses[at], like)
        if not has_room(steady.members, stop - start):
            continue
        for row in range(start, stop):
            seqs[row] = steady.seen[0] + row - start
        own = times[start:stop], scrape.untimed[start:stop], arrived, steady.seen[0], False
        for counter in range(len(scrape.counters)):
            to_rates(steady.counters[counter], values[start:stop], scrape.counters[counter], *own)
        points = Points(values, times[:stop], seqs, arrived, False, True, False)
        score_rows(steady.members, steady.series, points, findings, start)
        steady.seen[0] += stop - start
        reached[at, LEFT_OVER] = stop - _follow(steady, points, findings, start)
        reached[at, SEEN], reached[at, MEMBERS] = steady.seen[0], count(steady.members)
        reached[at, WARMED] = np.minimum(steady.members.marks[STREAK], WARM_UP)
