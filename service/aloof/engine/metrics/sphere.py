"""Great-circle distance. Places are unit vectors, so the scan measures chords, which never exceed their arcs."""

from collections.abc import Iterable, Sequence

import numpy as np

from aloof.engine.distances import AXIS, Own, Space
from aloof.engine.jit import formula
from aloof.engine.scaling import turned
from aloof.model.arrays import Floats, Ints
from aloof.model.batch import Batch, field_key
from aloof.model.errors import InvalidInput

EARTH_RADIUS = 6371.0088
"""The mean, in kilometres."""
LATITUDES, LONGITUDES = ("lat", "latitude"), ("lon", "lng", "long", "longitude")
LATITUDE, LONGITUDE = 1, 2


def coordinates(names: Iterable[str], position: Sequence[str] | None) -> tuple[str | None, str | None]:
    """Which of these names are the latitude and the longitude."""
    by_key = {field_key(name): name for name in names}
    choices = [[field_key(name)] for name in position] if position else [LATITUDES, LONGITUDES]
    latitude, longitude = (next((by_key[key] for key in keys if key in by_key), None) for keys in choices)
    return latitude, longitude


def require_latitudes(batch: Batch, name: str | None) -> None:
    if name and (beyond := np.abs(batch.values[:, batch.features.index(name)]) > 90).any():
        remedy = "Send degrees, and check that latitude and longitude are not swapped."
        raise InvalidInput("A latitude lies between -90 and 90.", remedy, row=int(beyond.argmax()), field=name)


@formula
def to_vectors(space: Space, marks: Ints, start: int, stop: int) -> float:
    own = space.own
    for slot in range(start, stop):
        latitude, longitude = 0.0, 0.0
        for field in range(len(own.columns)):
            if own.table[AXIS, field] == LATITUDE:
                latitude = own.columns[field, slot]
            elif own.table[AXIS, field] == LONGITUDE:
                longitude = turned(own.columns[field, slot], 360.0)
        # One place has to be one vector, however it is written.
        east = np.radians(180.0 if longitude == -180.0 else longitude)
        ring, point = 0.0 if abs(latitude) == 90.0 else np.cos(np.radians(latitude)), space.points[slot]
        point[0], point[1], point[2] = ring * np.cos(east), ring * np.sin(east), np.sin(np.radians(latitude))
    return 0.0


@formula
def arc(own: Own, a: Floats, b: Floats, weights: Floats) -> float:
    """In this form it stays accurate between opposite places too."""
    apart, together = 0.0, 0.0
    for axis in range(3):
        apart, together = apart + (a[axis] - b[axis]) ** 2, together + (a[axis] + b[axis]) ** 2
    return float(2 * EARTH_RADIUS * np.arctan2(np.sqrt(apart), np.sqrt(together)))
