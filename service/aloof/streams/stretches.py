"""A window's older members in the store: stretches that checkpoints keep until their last member has expired."""

from collections.abc import Callable, Iterator
from functools import partial

from aloof.engine.entity import Entity
from aloof.engine.window import Earlier, Stretch
from aloof.streams.entries import StoredEntity, StoredStretch

MOST_BYTES = 2**20
LEAST_MEMBERS = 512
"""Fewer are cheaper to write again with each checkpoint than to keep apart."""


def member_bytes(features: int) -> int:
    return 8 * features + 4


def sealed(
    entity: Entity, size: int, stored: list[StoredStretch], put: Callable[[Callable[[], Stretch]], str]
) -> tuple[list[StoredStretch], list[str]]:
    """Its stretches with as many new ones as it can fill, and the blobs of those that it no longer needs."""
    numbers = entity.window.numbers
    kept = [] if entity.is_rewritten else [stretch for stretch in stored if stretch.stop > numbers.start]
    dropped = [stretch.blob for stretch in stored[: len(stored) - len(kept)]]
    length = min(max(size // 4, LEAST_MEMBERS), 1 + MOST_BYTES // member_bytes(len(entity.features)))
    for stop in range((kept[-1].stop if kept else numbers.start) + length, numbers.stop + 1, length):
        kept.append(StoredStretch(put(partial(entity.window.stretch, stop - length, stop)), stop - length, stop))
    entity.is_rewritten = False
    return kept, dropped


def earlier_of(stored: StoredEntity, opened: Iterator[Stretch]) -> Earlier:
    """It takes the entity's stretches from `opened`, one at a time."""
    first = stored.state.window.first

    def members() -> Iterator[Stretch]:
        for stretch, (columns, ticks) in zip(stored.stretches, opened, strict=False):
            expired = max(0, first - stretch.first)
            yield Stretch(columns[:, expired:], ticks[expired:])

    return Earlier(stored.stretches[-1].stop - first if stored.stretches else 0, members())
