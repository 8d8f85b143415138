"""One fit: the scale, the model, the features' usual ranges, and the thresholds that the members' own scores give."""

from typing import Any, NamedTuple

import numpy as np

from aloof.engine.fitted.method import NO_TARGET, Method, Model, Sample, Score
from aloof.engine.jit import as_argument, inlined, kernel
from aloof.engine.records_reference import SAMPLE, choose
from aloof.engine.records_threshold import threshold_of
from aloof.engine.scaling import METHODS, Scaling, measure
from aloof.engine.scorer import Ranks
from aloof.engine.window import TAIL, Members
from aloof.model.arrays import Bools, Floats, Ints, Slots
from aloof.model.limits import MAGNITUDE

# The rows of `Fit.frame`.
CENTRE, WEIGHT = 0, 1  # The scale.
MIDDLE, PER_RANGE = 2, 3  # The middle of the usual range, and what turns a gap from it into `outside`.
REACH = 4  # How far from what was expected a value may lie.

# The places in `Fit.levels`.
OF_SCORE, OF_OUTSIDE = 0, 1
WILD = 2  # From this far outside, a point scores 1.
STRANGE = 3  # The share of the members that were over a threshold.

GLITCH = 1e6
"""A value more usual ranges out is drawn in for the fit, where it would cost the others all their digits."""
BOUNDED_STEP = 0.02
"""Bounded scores that differ by less say the same."""
BOUNDED_SPREAD = 4.0
"""So that under 800 members, which can miss a rare but normal score, no bounded score makes an outlier."""
RESIDUAL_MEDIANS = 6.5
"""The least threshold for residuals: 4.4 deviations of a Gaussian."""


class Fit(NamedTuple):
    numbers: Floats
    table: Floats
    links: Slots
    frame: Floats
    levels: Floats

    @classmethod
    def none(cls, factors: Floats) -> "Fit":
        return cls(*Model.of(), np.tile(factors, (5, 1)), np.full(4, np.inf))


class Work(NamedTuple):
    point: Floats
    expected: Floats
    scratch: Floats

    @classmethod
    def to_suit(cls, fit: Fit) -> "Work":
        features = fit.frame.shape[1]
        return cls(np.empty(features), np.zeros(features), np.empty(features + max(fit.table.shape)))


def pointer_to(method: Method) -> Any:
    return as_argument(method.score, Model.of(), *np.empty((3, 1)))


def spread_out(members: int, most: int) -> Ints:
    """One from each of so many equal runs. Always the middle one would see one of two sources that take turns."""
    if members <= most:
        return np.arange(members)
    edges = np.arange(most + 1) * members // most
    return edges[:-1] + np.random.RandomState(0).randint(np.diff(edges))


def fit_to(members: Members, span: slice, method: Method, scale: str, factors: Floats) -> Fit:
    """`span` has two slots or more."""
    columns = members.columns.take(span.start + spread_out(span.stop - span.start, method.most_rows), axis=1)
    centres, weights = _scale(members, span, scale, factors)
    reference, tenth = choose(columns, factors), columns.shape[1] // 10
    low, high = np.sort(columns)[:, [tenth, -1 - tenth]].T
    middles, widths = (low + high) / 2, np.maximum((high - low) / 2, reference.units)
    per_range = factors / factors.max() / widths

    def threshold(scores: Floats, per_unit: Floats) -> float:
        step, spread = (float((amounts * per_unit).max()) for amounts in (reference.steps, reference.spreads))
        return threshold_of(np.minimum(scores, MAGNITUDE), min(step, MAGNITUDE), min(spread, MAGNITUDE))

    outsides = (np.abs(columns.T - middles) * per_range).max(axis=1).clip(max=MAGNITUDE)
    outside_level = max(threshold(outsides, per_range), float(((high - low) * per_range).max()))
    wild = outside_level if method.fragile and scale == "auto" else np.inf
    rows = columns.T[outsides <= wild].clip(middles - GLITCH * widths, middles + GLITCH * widths)
    model = method.fit(Sample(((rows - centres) * weights).clip(-MAGNITUDE, MAGNITUDE), centres, weights))
    frame = np.array([centres, weights, middles, per_range, outside_level / per_range])
    fit = Fit(*model, frame, np.array([np.nan, outside_level if method.bounded else np.inf, wild, np.nan]))

    own = score_members(fit, method, columns, spread_out(columns.shape[1], SAMPLE))
    if method.bounded:
        level = _bounded_threshold(own.scores, own.evidence < outside_level)
    elif method.target != NO_TARGET:
        level = _residual_threshold(own.scores.clip(max=MAGNITUDE), float(reference.steps[method.target]))
    else:
        level = _with_far_tail(own.scores, threshold(own.scores, weights))
    fit.levels[[OF_SCORE, STRANGE]] = level, np.mean((own.scores >= level) | (own.evidence >= fit.levels[OF_OUTSIDE]))
    if method.expects:
        frame[REACH] = level / weights
    return fit


def _with_far_tail(scores: Floats, level: float) -> float:
    """With few features, most points lie between centres, and only the last few scores show the tail beyond them."""
    admitted = np.sort(scores[scores <= level])
    top = admitted[-max(2, len(admitted) // 10) :]
    return max(level, threshold_of(top, 0.0, 0.0)) if len(top) > 1 else level


def _residual_threshold(scores: Floats, step: float) -> float:
    """A robust fit bears more outliers than `threshold_of` does. So start from what the median allows."""
    level, admitted = RESIDUAL_MEDIANS * float(np.median(scores)), 0
    while len(usual := scores[scores <= level]) > admitted:
        level, admitted = max(level, threshold_of(usual, step, 0.0)), len(usual)
    return _with_far_tail(scores, level)


def _bounded_threshold(scores: Floats, in_range: Bools) -> float:
    """Flags, counts and grids give few different scores, with gaps between. One that recurs is no sign of a fault."""
    values, copies = np.unique(scores[in_range], return_counts=True)
    common = values[copies > 1].max(initial=0.0)
    return max(threshold_of(scores, BOUNDED_STEP, BOUNDED_SPREAD), float(common) + BOUNDED_STEP)


def _scale(members: Members, span: slice, scale: str, factors: Floats) -> tuple[Floats, Floats]:
    marks = members.marks.copy()
    marks[TAIL] = span.stop
    scaling = Scaling(METHODS.index(scale), factors, np.zeros(len(factors)), factors.copy(), marks[:0])
    measure(scaling, members._replace(marks=marks), span.start, np.empty(span.stop))
    return scaling.centres, scaling.weights


def watched(fit: Fit, method: Method, columns: Floats) -> Floats:
    """The columns whose moments tell whether the fit still stands."""
    if not (method.strain and len(fit.numbers)):
        return columns
    scaled = ((columns - fit.frame[CENTRE, :, None]) * fit.frame[WEIGHT, :, None]).clip(-MAGNITUDE, MAGNITUDE)
    strain = method.strain(Model(fit.numbers, fit.table, fit.links), scaled)
    return np.vstack([columns, strain.clip(-MAGNITUDE, MAGNITUDE)])


def score_members(fit: Fit, method: Method, columns: Floats, slots: Ints) -> Ranks:
    ranks = Ranks(np.empty(len(slots)), np.empty(len(slots)))
    _score_members(fit, pointer_to(method), Work.to_suit(fit), columns, slots, ranks)
    return ranks


@kernel
def _score_members(fit: Fit, score: Score, work: Work, columns: Floats, slots: Ints, ranks: Ranks) -> None:
    for at in range(len(slots)):
        ranks.scores[at], ranks.evidence[at] = score_slot(fit, score, work, columns, slots[at])


@inlined
def outside(frame: Floats, values: Floats) -> float:
    """The widest gap of any feature from the middle of its usual range. It is 1 at that range's end."""
    widest = 0.0
    for feature in range(len(values)):
        widest = max(widest, abs(values[feature] - frame[MIDDLE, feature]) * frame[PER_RANGE, feature])
    return widest


@inlined
def score_slot(fit: Fit, score: Score, work: Work, columns: Floats, slot: int) -> tuple[float, float]:
    """The score, and how far outside the point lies."""
    frame, point = fit.frame, work.point
    for feature in range(len(point)):
        point[feature] = columns[feature, slot]
    far = outside(frame, point)
    if far >= fit.levels[WILD]:
        return 1.0, far
    for feature in range(len(point)):
        scaled = (point[feature] - frame[CENTRE, feature]) * frame[WEIGHT, feature]
        point[feature] = min(max(scaled, -MAGNITUDE), MAGNITUDE)
    return score(Model(fit.numbers, fit.table, fit.links), point, work.expected, work.scratch), far
