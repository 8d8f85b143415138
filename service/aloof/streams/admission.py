"""Refuses batches that would swamp a stream with fields or entities."""

import re

import numpy as np

from aloof.engine.pipeline import Pipeline
from aloof.model import limits
from aloof.model.batch import Batch, Labels, field_key
from aloof.model.errors import InvalidInput, TooLarge

SUSPECT_FROM = 100
"""How many entities of one point each it takes to suspect a label."""
NEARLY_ALL = 0.9

# A fleet's first round of reports looks just like a label that never repeats. These names tell them apart.
_FLEET = re.compile(
    r"(.*[_.])?(host|hostname|instance|node|pod|container|server|machine|device|sensor|service|series|entity)"
    r"([_.](id|name))?"
)


def admit(batch: Batch, pipeline: Pipeline) -> None:
    if len(pipeline.fields) + len(batch.new_fields) > limits.FIELDS:
        raise TooLarge(
            f"A stream has at most {limits.FIELDS:,} fields.",
            "If field names hold data, send that as the value of a label.",
            field=list(batch.new_fields.values())[-1].name,
        )
    newcomers = [at for at, labels in enumerate(batch.entities) if labels not in pipeline.entities]
    if not newcomers:
        return
    if pipeline.config.group_by is None:
        _refuse_ever_new_label(batch, pipeline, newcomers)
    if (room := limits.ENTITIES - len(pipeline.entities)) < len(newcomers):
        raise TooLarge(
            f"A stream has at most {limits.ENTITIES:,} entities.",
            "Name fewer labels in group_by, or spread the entities over several streams.",
            row=_first_row(batch, newcomers[max(room, 0)]),
        )


def _first_row(batch: Batch, entity: int) -> int:
    return int(np.argmax(batch.entity_of == entity))


def _refuse_ever_new_label(batch: Batch, pipeline: Pipeline, newcomers: list[int]) -> None:
    if len(newcomers) < NEARLY_ALL * len(batch) or _is_snapshot(batch):
        return
    lonely: list[Labels] = [labels for labels, entity in pipeline.entities.items() if entity.seen == 1]
    lonely += (batch.entities[at] for at in newcomers)
    if len(lonely) < SUSPECT_FROM:
        return
    for name, _ in lonely[-1]:
        if not _FLEET.fullmatch(field_key(name)):
            distinct = {value for labels in lonely for other, value in labels if other == name}
            if len(distinct) >= max(SUSPECT_FROM, NEARLY_ALL * len(lonely)):
                raise InvalidInput(
                    f"The label {name!r} is new on nearly every point. Each set of labels has a window of its own, so "
                    "none could warm up.",
                    "Set group_by in the stream's config to the labels that tell entities apart, or to [] for none.",
                    row=_first_row(batch, newcomers[-1]),
                    field=name,
                )


def _is_snapshot(batch: Batch) -> bool:
    """Many entities that state one time, as in a scrape."""
    return len(batch) > 1 and batch.times[0] != batch.arrived and bool((batch.times == batch.times[0]).all())
