"""All that comes of applying a log, entry by entry, with no store."""

from aloof.model.packing import pack
from aloof.store.base import Cursor, Entry
from aloof.streams.applying import apply_entry
from aloof.streams.state import StreamState


def outcomes(log, resting, read=lambda state: None):
    """`read` is called after each entry, and what it returns is kept. Also returns the blobs that were fetched."""
    blobs, recalled = {}, []

    def fetch(names):
        recalled.extend(names)
        return [blobs[name] for name in names]

    state, found = StreamState("fleet", Cursor(), None, fetch), []
    for position, entry in enumerate(log, 1):
        applied = apply_entry(state, Entry(Cursor(position, f"{position:016}"), pack(entry)), answer=True)
        outcome, counts = applied.outcome, (applied.points, applied.outliers)
        put = dict(outcome.checkpoint.put) if outcome.checkpoint else {}
        blobs.update(put)
        stored = put, outcome.checkpoint and (outcome.checkpoint.state, outcome.checkpoint.drop)
        told = applied.reply, outcome.events, outcome.notes, outcome.due
        found.append((*told, counts, state.summary(), stored, read(state)))
        if resting:
            state.shelf.rest(idle_since=2**62)
    return found, recalled
