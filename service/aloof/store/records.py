"""All that a store holds, in a form that belongs to no kind of store.

Receivers come first, then the feeds, then each log with its parts. In a store that is in use, that order keeps a
receiver from being ahead of its feed, and a feed from holding an event that a log has yet to commit.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import Struct

from aloof.store.batching import groups

RECORD_BYTES = 2 * 2**20
RECORD_ROWS = 500

Row = TypeVar("Row", bound=tuple[Any, ...])
FeedName = Literal["events", "incidents"]


class _Record(Struct, tag=True, frozen=True):
    pass


class Receiver(_Record, frozen=True):
    name: str
    progress: bytes


class Feed(_Record, frozen=True):
    """Begins a feed, or begins it again without the events so far. It has the mark of the newest event."""

    name: FeedName
    era: str
    time: int
    number: int


class EventRow(NamedTuple):
    number: int
    time: int
    stream: str
    type: str
    body: bytes


class Events(_Record, frozen=True):
    """Of the latest `Feed`, oldest first."""

    rows: list[EventRow]


class Log(_Record, frozen=True):
    """Begins a log. The records up to the next are its parts, and rows that have an order come oldest first."""

    name: str
    base: int
    base_chain: str
    last: int
    committed: int
    epoch: int
    checkpoint: int
    tries: int
    pulses: int
    summary: bytes | None
    due: int | None
    state: bytes | None


class Retraction(_Record, frozen=True):
    """The latest `Log` moved on while it was read, so that copy of it is void."""


class EntryRow(NamedTuple):
    position: int
    chain: str
    token: str
    revises: bool
    body: bytes | None


class Entries(_Record, frozen=True):
    rows: list[EntryRow]


class Blobs(_Record, frozen=True):
    rows: list[tuple[str, bytes]]


class Notes(_Record, frozen=True):
    rows: list[tuple[str, bytes]]


class Claims(_Record, frozen=True):
    rows: list[tuple[int, str, str]]
    """Position, key and fingerprint."""


class Replies(_Record, frozen=True):
    rows: list[tuple[int, bytes]]
    """By position."""


class Aside(_Record, frozen=True):
    rows: list[tuple[int, int, bytes]]
    """Epoch, position and body. Redis does not keep the position, and gives 0."""


Part = Entries | Blobs | Notes | Claims | Replies | Aside
Record = Receiver | Feed | Events | Log | Retraction | Part
Write = Callable[[Record], None]


def in_records(kind: Callable[[list[Row]], Record], rows: Iterable[Row]) -> Iterator[Record]:
    """Of a bounded size. A row's bulk is its last value."""
    return map(kind, groups(rows, lambda row: len(row[-1] or b""), RECORD_BYTES, RECORD_ROWS))
