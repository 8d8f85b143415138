"""Refuses settings whose misspelt names would quietly do harm to a stream that has points."""

from collections.abc import Sequence
from typing import NamedTuple

from aloof.engine.config import Config
from aloof.formats.cells import excerpt
from aloof.model.batch import Fields, Labels, field_key
from aloof.model.errors import InvalidInput
from aloof.model.roles import Roles

_MOST_NAMED = 12


class Makeup(NamedTuple):
    """What a stream has met, in all its logs."""

    fields: Fields
    entities: int
    reachable: int
    has_labels: bool

    @classmethod
    def joined(cls, parts: Sequence["Makeup"]) -> "Makeup":
        fields = {key: field for part in parts for key, field in part.fields.items()}
        counts = sum(part.entities for part in parts), sum(part.reachable for part in parts)
        return cls(fields, *counts, any(part.has_labels for part in parts))


def check_config(makeup: Makeup, present: Config, proposed: Config) -> None:
    """With no field that it knows, the stream would refuse every point, or merge all its entities."""
    if proposed.features.include != present.features.include:
        _require_one_known(makeup.fields, proposed.features.include or [], "features.include")
    if proposed.group_by != present.group_by and makeup.has_labels:
        _require_one_known(makeup.fields, proposed.group_by or [], "group_by")


def check_mute(makeup: Makeup, config: Config, having: Labels) -> None:
    """A label's value may be yet to come, but under a name that no entity has, a mute would cover nothing."""
    roles = Roles(config)
    for name, _ in having if makeup.entities else ():
        known = makeup.fields.get(key := field_key(name))
        if not (roles.groups(key) and roles.of(key, known.role if known else "carried") == "label"):
            raise InvalidInput(
                f"No label named {excerpt(name)} tells this stream's entities apart.",
                "Use labels as the stream's results show them.",
                field="labels",
            )


def _require_one_known(fields: Fields, names: Sequence[str], setting: str) -> None:
    if names and fields and fields.keys().isdisjoint(map(field_key, names)):
        known = ", ".join(excerpt(field.name) for field in list(fields.values())[:_MOST_NAMED])
        raise InvalidInput(
            f"The stream has had no field {excerpt(names[0])}. Its fields include {known}.",
            "Correct the name. For a field that is yet to come, send a point with it first.",
            field=setting,
        )
