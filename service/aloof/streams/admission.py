"""Refuses batches that would swamp a stream with entities, or that its detector cannot take."""

import re
from itertools import islice

import numpy as np

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.model import limits
from aloof.model.batch import Batch, Fields, field_key
from aloof.model.errors import InvalidInput, TooLarge
from aloof.model.roles import Roles
from aloof.streams.widening import require_bearable_width

SUSPECT_FROM = 100
"""How many values it takes to suspect a label."""
NEARLY_ALL = 0.9
RECENT = 500
"""The newest entities, on which a label is judged."""

# A fleet's first round of reports looks just like a label that never repeats. These names tell them apart.
_FLEET = re.compile(
    r"(.*[_.])?(host|hostname|instance|node|pod|container|server|machine|device|sensor|service|series|entity)"
    r"([_.](id|name))?"
)


def admit(batch: Batch, pipeline: Pipeline, entities: int) -> int:
    """`entities` counts those that take up room. Returns how many are new."""
    if batch.new_fields:
        require_fit_fields(pipeline.fields | batch.new_fields, pipeline.config)
    pipeline.config.detector.check_values(batch)
    require_bearable_width(batch, pipeline)
    newcomers = [at for at, labels in enumerate(batch.entities) if labels not in pipeline.entities]
    if not newcomers:
        return 0
    if pipeline.config.group_by is None and len(newcomers) >= NEARLY_ALL * len(batch) and not _is_snapshot(batch):
        _refuse_ever_new_label(batch, pipeline, newcomers[-1])
    if (room := max(pipeline.config.max_entities - entities, 0)) < len(newcomers):
        raise _too_many_entities(batch, newcomers[room], pipeline.config)
    return len(newcomers)


def most_features(config: Config) -> int:
    return (limits.FIELDS if config.features.project else config.detector.most_features()) // config.features.shingle


def require_fit_fields(fields: Fields, config: Config) -> None:
    for name in config.detector.needs().required if fields else ():
        if field_key(name) not in fields:
            raise InvalidInput(
                f"{config.detector.name} needs the field {name!r}, and no point has a value for it.",
                "Send it, or correct its name in the detector's settings.",
                field=name,
            )
    roles = Roles(config)
    features = [key for key, field in fields.items() if roles.of(key, field.role) == "feature"]
    if fields:
        config.detector.check_fields(features)
    if len(features) > (most := most_features(config)):
        raise InvalidInput(
            f"The cost of {config.detector.name} explodes with many features. As it is set it takes {most:,}, "
            f"and there are {len(features):,}.",
            "Choose some with features.include, reduce them with features.project, shorten features.shingle, or "
            "name another detector.",
            field="detector",
        )


def admit_for_scoring(batch: Batch, pipeline: Pipeline) -> None:
    config = pipeline.config
    config.detector.check_values(batch)
    require_bearable_width(batch, pipeline)
    if len(batch.entities) > config.max_entities:
        raise _too_many_entities(batch, config.max_entities, config)


def _too_many_entities(batch: Batch, first_over: int, config: Config) -> TooLarge:
    return TooLarge(
        f"The stream has at most {config.max_entities:,} entities.",
        "Change its config: name fewer labels in group_by, or raise max_entities.",
        row=_first_row(batch, first_over),
        field="group_by",
    )


def _first_row(batch: Batch, entity: int) -> int:
    return int(np.argmax(batch.entity_of == entity))


def _refuse_ever_new_label(batch: Batch, pipeline: Pipeline, newcomer: int) -> None:
    names = [name for name, _ in batch.entities[newcomer]]
    fleet = [name for name in names if _FLEET.fullmatch(field_key(name))]
    if names == fleet:
        return
    counted = [(dict(labels), entity.seen) for labels, entity in islice(reversed(pipeline.entities.items()), RECENT)]
    counted += zip(map(dict, batch.entities), np.bincount(batch.entity_of).tolist(), strict=True)
    for name in names:
        carriers = [labels for labels, _ in counted if name in labels]
        nearly_all = NEARLY_ALL * sum(points for labels, points in counted if name in labels)
        if len({labels[name] for labels in carriers}) < max(SUSPECT_FROM, nearly_all):
            continue
        # A label that is new only with each host, such as its address, is part of the fleet.
        if len({tuple(map(labels.get, fleet)) for labels in carriers}) < nearly_all:
            raise InvalidInput(
                f"The label {name!r} is new on nearly every point. Each set of labels has a window of its own, so "
                "none could warm up.",
                "Set group_by in the stream's config to the labels that tell entities apart, or to [] for none.",
                row=_first_row(batch, newcomer),
                field=name,
            )


def _is_snapshot(batch: Batch) -> bool:
    """Many entities that state one time, as in a scrape."""
    return len(batch) > 1 and batch.times[0] != batch.arrived and bool((batch.times == batch.times[0]).all())
