"""When a batch's scoring may overlap with the store's work.

To score a batch while it is being appended is a bet that it will be the log's next entry. Winning saves a round trip.
Losing leaves the state at a cursor that is not in the log, so it is loaded again, as after any other divergence.
"""

from aloof.engine.threads import are_cores_short
from aloof.store.base import Appended
from aloof.streams.entries import LogEntry, PointsEntry
from aloof.streams.state import REPLAY_SECONDS, StreamState

LEAST_POINTS = 100
FIRST_STREAK, LONGEST_STREAK = 4, 4096
"""Of batches that met no other writer. Each lost bet asks for eight times as many, so losses soon become rare."""
LIGHT_BYTES = 2**27
"""A stream that is charged no more than this is quick to load, and there is room for a copy of its windows."""
KEYS = 1024


class Overlap:
    def __init__(self) -> None:
        self._streak, self._needed = 0, FIRST_STREAK
        self._keys: dict[str, None] = {}

    def suits(self, state: StreamState, content: LogEntry | None) -> bool:
        """Whether this is a batch for a light stream that nobody else writes to."""
        is_batch = isinstance(content, PointsEntry) and len(content.batch) >= LEAST_POINTS
        return is_batch and self._streak >= self._needed and state.charge() <= LIGHT_BYTES

    def may_bet(self, state: StreamState, content: PointsEntry) -> bool:
        """Fields and entities are read without the stream's lock, so a bet adds none. It keeps two cores busy."""
        if not self.suits(state, content) or content.key in self._keys or are_cores_short():
            return False
        batch = content.batch
        if batch.new_fields or not all(map(state.pipeline.entities.__contains__, batch.entities)):
            return False
        return state.exists and state.replay_seconds(len(batch)) <= REPLAY_SECONDS

    def note(self, content: PointsEntry, appended: Appended | None, was_bet: bool) -> None:
        """`appended` is None if the call failed."""
        if appended and appended.position and len(appended.tail.entries) == 1:
            self._streak += 1
        else:
            self._streak = 0
            if was_bet:
                self._needed = min(8 * self._needed, LONGEST_STREAK)
        if content.key:
            self._keys[content.key] = None  # A repeat is most often of a recent request.
            if len(self._keys) > KEYS:
                del self._keys[next(iter(self._keys))]
