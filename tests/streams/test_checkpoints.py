import numpy as np
from msgspec.structs import replace

from aloof.model.packing import pack, unpack
from aloof.store.base import Cursor, Entry
from aloof.streams import shelf
from aloof.streams.applying import apply_entry
from aloof.streams.entries import ConfigEntry, Manifest, PointsEntry
from aloof.streams.state import StreamState
from tests.support.engine import batch_of


def test_a_scrape_of_many_entities_does_not_write_all_their_windows():
    state, hosts = StreamState("fleet", Cursor(), None, fetch=None), [(("host", str(at)),) for at in range(1100)]
    filling = replace(batch_of(np.zeros(22_000)), entities=hosts, entity_of=np.arange(22_000, dtype=np.int32) % 1100)
    apply_entry(state, Entry(Cursor(1, "a"), pack(PointsEntry(filling, None, True, False))), answer=False)
    assert not state.checkpoint_due(1100, hosts)
    assert not state.checkpoint_due(11_000, hosts)  # One batch is quick to replay, even if it is the first.
    assert state.checkpoint_due(shelf.BATCHED, hosts)


def test_shards_take_turns_at_checkpoints_whether_or_not_they_restart(monkeypatch):
    monkeypatch.setattr(shelf, "LONGEST_LOG", 32)
    monkeypatch.setattr(shelf, "SCRAPES", 8)
    hosts = [(("host", str(at)),) for at in range(4)]
    scrape = replace(batch_of(np.zeros(4)), entities=hosts, entity_of=np.arange(4, dtype=np.int32))

    def scrapes_with_checkpoints(log, restarting):
        blobs, found = {}, []
        state = StreamState(log, Cursor(), None, fetch=None)
        for at in range(21):
            is_due = state.checkpoint_due(4, hosts) and state.shelf.points > 0
            content = PointsEntry(scrape, None, is_due, False) if at else ConfigEntry({"shards": 4})
            outcome = apply_entry(state, Entry(Cursor(at + 1, f"{at:016}"), pack(content)), answer=True).outcome
            if checkpoint := outcome.checkpoint:
                blobs.update(checkpoint.put)
                found.append(at)
                if restarting:
                    manifest = unpack(checkpoint.state, Manifest)
                    state = StreamState(log, state.cursor, manifest, lambda names: list(map(blobs.get, names)))
        return found

    for restarting in (False, True):
        found = [scrapes_with_checkpoints(f"fleet/{at}/4", restarting) for at in range(4)]
        assert found == [[0, 2, 10, 18], [0, 4, 12, 20], [0, 6, 14], [0, 8, 16]]
