"""What operators tell a stream about its points."""

from math import inf

from msgspec import Struct

from aloof.model.batch import Labels, field_key


def selects(having: Labels, labels: Labels) -> bool:
    """Whether an entity has all these labels."""
    return not having or _keyed(having) <= _keyed(labels)


def _keyed(labels: Labels) -> set[tuple[str, str]]:
    return {(field_key(name), value) for name, value in labels}


class Mute(Struct, frozen=True):
    """Covers the points of the entities `having` these labels whose times are from `start` to `end`."""

    id: str
    having: Labels
    start: int
    end: int
    made: int
    from_now: bool
    """Also covers what arrives in that time, so that a sender whose clock is off is muted too."""
    comment: str | None = None


class Allowance(Struct, frozen=True):
    """How far feedback lets a feature go before it counts against a point."""

    rise: float = -inf
    fall: float = inf
    flat: bool = False
    """Whether it may be strange in no direction, as a stuck sensor is."""
    texts: tuple[float, ...] = ()
    """The codes of those that may pass, in order."""

    def __or__(self, other: "Allowance") -> "Allowance":
        texts = tuple(sorted({*self.texts, *other.texts}))
        return Allowance(max(self.rise, other.rise), min(self.fall, other.fall), self.flat or other.flat, texts)

    def __sub__(self, other: "Allowance") -> "Allowance":
        """Without the directions that the other has."""
        rise, fall = self.rise if other.rise == -inf else -inf, self.fall if other.fall == inf else inf
        return Allowance(rise, fall, self.flat and not other.flat, tuple(sorted({*self.texts} - {*other.texts})))


Allowances = dict[str, Allowance]
"""By feature."""
