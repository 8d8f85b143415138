"""Turns what an operator asks for into an entry of the log, or refuses it."""

import hashlib
from dataclasses import dataclass

import msgspec

from aloof.model import limits
from aloof.model.batch import Labels
from aloof.model.controls import Mute, selects
from aloof.model.errors import NotFound, TooLarge
from aloof.model.packing import pack
from aloof.model.replies import MuteList
from aloof.streams.effects import selected
from aloof.streams.entries import Control, ForgetEntry, MutesEntry, ResetEntry
from aloof.streams.misspelling import Makeup, check_mute
from aloof.streams.state import StreamState


@dataclass(frozen=True)
class MuteRequest:
    having: Labels
    start: int | None
    """None for now."""
    end: int
    now: int
    comment: str | None


def entities_having(state: StreamState, having: Labels) -> list[Labels]:
    if not (chosen := selected(state.pipeline, having)) and having:
        raise NotFound(
            f"No entity of the stream {state.name!r} has these labels.",
            "Use labels as the stream's results show them.",
            field="label",
        )
    return chosen


def on_entities(entry: ResetEntry | ForgetEntry, state: StreamState) -> Control:
    entities_having(state, entry.having)
    return entry


def mute(request: MuteRequest, of_shards: Makeup | None, state: StreamState) -> Control:
    """It may name entities that have sent nothing yet. The same range and labels again replace the mute."""
    check_mute(of_shards or state.makeup(), state.pipeline.config, request.having)
    having, start = request.having, request.now if request.start is None else request.start
    name = hashlib.blake2b(pack((having, start, request.end)), digest_size=6).hexdigest()
    others = [other for other in state.lasting_mutes(request.now) if other.id != name]
    if len(others) >= limits.MUTES:  # Those that have run out give way.
        others = [other for other in others if other.end > request.now or not other.from_now]
    if len(others) >= limits.MUTES:
        raise TooLarge(f"A stream has at most {limits.MUTES} mutes.", "Lift some, or cover more entities with one.")
    new = Mute(name, having, start, request.end, request.now, request.start is None, request.comment)
    return MutesEntry(sorted([*others, new], key=lambda each: (each.start, each.id)))


def unmute(having: Labels, name: str | None, state: StreamState) -> Control | bytes:
    """Lifts the mutes that name at least these labels."""
    mutes = state.pipeline.mutes
    kept = [each for each in mutes if not selects(having, each.having) or name not in (None, each.id)]
    if len(kept) < len(mutes):
        return MutesEntry(kept)
    if having or name:
        raise NotFound(
            f"The stream {state.name!r} has no such mute.", "Name one by the id or the labels that the stream shows."
        )
    return msgspec.json.encode(MuteList([]))
