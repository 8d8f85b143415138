"""Refuses settings whose misspelt names would quietly do harm to a stream that has points."""

from collections.abc import Sequence

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.formats.cells import excerpt
from aloof.model.batch import Labels, field_key
from aloof.model.errors import InvalidInput
from aloof.model.roles import Roles

_MOST_NAMED = 12


def check_config(pipeline: Pipeline, proposed: Config) -> None:
    """With no field that it knows, the stream would refuse every point, or merge all its entities."""
    present = pipeline.config
    if proposed.features.include != present.features.include:
        _require_one_known(pipeline, proposed.features.include or [], "features.include")
    if proposed.group_by != present.group_by and any(pipeline.entities):
        _require_one_known(pipeline, proposed.group_by or [], "group_by")


def check_mute(pipeline: Pipeline, having: Labels) -> None:
    """A label's value may be yet to come, but under a name that no entity has, a mute would cover nothing."""
    roles = Roles(pipeline.config)
    for name, _ in having if pipeline.entities else ():
        known = pipeline.fields.get(key := field_key(name))
        if not (roles.groups(key) and roles.of(key, known.role if known else "carried") == "label"):
            raise InvalidInput(
                f"No label named {excerpt(name)} tells this stream's entities apart.",
                "Use labels as the stream's results show them.",
                field="labels",
            )


def _require_one_known(pipeline: Pipeline, names: Sequence[str], setting: str) -> None:
    if names and pipeline.fields and pipeline.fields.keys().isdisjoint(map(field_key, names)):
        known = ", ".join(excerpt(field.name) for field in list(pipeline.fields.values())[:_MOST_NAMED])
        raise InvalidInput(
            f"The stream has had no field {excerpt(names[0])}. Its fields include {known}.",
            "Correct the name. For a field that is yet to come, send a point with it first.",
            field=setting,
        )
