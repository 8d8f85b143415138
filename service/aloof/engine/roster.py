"""Which features an entity is scored on, as they come and go."""

from msgspec import Struct

from aloof.model.batch import field_key


class Roster(Struct):
    active: tuple[str, ...] = ()
    """Sorted by key, so that sums run in one order however the fields were sent."""
    waiting: dict[str, list[float]] = {}
    """Values of features that turned up later and are in their own warm-up."""
    absent: dict[str, int] = {}
    """For how many points on end each active feature has been missing."""

    def copy(self) -> "Roster":
        return Roster(self.active, {name: list(values) for name, values in self.waiting.items()}, dict(self.absent))

    def note(self, point: dict[str, float], warm_up: int, patience: int) -> tuple[str, ...]:
        """Take account of a point's values, and return the features that later points are to be scored on."""
        if not point:
            return self.active
        self.absent = {name: self.absent.get(name, 0) + 1 for name in self.active if name not in point}
        features = {name for name in self.active if self.absent.get(name, 0) < patience}
        for name in point.keys() - self.active:
            if point[name] != point[name]:  # A counter that has a reading and no rate.
                continue
            self.waiting.setdefault(name, []).append(point[name])
            if len(self.waiting[name]) >= warm_up:
                features.add(name)
        return self.active if features == set(self.active) else in_order(features)


def in_order(features: set[str] | dict[str, float]) -> tuple[str, ...]:
    return tuple(sorted(features, key=field_key))
