"""What a stream's log and checkpoints hold. A change here, or to what these contain, is a change of format version."""

from itertools import compress
from typing import Any

from msgspec import Struct

from aloof.engine.entity_state import EntityState
from aloof.formats.samples import Key
from aloof.model.arrays import Bools, Floats, Ints, Slots
from aloof.model.batch import Batch, Fields, Labels
from aloof.model.controls import Allowances, Mute
from aloof.model.history import Run
from aloof.model.replies import Judgement


class PointsEntry(Struct, frozen=True, tag="points"):
    batch: Batch
    key: str | None
    checkpoint: bool
    """The appender decides, so that every process takes its checkpoints at the same entries."""
    backfill: bool


class Recipe(Struct, frozen=True, array_like=True):
    """A rule that makes one point of several series. It is in the log, since the config file may change."""

    metrics: list[str]
    """Empty for a histogram."""
    quantiles: list[float]
    within: int
    wait: int


class Joining(Struct, frozen=True):
    recipe: Recipe
    parts: list[str]
    """For each sample, which part of its entity's point it is."""

    def take(self, chosen: Bools) -> "Joining":
        return Joining(self.recipe, list(compress(self.parts, chosen.tolist())))


class SamplesEntry(Struct, frozen=True, tag="samples"):
    """Telemetry, one row a sample. All that depends on the stream's state is decided on applying it."""

    arrived: int
    series: list[Key]
    """In order of first appearance."""
    series_of: Slots
    times: Ints
    values: Floats
    counter: Bools
    stale: Bools
    joining: Joining | None
    backfill: bool


class EndEntry(Struct, frozen=True, tag="end"):
    """Their sender says that these series have ended."""

    series: list[Labels]


class ConfigEntry(Struct, frozen=True, tag="config"):
    config: dict[str, Any]


class FollowEntry(Struct, frozen=True, tag="follow"):
    """A shard takes on its stream's settings."""

    config: dict[str, Any]
    mutes: list[Mute]
    revision: str


class CheckpointEntry(Struct, frozen=True, tag="checkpoint"):
    seen: int
    """The position at which it was asked for. If a checkpoint has come since, this one is passed over."""


class TickEntry(Struct, frozen=True, tag="tick"):
    """Time has passed, and some entity may have been silent for too long."""

    time: int


class ResetEntry(Struct, frozen=True, tag="reset"):
    having: Labels


class ForgetEntry(Struct, frozen=True, tag="forget"):
    having: Labels
    earliest: int
    latest: int


class MutesEntry(Struct, frozen=True, tag="mutes"):
    """All the stream's mutes from here on."""

    mutes: list[Mute]


class FeedbackEntry(Struct, frozen=True, tag="feedback"):
    labels: Labels
    verdict: Judgement
    incident: str | None
    first_seq: int
    last_seq: int
    allowances: Allowances
    """What these points' outliers were blamed for. Worked out beforehand, because history is not in memory."""


Control = (
    ConfigEntry
    | FollowEntry
    | CheckpointEntry
    | TickEntry
    | ResetEntry
    | ForgetEntry
    | MutesEntry
    | FeedbackEntry
    | EndEntry
)
LogEntry = PointsEntry | SamplesEntry | Control


class Chunk(Struct, frozen=True, array_like=True):
    """A run of history that is in a blob."""

    blob: str
    first_seq: int
    next_seq: int
    earliest: int
    latest: int


class StoredStretch(Struct, frozen=True, array_like=True, gc=False):
    """The members of a window, by their numbers, that are in a blob."""

    blob: str
    first: int
    stop: int


class StoredEntity(Struct, frozen=True):
    state: EntityState
    """Its window has only the members that come after the stretches."""
    stretches: list[StoredStretch]
    history: list[Chunk]
    latest: Run | None
    heard: int
    ended: bool


class PartialPoint(Struct, array_like=True):
    time: int
    deadline: int
    backfill: bool
    values: dict[str, float] = {}
    """By part. NaN is a staleness marker."""
    counters: list[str] = []


class Gathering(Struct, array_like=True):
    """What `Joins` holds of an entity. Only a histogram has a `previous` reading, and `parts` that it learns."""

    recipe: Recipe
    waiting: list[PartialPoint] = []
    """By time."""
    previous: PartialPoint | None = None
    parts: list[str] = []


class Manifest(Struct, frozen=True):
    config: dict[str, Any]
    fields: Fields
    entities: list[tuple[Labels, str]]
    """Each with the blob that holds its `StoredEntity`."""
    mutes: list[Mute]
    resolved: list[str]
    last_began: int | None
    """See `Ledger`."""
    first_incident: int
    joins: list[tuple[Labels, Gathering]]
    revision: str
    is_in_step: bool
    """See `Shelf`."""
