import numpy as np
from msgspec.structs import replace

from aloof.model.packing import pack
from aloof.store.base import Cursor, Entry
from aloof.streams.applying import apply_entry
from aloof.streams.entries import PointsEntry
from aloof.streams.state import StreamState
from tests.support.engine import batch_of


def test_a_scrape_of_many_entities_does_not_write_all_their_windows():
    state, hosts = StreamState("fleet", Cursor(), None, fetch=None), [(("host", str(at)),) for at in range(1100)]
    filling = replace(batch_of(np.zeros(22_000)), entities=hosts, entity_of=np.arange(22_000, dtype=np.int32) % 1100)
    apply_entry(state, Entry(Cursor(1, "a"), pack(PointsEntry(filling, None, True, False))), answer=False)
    assert not state.checkpoint_due(1100, hosts)
    assert state.checkpoint_due(11_000, hosts)
