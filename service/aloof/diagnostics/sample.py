"""Chooses the window and the members to measure, and scales them as the stream does."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.engine.records_reference import choose
from aloof.engine.scaling import METHODS, Scaling, measure
from aloof.engine.window import Window, WindowState
from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Labels, field_key
from aloof.model.controls import selects
from aloof.model.errors import NotFound
from aloof.model.limits import MAGNITUDE

MOST_ROWS, LEAST_ROWS = 2_000, 500
CELLS = 500_000
_FARTHEST = 1e100  # Sums of squares stay finite.


class Subject(NamedTuple):
    """A copy of one entity's window."""

    config: Config
    labels: Labels
    matching: int
    features: tuple[str, ...]
    window: WindowState


def copy_fullest(pipeline: Pipeline, having: Labels) -> Subject:
    """Entities have windows and scales of their own, so pooling them would describe data that nothing scores."""
    matching = [entity for labels, entity in pipeline.entities.items() if selects(having, labels)]
    if not matching:
        if having:
            raise NotFound("No entity has these labels.", "Use the labels that tell entities apart.", field="label")
        return Subject(pipeline.config, (), 0, (), WindowState.empty())
    (entity,) = pipeline.awake([max(matching, key=lambda entity: entity.members).labels])
    state = entity.state()
    numeric = tuple(compress(entity.features, state.window.latest <= MAGNITUDE))  # Text has no geometry to measure.
    window = state.window if numeric == entity.features else state.with_features(numeric).window
    return Subject(pipeline.config, entity.labels, len(matching), numeric, window)


def spread_over(total: int, most: int) -> Ints:
    """One from each of so many equal runs. A fixed stride could fall in step with a cycle in the data."""
    kept = min(total, most)
    edges = np.arange(kept + 1) * total // kept
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def sampled(window: WindowState) -> WindowState:
    features, members = window.columns.shape
    kept = np.zeros(members, np.bool_)
    kept[spread_over(members, min(MOST_ROWS, max(LEAST_ROWS, CELLS // features)))] = True
    return window.only(kept)


def scaled(subject: Subject, sample: WindowState) -> tuple[Floats, Floats]:
    """One row a member: as distances see them, and as angles do. Each is true up to a common factor."""
    config, columns, scale = subject.config, sample.columns, subject.config.features.scale
    given = {field_key(name): weight for name, weight in config.features.weights.items()}
    factors = np.array([given.get(field_key(name), 1.0) for name in subject.features])
    scaling = Scaling(METHODS.index(scale), factors, np.zeros(len(factors)), factors.copy(), np.empty(0, np.int64))
    if (config.kind, config.detector.name, scale) == ("records", "auto", "auto"):
        scaling.weights[:] = factors / choose(columns, factors).units
    else:
        window = Window(config, replace(sample, columns=columns.copy()))
        measure(scaling, window.members, 0, np.empty(window.capacity))
    rows = columns.T
    directions = rows * factors if scale == "auto" else (rows - scaling.centres) * scaling.weights
    lengths = np.abs(directions).max(axis=1, keepdims=True)
    return _near_one((rows - np.median(rows, axis=0)) * scaling.weights), directions / np.where(lengths, lengths, 1)


def _near_one(points: Floats) -> Floats:
    sizes = np.abs(points).max(axis=1)
    unit = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    return np.ascontiguousarray(np.clip(points, -_FARTHEST * unit, _FARTHEST * unit) / unit)


def without_strays(points: Floats) -> Floats:
    """A few glitches would otherwise hold all the variance."""
    radii = np.linalg.norm(points, axis=1)
    kept: Floats = points[radii <= (2 * np.quantile(radii, 0.98, method="lower") or np.inf)]
    return kept
