"""A stream's entities in the store: which ones it is behind on, writing them, and reading them back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import filterfalse
from typing import TypeVar

from aloof.engine.config import Config
from aloof.engine.entity import Entity
from aloof.engine.entity_state import EntityState
from aloof.engine.pipeline import Pipeline
from aloof.engine.window import LARGE, Earlier, Stretch
from aloof.formats.memo import Memo
from aloof.formats.samples import Key, key_of, labels_of
from aloof.model.batch import Labels
from aloof.model.history import Run
from aloof.model.packing import pack_blob, unpack_blob
from aloof.store.base import Diverged
from aloof.store.batching import groups
from aloof.streams.entries import StoredEntity, StoredStretch
from aloof.streams.journal import Journal
from aloof.streams.stretches import earlier_of, member_bytes, sealed

CHUNK_COST = 8
"""In window members. Each checkpoint adds a chunk of history, so small windows would otherwise pile up thousands."""
BATCHED = 32_768
"""So many points that came in batches are replayed in a moment, so a small window can wait for them."""
LONGEST_LOG, SCRAPES = 1_000_000, 100
"""The most points between checkpoints: of a stream or, if that is more, of each entity. History waits in memory."""
FETCHED = 256
"""Entities that are read at a time, so that their blobs add little to the memory that they take."""
FETCHED_BYTES = 4 * 2**20
"""Of stretches."""

T = TypeVar("T")
Fetch = Callable[[Sequence[str]], list[bytes | None]]
"""It blocks, so it is for worker threads."""

_pairs: Memo[tuple[str, str], tuple[str, str]] = Memo()


class Unwritten(Mapping[str, bytes]):
    """Blobs that are made as the store takes them. The stream must not move on until then."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._contents: dict[str, Callable[[], object] | Run | bytes] = {}
        self.is_detached = False

    def add(self, content: Callable[[], object] | Run) -> str:
        self._contents[name := f"{self._prefix}.{len(self)}"] = content
        return name

    def detach(self) -> None:
        """Make those now that need the stream, so that it can move on. A sealed run never changes."""
        self._contents.update({name: self[name] for name, content in self._contents.items() if callable(content)})
        self.is_detached = True

    def __getitem__(self, name: str) -> bytes:
        content = self._contents[name]
        return content if isinstance(content, bytes) else pack_blob(content() if callable(content) else content)

    def __iter__(self) -> Iterator[str]:
        return iter(self._contents)

    def __len__(self) -> int:
        return len(self._contents)


class Shelf:
    """Only an entity that the last checkpoint is level with can rest. Whether it does changes no outcome."""

    def __init__(
        self, config: Config, blobs: Sequence[tuple[Labels, str]], fetch: Fetch, shard: int, is_in_step: bool
    ) -> None:
        self._shard, self.is_in_step = shard, is_in_step
        """Whether the last checkpoint came at the end of the longest wait."""
        self.pipeline = Pipeline(config, self._recall)
        self._resting = 0
        self.journals: dict[Labels, Journal] = {}
        self.by_key: dict[Key, Labels] = {}
        """The entities that telemetry has come for. Their very own labels are quicker to look up than equal ones."""
        self.blobs, self._fetch = {_sharing_pairs(labels): blob for labels, blob in blobs}, fetch
        self._stretches: dict[Labels, list[StoredStretch]] = {}
        self.points = 0
        """Since the last checkpoint."""
        self.entries = 0
        self.changed: dict[Labels, Journal] = {}
        self._cost = 0
        self._orphans: list[str] = []  # The blobs of expired entities, which the next checkpoint drops.

    def load(self, idle_since: int) -> None:
        """A small stream is being loaded because it is wanted, so it stays awake."""
        entities = self.pipeline.entities
        for labels, (stored, earlier) in zip(self.blobs, self._read(list(self.blobs)), strict=True):
            entity = Entity(labels, self.pipeline.config, stored.state, earlier)
            entities[labels] = entity.resting() if stored.heard < idle_since and len(self.blobs) > FETCHED else entity
            self.journals[labels] = Journal(stored.history, stored.latest, stored.heard, stored.ended)
            self._stretches[labels] = stored.stretches
        self._resting = len(self.pipeline.resting(entities))

    def labels_of(self, keys: Sequence[Key]) -> list[Labels]:
        known = self.by_key.get
        return [known(key) or self._unpacked(key) for key in keys]

    def _unpacked(self, key: Key) -> Labels:
        if entity := self.pipeline.entities.get(labels := labels_of(key)):
            self.by_key[key] = entity.labels
            return entity.labels
        return _sharing_pairs(labels)

    @property
    def awake(self) -> int:
        return len(self.pipeline.entities) - self._resting

    def _recall(self, resting: Sequence[Labels]) -> Iterator[tuple[EntityState, Earlier]]:
        for stored, earlier in self._read(resting):
            yield stored.state, earlier
            self._resting -= 1  # Not before, since its stretches may fail to come.

    def _read(self, chosen: Sequence[Labels]) -> Iterator[tuple[StoredEntity, Earlier]]:
        """Each entity's earlier members have to be taken before the next entity is."""
        for start in range(0, len(chosen), FETCHED):
            entities = list(self._opened([self.blobs[it] for it in chosen[start : start + FETCHED]], StoredEntity))
            stretches = self._stretches_of(entities)
            for stored in entities:
                yield stored, earlier_of(stored, stretches)

    def _stretches_of(self, entities: list[StoredEntity]) -> Iterator[Stretch]:
        sizes = {
            stretch.blob: (stretch.stop - stretch.first) * member_bytes(len(stored.state.window.columns))
            for stored in entities
            for stretch in stored.stretches
        }
        for names in groups(sizes, sizes.__getitem__, FETCHED_BYTES, FETCHED):
            yield from self._opened(names, Stretch)

    def _opened(self, names: Sequence[str], kind: type[T]) -> Iterator[T]:
        for blob in self._fetch(names):
            if blob is None:
                raise Diverged  # A later checkpoint has dropped it.
            yield unpack_blob(blob, kind)

    @property
    def is_behind(self) -> bool:
        return bool(self.changed or self._orphans)

    def touch(self, touched: Sequence[Labels]) -> None:
        unchanged = list(filterfalse(self.changed.__contains__, touched))
        for entity in self.pipeline.awake(unchanged) if unchanged else ():
            journal = self.journals.setdefault(entity.labels, Journal([]))
            self.changed[entity.labels] = journal
            self._cost += _weight(entity.members) + CHUNK_COST * len(journal.chunks)

    def is_due(self, points: int = 0, senders: Sequence[Labels] = ()) -> bool:
        """A checkpoint's cost grows with the changed windows. Waiting for half as many points keeps its share even.

        That also bounds the log, the history held in memory, and the replay after a restart, over all shards.
        """
        entities, changed = self.pipeline.entities, self.changed
        points, most = self.points + points, self._longest_wait()
        if points < min(self._cost // 2, most):
            return False
        cost = self._cost + sum(_weight(entities[it].members) for it in senders if it not in changed and it in entities)
        batched = min(4 * cost, BATCHED) if points > 16 * (self.entries + 1) else 0
        return points >= min(max(1024, cost // 2, batched), most)

    def _longest_wait(self) -> int:
        """In points. Shards start out of phase, so that they never all hold their most history, or write, at once."""
        shards = self.pipeline.config.shards
        whole = max(LONGEST_LOG // shards, SCRAPES * len(self.changed))
        return whole if self.is_in_step else whole * (self._shard + 1) // shards

    def remove(self, labels: Labels) -> None:
        self.by_key.pop(key_of(labels), None)
        self._resting -= not isinstance(self.pipeline.entities.pop(labels), Entity)
        self._orphans += [chunk.blob for chunk in self.journals.pop(labels).chunks]
        self._orphans += [stretch.blob for stretch in self._stretches.pop(labels, ())]
        self._orphans += [self.blobs.pop(labels)] if labels in self.blobs else []
        self.changed.pop(labels, None)

    def write(self, prefix: str) -> tuple[Unwritten, list[str]]:
        """The blobs that a checkpoint puts, and those that it drops."""
        put, drop, config = Unwritten(prefix), self._orphans, self.pipeline.config
        for entity in self.pipeline.awake(list(self.changed)):
            labels, journal = entity.labels, self.journals[entity.labels]
            drop += journal.seal(entity.seen - config.history.size, put.add)
            stretches, expired = sealed(entity, config.window.size, self._stretches.get(labels, []), put.add)
            drop += [*expired, self.blobs[labels]] if labels in self.blobs else []
            self.blobs[labels] = put.add(partial(_stored, entity, stretches, journal))
            self._stretches[labels] = stretches
        self.is_in_step = self.points >= self._longest_wait()
        self.changed, self._orphans, self._cost, self.points, self.entries = {}, [], 0, 0, 0
        return put, drop

    def holds_up_rest(self, idle_since: int) -> bool:
        """Whether enough idle entities are waiting for a checkpoint to make one worth its cost."""
        return 8 * sum(self.journals[labels].heard < idle_since for labels in self.changed) > len(self.changed)

    def rest(self, idle_since: int) -> None:
        """Call this only when the last checkpoint is committed."""
        for labels, entity in self.pipeline.entities.items():
            if isinstance(entity, Entity) and self.journals[labels].heard < idle_since and labels not in self.changed:
                self.pipeline.entities[labels] = entity.resting()
                self._resting += 1


def _sharing_pairs(labels: Labels) -> Labels:
    """A label that many entities have is held once, and so is mostly in the processor's cache when it is hashed."""
    return tuple([_pairs.get(pair) or _pairs.keep(pair, pair, len(pair[0]) + len(pair[1])) for pair in labels])


def _weight(members: int) -> int:
    """In a very large window a point takes longer to replay, so checkpoints come no later."""
    return min(members, LARGE)


def _stored(entity: Entity, stretches: list[StoredStretch], journal: Journal) -> StoredEntity:
    state = entity.state(since=stretches[-1].stop if stretches else 0)
    return StoredEntity(state, stretches, journal.chunks, journal.latest(), journal.heard, journal.ended)
