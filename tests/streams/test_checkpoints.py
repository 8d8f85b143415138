import numpy as np
import pytest
from msgspec.structs import replace

from aloof.formats.samples import key_of
from aloof.model.errors import Unavailable
from aloof.model.packing import pack, unpack
from aloof.store.base import Cursor, Entry
from aloof.streams import shelf
from aloof.streams.applying import apply_entry
from aloof.streams.entries import CheckpointEntry, ConfigEntry, Manifest, PointsEntry, SamplesEntry
from aloof.streams.service import Streams
from aloof.streams.state import StreamState
from tests.support.engine import batch_of
from tests.support.remote_write import scrapes, write
from tests.support.server import history, wait_for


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


def test_samples_make_no_checkpoint_that_the_log_does_not_ask_for():
    """A version that found one due elsewhere would seal history into blobs that nobody has written."""
    state, count = StreamState("fleet", Cursor(), None, fetch=None), 2 * shelf.BATCHED
    columns = np.zeros(count, np.int32), np.arange(count), np.ones(count), *np.zeros((2, count), np.bool_)
    entry = pack(SamplesEntry(count, [key_of((("host", "a"),))], *columns, None, False))
    assert apply_entry(state, Entry(Cursor(1, "a"), entry), answer=True).outcome.checkpoint is None
    assert state.checkpoint_due(0, ())


@pytest.mark.parametrize("restarting", [False, True])
def test_of_checkpoints_that_replicas_ask_for_at_once_only_the_first_is_made(restarting):
    state, made = StreamState("fleet", Cursor(), None, fetch=None), []
    for position, seen in enumerate([0, 0, 0, 1, 3, 5], 1):
        entry = Entry(Cursor(position, f"{position:016}"), pack(CheckpointEntry(seen)))
        if checkpoint := apply_entry(state, entry, answer=True).outcome.checkpoint:
            made.append(position)
            state = (
                StreamState("fleet", state.cursor, unpack(checkpoint.state, Manifest), None) if restarting else state
            )
    assert made == [1, 4, 6]


@pytest.mark.parametrize("is_refused", [False, True])
def test_telemetry_gets_its_checkpoint_from_the_scorer_or_else_later(api, monkeypatch, is_refused):
    async def refuse(*_):
        raise Unavailable("The store is full.", "Make room.")

    if is_refused:
        monkeypatch.setattr(Streams, "checkpoint_if_due", refuse)
    monkeypatch.setattr(shelf, "LONGEST_LOG", 0)
    monkeypatch.setattr(shelf, "SCRAPES", 10)
    assert api.put("/v1/streams/prometheus", json={}).is_success
    for scrape in range(12):
        write(api, [({"__name__": "up", "host": host}, scrapes([float(scrape)], scrape)) for host in "abcde"])
    runtime = api.app.state.runtime

    def stored_entities():
        if is_refused:
            api.portal.call(runtime.streams.residents.release)
        return len(unpack(api.portal.call(runtime.spread.store.load, "prometheus")[1], Manifest).entities)

    wait_for(lambda: stored_entities() == 5)
    assert [point["values"]["value"] for point in history(api, "prometheus", label="host=c")] == list(range(12))
