"""What a stream's log and checkpoints hold. A change here, or to what these contain, is a change of format version."""

from typing import Any

from msgspec import Struct

from aloof.engine.entity import EntityState
from aloof.model.batch import Batch, Fields, Labels


class PointsEntry(Struct, frozen=True, tag="points"):
    batch: Batch
    key: str | None
    explain: bool
    checkpoint: bool
    """The appender decides, so that every process takes its checkpoints at the same entries."""


class ConfigEntry(Struct, frozen=True, tag="config"):
    config: dict[str, Any]


class CheckpointEntry(Struct, frozen=True, tag="checkpoint"):
    pass


LogEntry = PointsEntry | ConfigEntry | CheckpointEntry


class Chunk(Struct, frozen=True, array_like=True):
    """A run of history that is in a blob."""

    blob: str
    first_seq: int
    next_seq: int
    earliest: int
    latest: int


class StoredEntity(Struct, frozen=True):
    state: EntityState
    history: list[Chunk]


class Manifest(Struct, frozen=True):
    config: dict[str, Any]
    fields: Fields
    entities: list[tuple[Labels, str]]
    """Each with the blob that holds its `StoredEntity`."""
