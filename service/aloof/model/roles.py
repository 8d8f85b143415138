"""The role of a field under a config."""

from aloof.model.batch import Role, field_key
from aloof.model.config import StreamConfig


class Roles:
    """Lays a config's choices over the roles that names and values suggest."""

    def __init__(self, config: StreamConfig) -> None:
        features = config.features
        self._only_included = features.include is not None
        self._time_is_named = features.time is not None
        self._labels_group = config.group_by is None and config.kind == "series"
        self._chosen: dict[str, Role] = {}
        self._choose(features.include or [], "feature")
        self._choose(features.exclude, "carried")
        self._choose(config.group_by or [], "label")
        self._choose([features.time] if features.time else [], "time")

    def _choose(self, names: list[str], role: Role) -> None:
        self._chosen.update(dict.fromkeys(map(field_key, names), role))

    def chosen(self, key: str) -> Role | None:
        """The role that the config gives this field by name, if any."""
        return self._chosen.get(key)

    def of(self, key: str, natural: Role) -> Role:
        if key in self._chosen:
            return self._chosen[key]
        if (natural == "feature" and self._only_included) or (natural == "time" and self._time_is_named):
            return "carried"
        return natural

    def groups(self, key: str) -> bool:
        """Whether this label tells entities apart."""
        return self._labels_group or self._chosen.get(key) == "label"
