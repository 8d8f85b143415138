"""Shorthands for reading a body all the way to a batch."""

import json
import math

from aloof.formats.batches import to_batch
from aloof.formats.read import read_table
from aloof.formats.table import ReadOptions
from aloof.model.batch import Batch, KnownField, field_key
from aloof.model.config import StreamConfig
from aloof.model.times import SECOND

NOON = 1_772_366_400 * SECOND  # 2026-03-01T12:00:00Z
ARRIVED = 42


def read(body, *, media_type=None, known=None, config=None, **options) -> Batch:
    """`body` is bytes, text, or data to send as JSON. `known` maps names to their natural roles."""
    if not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    fields = {field_key(name): KnownField(name, role) for name, role in (known or {}).items()}
    table = read_table(body, media_type, ReadOptions(**options))
    return to_batch(table, fields, StreamConfig.model_validate(config or {}), ARRIVED)


def roles(batch: Batch) -> dict[str, str]:
    return {field.name: field.role for field in batch.new_fields.values()}


def points(batch: Batch) -> list[tuple]:
    """Each point's time, feature values, labels and carried cells, less whatever is missing."""
    return [
        (
            int(batch.times[row]),
            {name: value for name, value in zip(batch.features, values, strict=True) if not math.isnan(value)},
            dict(batch.entities[batch.entity_of[row]]),
            {name: cells[row] for name, cells in batch.carried.items() if cells[row] is not None},
        )
        for row, values in enumerate(batch.values.tolist())
    ]
