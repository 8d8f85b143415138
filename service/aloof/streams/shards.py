"""How a stream with shards lies in the store.

Its own log holds the config and the mutes, and no entity. Each shard is one more log, which follows those settings and
holds the entities that hash to it. A change to the names or the hash is a change of format version.
"""

import asyncio
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aloof.formats.samples import Key, key_of
from aloof.model.arrays import Ints
from aloof.model.batch import Labels
from aloof.model.packing import unpack
from aloof.store.base import Store

LAYOUT = " layout"
"""The note in which a stream with shards says so."""


class Layout(NamedTuple):
    name: str
    shards: int = 1
    revision: str = ""
    """Changes with the config or the mutes."""

    @property
    def logs(self) -> list[str]:
        """Those that hold entities."""
        return [self.name] if self.shards == 1 else [f"{self.name}/{at}/{self.shards}" for at in range(self.shards)]

    def log_of(self, labels: Labels) -> str:
        return self.logs[shard_of(labels, self.shards)]


def shard_of(labels: Labels, shards: int) -> int:
    return int(_scaled(zlib.crc32(key_of(labels)), shards))


def shards_of(keys: Sequence[Key], shards: int) -> Ints:
    checksums = np.fromiter(map(zlib.crc32, keys), np.int64, len(keys))
    return np.asarray(_scaled(checksums, shards))


def _scaled(checksum: int | Ints, shards: int) -> int | Ints:
    # The high bits, since CRCs of similar labels repeat patterns in their low ones.
    return (checksum * 2654435761 & 0xFFFFFFFF) * shards >> 32


def stream_of(log: str) -> str:
    return log.partition("/")[0]


def is_shard(log: str) -> bool:
    return "/" in log


def place_of(log: str) -> tuple[int, int]:
    """Which shard it is, and of how many."""
    if not is_shard(log):
        return 0, 1
    _, at, shards = log.split("/")
    return int(at), int(shards)


def belongs_in(log: str, labels: Labels) -> bool:
    at, shards = place_of(log)
    return shard_of(labels, shards) == at


async def layout_of(store: Store, name: str) -> Layout:
    """This loads no window. A stream that does not exist has one log."""
    return _layout(name, await store.notes(name, [LAYOUT]) or {})


async def notes_of(store: Store, name: str, wanted: Sequence[str] | None = None) -> dict[str, bytes] | None:
    """`Store.notes` over all of a stream's logs."""
    notes = await store.notes(name, None if wanted is None else [*wanted, LAYOUT])
    if not notes or LAYOUT not in notes:
        return notes
    parts = await asyncio.gather(*(store.notes(log, wanted) for log in _layout(name, notes).logs))
    return {key: note for part in parts for key, note in (part or {}).items()}


def _layout(name: str, notes: dict[str, bytes]) -> Layout:
    return unpack(notes[LAYOUT], Layout) if LAYOUT in notes else Layout(name)
