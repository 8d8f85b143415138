"""The sensors that have a reading in the window, and which of them are near each other.

A sensor keeps its row while it stays in place, and so does its list of neighbours: a new reading costs no search.
Nothing depends on which row a sensor has, so a network made afresh from the window gives the same answers.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.jit import inlined, inner
from aloof.engine.window import HEAD, LEFT, Members
from aloof.model.arrays import Floats, Ints, Slots

NOBODY = -1
UNNAMED = 0.0
"""The code of a sensor that is known by its position."""
UNLISTED = -1.0

# The places in `Network.marks`.
ROWS = 0  # No later row has been used.
SENSORS = 1
SWEPT = 2  # Members before this one have been taken out.


class Layout(NamedTuple):
    """What each feature is."""

    position: Ints
    on_globe: bool
    """Then the position is latitude and longitude."""
    sensor: int
    """-1 if there is none."""
    readings: Ints


class Network(NamedTuple):
    """One row a sensor. The last is the probe's."""

    layout: Layout
    marks: Ints
    places: Floats
    """One column a sensor: its coordinates, and last its code."""
    newest: Ints
    """Its reading's number among all members that were ever learnt. NOBODY in a free row."""
    owners: Slots
    """A ring: each member's sensor."""
    neighbours: Slots
    """Nearest first. There are k + 1, so that any one can be left out."""
    distances: Floats
    """Squared."""
    lengths: Slots
    radii: Floats
    """A sensor that comes or goes within this changes the list. UNLISTED if the list has to be made."""
    gaps: Floats

    @classmethod
    def empty(cls, layout: Layout, k: int, members: int, swept: int) -> "Network":
        rows, axes = members + 2, len(layout.position) + layout.on_globe
        return cls(
            layout,
            marks=np.array([0, 0, swept]),
            places=np.zeros((axes + 1, rows)),
            newest=np.full(rows, NOBODY),
            owners=np.zeros(rows, np.int32),
            neighbours=np.zeros((rows, k + 1), np.int32),
            distances=np.zeros((rows, k + 1)),
            lengths=np.zeros(rows, np.int32),
            radii=np.full(rows, UNLISTED),
            gaps=np.empty(rows),
        )


@inlined
def probe_of(network: Network) -> int:
    return len(network.newest) - 1


@inlined
def slot_of(members: Members, network: Network, sensor: int) -> int:
    return int(network.newest[sensor] - members.marks[LEFT] + members.marks[HEAD])


@inlined
def owner_of(members: Members, network: Network, slot: int) -> int:
    """The sensor whose newest reading this is, or NOBODY if it has been replaced."""
    number = members.marks[LEFT] + slot - members.marks[HEAD]
    sensor = network.owners[number % len(network.owners)]
    return int(sensor) if network.newest[sensor] == number else NOBODY


@inner
def locate(network: Network, columns: Floats, slot: int) -> int:
    """Give the probe the place and code of this slot, and return the sensor that it is, or NOBODY."""
    layout, places, probe = network.layout, network.places, probe_of(network)
    if layout.on_globe:  # Chords of the unit sphere are in the order of great-circle distances.
        latitude, longitude = columns[layout.position[0], slot], columns[layout.position[1], slot]
        if not -180.0 <= longitude < 180.0:
            longitude = (longitude + 180.0) % 360.0 - 180.0
        ring = np.cos(np.radians(latitude)) if abs(latitude) != 90.0 else 0.0
        places[0, probe], places[1, probe] = ring * np.cos(np.radians(longitude)), ring * np.sin(np.radians(longitude))
        places[2, probe] = np.sin(np.radians(latitude))
    else:
        for axis, feature in enumerate(layout.position):
            places[axis, probe] = columns[feature, slot]
    places[-1, probe] = columns[layout.sensor, slot] if layout.sensor >= 0 else UNNAMED
    is_named = places[-1, probe] != UNNAMED
    keys = places[-1 if is_named else 0]
    key = keys[probe]
    for sensor in range(network.marks[ROWS]):
        if keys[sensor] == key and network.newest[sensor] != NOBODY and (is_named or is_in_place(network, sensor)):
            return sensor
    return NOBODY


@inlined
def _order(places: Floats, one: int, other: int) -> float:
    """By coordinates, and then by code. It settles ties, which a grid is full of."""
    for axis in range(len(places)):
        if places[axis, one] != places[axis, other]:
            return float(places[axis, one] - places[axis, other])
    return 0.0


@inlined
def is_in_place(network: Network, sensor: int) -> bool:
    """Whether this sensor is where the probe is."""
    return sensor != NOBODY and _order(network.places, sensor, probe_of(network)) == 0.0


@inner
def _measure_from(places: Floats, sensor: int, gaps: Floats) -> None:
    for other in range(len(gaps)):
        gaps[other] = 0.0
    for axis in range(len(places) - 1):
        column, value = places[axis], places[axis, sensor]
        for other in range(len(gaps)):
            gaps[other] += (column[other] - value) ** 2


@inner
def _enter(network: Network, sensor: int, other: int, gap: float) -> None:
    """Put the other in the sensor's list, if it has a place there."""
    neighbours, distances, at = network.neighbours[sensor], network.distances[sensor], network.lengths[sensor]
    room = len(neighbours)
    network.lengths[sensor] = min(at + 1, room)
    while at and (
        distances[at - 1] > gap or (distances[at - 1] == gap and _order(network.places, neighbours[at - 1], other) > 0)
    ):
        if at < room:
            neighbours[at], distances[at] = neighbours[at - 1], distances[at - 1]
        at -= 1
    if at < room:
        neighbours[at], distances[at] = other, gap
    if network.lengths[sensor] == room:
        network.radii[sensor] = distances[-1]


@inner
def search(network: Network, sensor: int) -> None:
    gaps, radius = network.gaps[: network.marks[ROWS]], np.inf
    _measure_from(network.places, sensor, gaps)
    network.lengths[sensor], network.radii[sensor] = 0, radius
    for other in range(len(gaps)):
        if gaps[other] <= radius and other != sensor and network.newest[other] != NOBODY:
            _enter(network, sensor, other, gaps[other])
            radius = network.radii[sensor]


@inlined
def nearest(members: Members, network: Network, sensor: int, without: int, found: Slots, slots: Slots) -> int:
    """List the sensor's k nearest but for one, and the slots of their readings. Returns how many there are."""
    if network.radii[sensor] == UNLISTED:
        search(network, sensor)
    held = 0
    for other in network.neighbours[sensor][: network.lengths[sensor]]:
        if other != without and held < len(found):
            found[held], slots[held] = other, slot_of(members, network, other)
            held += 1
    return held


@inner
def _remove(network: Network, sensor: int) -> None:
    gaps, radii = network.gaps[: network.marks[ROWS]], network.radii
    _measure_from(network.places, sensor, gaps)
    for other in range(len(gaps)):
        radii[other] = UNLISTED if gaps[other] <= radii[other] else radii[other]
    network.newest[sensor] = NOBODY
    network.marks[SENSORS] -= 1


@inner
def _add_probe(network: Network) -> int:
    places, sensor = network.places, 0
    while network.newest[sensor] != NOBODY:
        sensor += 1
    network.marks[ROWS] = max(network.marks[ROWS], sensor + 1)
    network.marks[SENSORS] += 1
    for axis in range(len(places)):
        places[axis, sensor] = places[axis, probe_of(network)]
    gaps = network.gaps[: network.marks[ROWS]]
    _measure_from(places, sensor, gaps)
    for other in range(len(gaps)):
        if gaps[other] <= network.radii[other]:
            _enter(network, other, sensor, gaps[other])
    return sensor


@inlined
def report(network: Network, sensor: int, number: int) -> None:
    """Make the member with this number the newest reading of the sensor that `locate` has just found."""
    if not is_in_place(network, sensor):
        if sensor != NOBODY:
            _remove(network, sensor)
        sensor = _add_probe(network)
    network.newest[sensor], network.owners[number % len(network.owners)] = number, sensor


@inlined
def sweep(members: Members, network: Network) -> None:
    """Take out the sensors whose newest reading has left the window."""
    for number in range(network.marks[SWEPT], members.marks[LEFT]):
        sensor = network.owners[number % len(network.owners)]
        if network.newest[sensor] == number:
            _remove(network, sensor)
    network.marks[SWEPT] = members.marks[LEFT]
