"""What an entity's numbers stand for."""

from dataclasses import dataclass, field

from aloof.model.batch import field_key
from aloof.model.categories import Texts
from aloof.model.verdicts import Remarks


@dataclass
class Legend:
    features: tuple[str, ...] = ()
    texts: Texts = field(default_factory=dict)
    """For the codes in the window and in the points being scored."""
    remarks: Remarks = field(default_factory=dict)
    """A scorer adds to these while it runs."""

    def place(self, name: str) -> int | None:
        """Of a feature that a config names. One that the detector needs is always there."""
        keys = list(map(field_key, self.features))
        return keys.index(key) if (key := field_key(name)) in keys else None
