"""A commit laid out for the scripts: its bulk in pieces of bounded size, and a small plan that refers to them."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from aloof.store.base import Event, Outcome
from aloof.store.batching import groups
from aloof.store.redis.link import Word
from aloof.store.redis.parts import parts_of
from aloof.store.redis.scripts import CALL_BYTES, CALL_ITEMS

PARCEL_BYTES = 2**18


class Piece(NamedTuple):
    position: int
    kind: str
    """Either "blob", or "parcel" for some of one outcome's events."""
    name: str
    content: bytes
    checksum: int = 0
    """Only for a part of a large blob. A whole one will do whoever wrote it."""


class Layout:
    def __init__(self, log: str, outcomes: Sequence[Outcome]) -> None:
        self._log, self._outcomes = log, outcomes
        self._parcel_names: list[list[str]] = []
        self._puts: dict[int, list[Word]] = {}  # By position: each part's name, then its checksum.
        self._notes: dict[str, bytes | None] = {}
        self._state, self.has_checkpoint, self.has_events = b"", False, False
        for outcome in outcomes:
            self._parcel_names.append([])
            # Where outcomes that are already committed have the last word on a note, it is written again unchanged.
            self._notes.update(outcome.notes)
            self.has_events |= bool(outcome.events)
            if outcome.checkpoint:
                self._state, self.has_checkpoint = outcome.checkpoint.state, True

    def loads(self) -> Iterator[list[Piece]]:
        """Made on demand, so that a large commit neither doubles in memory nor holds up the event loop."""
        return groups(self._pieces(), lambda piece: len(piece.content), CALL_BYTES, CALL_ITEMS)

    def plan(self, reply_bytes: int) -> list[Word]:
        """What lua/commit.lua reads after the pieces. Complete once every load has been made."""
        words: list[Word] = [self._state]
        for outcome, parcels, reply in zip(self._outcomes, self._parcel_names, self._replies(reply_bytes), strict=True):
            put = self._puts.get(outcome.cursor.position, ())
            drop = outcome.checkpoint.drop if outcome.checkpoint else ()
            words += [int(outcome.checkpoint is not None), *reply]
            words += [len(parcels), *parcels, len(put), *put, len(drop), *drop]
        noted: list[Word] = []
        unnoted, due = [], self._outcomes[-1].due
        for name, content in self._notes.items():
            if content is None:
                unnoted.append(name)
            else:
                noted += name, content
        return [*words, "" if due is None else due, len(noted), *noted, len(unnoted), *unnoted]

    def _pieces(self) -> Iterator[Piece]:
        for outcome, names in zip(self._outcomes, self._parcel_names, strict=True):
            position = outcome.cursor.position
            for events in groups(outcome.events, lambda event: len(event.body), PARCEL_BYTES, CALL_ITEMS):
                parcel = msgspec.msgpack.encode(events)
                # Named after its content, so that tries at the same commit do not pile up copies.
                origin = repr((self._log, outcome.cursor, len(names))).encode()
                names.append(hashlib.sha256(origin + parcel).hexdigest()[:32])
                yield Piece(position, "parcel", names[-1], parcel)
            if outcome.checkpoint:
                put = self._puts[position] = []
                for blob_name, blob in outcome.checkpoint.put.items():
                    for name, part in parts_of(blob_name, blob):
                        checksum = zlib.crc32(part) if len(blob) >= CALL_BYTES else 0
                        put += name, checksum
                        yield Piece(position, "blob", name, part, checksum)

    def _replies(self, reply_bytes: int) -> list[tuple[int, bytes]]:
        """Each outcome's reply and its size, -1 for none. One that retention will drop at once is not sent."""
        replies: list[tuple[int, bytes]] = []
        counted: int | None = None
        for outcome in reversed(self._outcomes):
            if outcome.reply is None:
                replies.append((-1, b""))
                continue
            reply = outcome.reply[1]
            counted = 0 if counted is None else counted + len(reply)
            replies.append((len(reply), reply if counted <= reply_bytes else b""))
        return replies[::-1]


def load_words(load: Sequence[Piece]) -> list[Word]:
    return [len(load), *(word for piece in load for word in piece)] if load else [0]


def open_parcel(parcel: bytes) -> list[Event]:
    return msgspec.msgpack.decode(parcel, type=list[Event])
