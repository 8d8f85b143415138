"""Makes the space in which an entity's points are measured."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aloof.engine.distances import (
    AXIS,
    BY_EQUALITY,
    COSINE,
    FACTOR,
    FREQUENCY,
    GOWER,
    HAVERSINE,
    METRICS,
    OVERLAP,
    PERIOD,
    PLAIN,
    PLUGIN,
    Own,
    Space,
    metric_and_norm,
    rough_cells,
)
from aloof.engine.jit import address_of
from aloof.engine.lists import rows
from aloof.engine.metrics import blame, fields, plugins, sphere
from aloof.engine.scaling import METHODS, Scaling
from aloof.engine.window import Window
from aloof.model.arrays import Floats, Ints
from aloof.model.config import FeaturesConfig
from aloof.model.limits import MAGNITUDE
from aloof.model.verdicts import Findings

TEXT_METRICS = ("gower", "overlap", "frequency")
_GRAINS = {GOWER: 16, OVERLAP: 16, FREQUENCY: 32}  # Under frequency, common values are about half a field apart.


def scaling_for(metric: str, features: FeaturesConfig, window: Window, factors: Floats) -> Scaling:
    method, periods = features.scale, np.zeros(len(factors) if features.angles else 0)
    if metric in (*TEXT_METRICS, "haversine"):
        method = "range" if metric == "gower" else "none"
    elif method == "auto" and (metric == "cosine" or metric not in METRICS):
        method = "none"  # These take values as they come, unless the config asks for a scale.
    for name, period in features.periods.items():
        if (place := window.legend.place(name)) is not None:
            periods[place] = period
    return Scaling(
        METHODS.index(method), factors, np.zeros(len(factors)), factors.copy(), np.array([-1, 0]), 0.0, periods
    )


def plain_space(metric: int, p: float, norm: int, weights: Floats, capacity: int) -> Space:
    points, rough = rows(capacity, axes := len(weights), np.float64), rough_cells(axes, capacity)
    return Space(metric, p, norm, points, weights, np.zeros(axes), rough, np.zeros(capacity, np.float32))


def tally_for(capacity: int, counted: Sequence[int] | Ints = (0, 0)) -> Ints:
    return np.concatenate([counted, np.zeros(2 * capacity, np.int64)])


def space_for(
    name: str, p: float, position: Sequence[str] | None, window: Window, scaling: Scaling, slots: int
) -> Space:
    (metric, norm), features = metric_and_norm(name, p), len(scaling.factors)
    weights = {COSINE: np.ones(features + 1), HAVERSINE: np.full(3, sphere.EARTH_RADIUS)}.get(metric, scaling.weights)
    space = plain_space(metric, p, norm, weights, slots)
    if metric <= COSINE and not scaling.periods.any():
        return space
    table = np.zeros((len(PLAIN.table), features))
    table[FACTOR], table[PERIOD, : len(scaling.periods)] = scaling.factors, scaling.periods
    table[BY_EQUALITY] = (window.members.latest > MAGNITUDE) | (metric in (OVERLAP, FREQUENCY))
    table[PERIOD] *= 1 - table[BY_EQUALITY]
    spread = 2 if metric == HAVERSINE else features - int(table[BY_EQUALITY].sum())
    own = PLAIN._replace(metric=metric, p=p, dimensions=spread, table=table, columns=window.members.columns)
    if metric == HAVERSINE:
        names = window.legend.features
        for axis, found in enumerate(sphere.coordinates(names, position), sphere.LATITUDE):
            if found:
                table[[AXIS, PERIOD], names.index(found)] = axis, 360 * (axis == sphere.LONGITUDE)
        space = space._replace(points=np.zeros((slots, max(3, features))))
        return space._replace(own=_with_kernels(own, space, sphere.arc, None, sphere.to_vectors))
    space = space._replace(origin=np.empty(0), rough=rough_cells(features * (metric == FREQUENCY), slots))
    if metric == PLUGIN:
        own = own._replace(plugin=plugins.plugin_named(name).address)
        return space._replace(own=_with_kernels(own, space, plugins.by_plugin, plugins.scan_by_plugin))
    if metric not in _GRAINS:
        return space._replace(own=_with_kernels(own, space, fields.wrapped, fields.scan_wrapped))
    lightest = scaling.factors.min() / scaling.factors.sum() if features else 1.0
    own, embed = own._replace(grain=float(lightest) / _GRAINS[metric]), None
    if metric == FREQUENCY:
        space = space._replace(points=np.zeros((slots, 2 * features)))
        own, embed = own._replace(tally=tally_for(slots)), fields.note_rarities
    return space._replace(own=_with_kernels(own, space, fields.mixed, fields.scan_mixed, embed))


def _with_kernels(own: Own, space: Space, exact: Any, scan: Any, embed: Any = None) -> Own:
    floats, slots = np.empty(0), np.empty(0, np.int32)
    return own._replace(
        exact=address_of(exact, own, floats, floats, floats),
        scan=address_of(scan, space, 0, 0, space.slack),
        embed=address_of(embed, space, own.tally, 0, 0),
        amend=address_of(blame.amend, own, floats, 0, slots, Findings.blank(2, 2), 0),
    )
