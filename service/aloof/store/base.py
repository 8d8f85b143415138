"""The one interface to storage.

A store holds named logs of opaque entries. An entry is first appended, which makes it durable, and later committed with
its outcome, which publishes its events. Any process may commit any entry; the first to do so wins.

Every call may be repeated after a lost reply with no further effect, except that a count may be made twice. A call
may repeat itself that way, so `commit` can return 0, and `delete` False, for work that it did. Every call raises
`Unavailable`, quickly, while the store is unreachable; while it is full, those that need room do.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from msgspec import Struct

FORMAT_VERSION = 1
INCIDENT_TYPES = "aloof.incident."
"""Events whose type starts so are also kept in a feed of their own, where no other events can crowd them out."""
TRAIL_ENTRIES = 8192
MARK_DIGITS = 8


class Diverged(Exception):
    """The log does not continue from this cursor: it was trimmed, deleted, lost its tail or had an entry set aside."""


class Cursor(NamedTuple):
    """A place in one history of a log. Positions count entries from 1; `Cursor()` is the start of any log.

    Position 0 is valid in every epoch, for as long as the log's start is untrimmed.
    """

    position: int = 0
    chain: str = ""
    """A hash of the previous entry's chain and this entry's token. It tells a reused position from the original."""
    epoch: int = 0
    """How many entries the log has set aside. What was worked out in an earlier epoch may include one of them."""

    def followed_by(self, token: str) -> "Cursor":
        """Of the next entry, if it has this token. lua/append.lua makes the same chain."""
        chain = hashlib.sha1((self.chain + token).encode(), usedforsecurity=False).hexdigest()[:16]
        return Cursor(self.position + 1, chain, self.epoch)


class Entry(NamedTuple):
    cursor: Cursor
    body: bytes | None
    """None once the entry is set aside."""


class Tail(NamedTuple):
    entries: list[Entry]
    """Every entry after the cursor that was asked for."""
    committed: int
    """The watermark: every position up to this one is committed."""


@dataclass
class Trail:
    """Which entries a log has had of late, trimmed ones included. It tells a loss from a trim or a deletion."""

    last: int
    marks: bytearray
    """The first `MARK_DIGITS` of the chains of up to `TRAIL_ENTRIES` entries, ending with the one at `last`."""
    deleted: int
    """Rises whenever a log of this name is deleted, and may fall back to 0 a day later."""

    def mark_at(self, position: int) -> bytes | None:
        end = len(self.marks) - (self.last - position) * MARK_DIGITS
        return bytes(self.marks[end - MARK_DIGITS : end]) if 0 < end <= len(self.marks) else None


class Claim(NamedTuple):
    """A client's idempotency key, and a digest of the request that it came with. Both are hexadecimal."""

    key: str
    fingerprint: str


class Receipt(NamedTuple):
    fingerprint: str
    position: int
    reply: bytes | None
    """None until the entry is committed, and again when the reply has passed out of retention."""


class Draft(Struct, frozen=True):
    token: str
    """32 random hexadecimal digits, by which a repeated append is known."""
    body: bytes
    revises: bool = False
    """Whether it changes how later requests are to be read, so that drafts made without seeing it are void."""
    claim: Claim | None = None
    only_next: bool = False
    """Whether any entry that the caller has not seen makes it void."""


class Appended(NamedTuple):
    tail: Tail
    """What follows the caller's cursor, the new entry included."""
    position: int | None
    """None if nothing was appended: the key is known, or an entry that the caller has not seen makes the draft void."""
    receipt: Receipt | None = None
    """Set if another request already holds the draft's key."""


class Event(NamedTuple):
    stream: str
    type: str
    body: bytes


@dataclass(frozen=True)
class Checkpoint:
    """What stands in for every entry up to its own. Blob names have no line break, and are never reused."""

    state: bytes
    put: Mapping[str, bytes] = field(default_factory=dict)
    """Its values may be made on demand, so a store reads them off the event loop, and holds few at a time."""
    drop: Sequence[str] = ()


class Outcome(Struct, frozen=True):
    cursor: Cursor
    events: Sequence[Event] = ()
    reply: tuple[str, bytes] | None = None
    """The entry's idempotency key, and what a repeat of the request is to get."""
    checkpoint: Checkpoint | None = None
    notes: Mapping[str, bytes | None] = {}
    """Small records by name, which can be read without loading the log. None removes one."""
    due: int | None = None
    """When the log next needs attention if no other entry comes."""


class Snapshot(NamedTuple):
    cursor: Cursor
    """Of the newest checkpoint, or position 0 if there is none; in the log's present epoch."""
    state: bytes | None
    tail: Tail


class EventPage(NamedTuple):
    events: list[tuple[str, Event]]
    """Each with the cursor that resumes after it."""
    next: str
    missed: int
    """How many events after the given cursor, of any stream, left retention unread. 0 when no cursor was given."""


@dataclass(frozen=True)
class Retention:
    events: int = 100_000
    """The newest events, over all streams."""
    incident_events: int = 100_000
    """The newest in the feed of incidents."""
    keys: int = 100_000
    """The newest idempotency keys of each log. No more replies than this are kept either."""
    reply_bytes: int = 4 * 2**20
    """Replies of each log, oldest dropped first. The newest is kept whatever its size, and does not count."""
    set_aside: int = 16
    """The newest bodies set aside in each log, kept for an operator to look at."""


class Store(Protocol):
    description: str
    """Where the data is, fit for a log line: no password."""

    async def check(self) -> None:
        """Connect if need be, and see that the store is fit. Raises `UnfitStore` or `Unavailable`.

        Call it first, and then at intervals: a store that has failed may refuse all else until a check passes.
        """

    async def close(self) -> None: ...

    async def load(self, log: str) -> Snapshot:
        """The newest checkpoint and all that follows it. A log that does not exist is empty."""

    async def read(self, log: str, after: Cursor) -> Tail:
        """Raises `Diverged`."""

    async def append(self, log: str, after: Cursor, draft: Draft) -> Appended:
        """Add an entry at the end, wherever that is now, creating the log if need be. Raises `Diverged`.

        A draft whose token is among the entries after the cursor gets that entry's position, and no receipt.
        """

    async def commit(self, log: str, outcomes: Sequence[Outcome], summary: bytes) -> int:
        """Apply, atomically, those of these consecutive outcomes that lie past the watermark; return how many.

        Their events are readable on return. The summary replaces the log's own if any outcome was applied. A checkpoint
        trims the log through the checkpoint before it, so that a process that lags a little need not start over.
        Raises `Diverged` if the last cursor is not in the log, or if the outcomes would leave a gap.
        """

    async def fetch(self, log: str, names: Sequence[str]) -> list[bytes | None]:
        """Blobs that checkpoints have put; None for one that is gone."""

    async def notes(self, log: str, names: Sequence[str] | None = None) -> dict[str, bytes] | None:
        """Those of these notes that exist, by default all. None if the log has committed no entry."""

    async def due(self, now: int) -> list[str]:
        """The logs whose last committed outcome is due by this time."""

    async def recall(self, log: str, key: str) -> Receipt | None: ...

    async def count_try(self, log: str, cursor: Cursor, token: str) -> int:
        """Note a try at the entry after the watermark, once for each token, and return its number. 0 for any other."""

    async def count_pulses(self, log: str, cursor: Cursor, more: int) -> int | None:
        """Add to the signs of life from those at work on the entry after the watermark. None for any other entry."""

    async def set_aside(self, log: str, cursor: Cursor) -> None:
        """Take the body out of the entry after the watermark, and start a new epoch. Does nothing for any other."""

    async def delete(self, log: str) -> bool:
        """Remove the log and all that belongs to it but its events. False if there was none."""

    async def trail(self, log: str) -> Trail | None:
        """None from a store that can lose nothing while this process has it open."""

    async def announce(self, name: str, event: Event) -> None:
        """Publish an event that belongs to no entry, unless one was lately announced under the same name."""

    async def summaries(self) -> dict[str, bytes]:
        """The summary of every log that has committed an entry."""

    async def count_logs(self) -> int:
        """How many summaries there are."""

    async def watermark(self, log: str) -> int:
        """The last position that is committed."""

    async def sweep(self) -> list[str]:
        """Publish events that a dead process left behind, and name the logs that have uncommitted entries."""

    async def events(self, after: str | None, stream: str | None, limit: int) -> EventPage:
        """Events in the order written, from the oldest kept if `after` is None and from the end if it is "now".

        The page is empty only when no more match. Raises `InvalidInput` for text that is no cursor.
        """

    async def incident_events(self, after: str | None, limit: int) -> EventPage:
        """The same for the feed of incidents, which has its own cursors and retention."""

    async def lease(self, receiver: str, holder: str, milliseconds: int) -> bool:
        """Take or extend the sole right to deliver to a receiver; 0 gives it up. False while another holder has it."""

    async def progress(self, receiver: str) -> bytes | None:
        """What was last saved for a receiver."""

    async def save_progress(self, receiver: str, holder: str, progress: bytes, events: Sequence[Event]) -> bool:
        """Replace it and publish the events, atomically. False, with no effect, if the lease has gone to another.

        The same progress again is taken for a repeated call, and publishes nothing.
        """
