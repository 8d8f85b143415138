"""The role of a field under a config."""

from aloof.model.batch import Role, field_key
from aloof.model.config import StreamConfig


class Roles:
    """Lays a config's choices over the roles that names and values suggest."""

    def __init__(self, config: StreamConfig) -> None:
        features = config.features
        self._only_included = features.include is not None
        self._time_is_named = features.time is not None
        needs = config.detector.needs()
        self._labels_group, self._any_text = config.labels_group, needs.any_text
        self._texts = set(map(field_key, needs.texts))
        self._categories = self._texts.union(map(field_key, features.categorical))
        self._chosen: dict[str, Role] = {}
        self._choose([*(features.include or []), *features.categorical, *needs.required, *needs.optional], "feature")
        self._choose(features.exclude, "carried")
        self._choose(config.group_by or [], "label")
        self._choose([features.time] if features.time else [], "time")

    def _choose(self, names: list[str], role: Role) -> None:
        self._chosen.update(dict.fromkeys(map(field_key, names), role))

    def chosen(self, key: str) -> Role | None:
        """How the config has this field read, if it says. What the detector reads as text is read as a label is."""
        if key in self._texts:
            return "label"
        return None if self._any_text and self._chosen.get(key) == "feature" else self._chosen.get(key)

    def of(self, key: str, natural: Role) -> Role:
        if key in self._chosen:
            return self._chosen[key]
        if natural == "label" and self._any_text and not key.endswith("_id"):
            natural = "feature"
        if (natural == "feature" and self._only_included) or (natural == "time" and self._time_is_named):
            return "carried"
        return natural

    def is_category(self, key: str, natural: Role) -> bool:
        """Whether this feature is text."""
        return key in self._categories or (self._any_text and natural == "label")

    def groups(self, key: str) -> bool:
        """Whether this label tells entities apart."""
        return self._labels_group or self._chosen.get(key) == "label"
