"""A window's older members are written once, and the store holds exactly the blobs that are needed."""

import io
import tracemalloc
from contextlib import ExitStack
from itertools import count, cycle

import numpy as np
import pytest
from msgspec.structs import replace

from aloof.engine.window import slid
from aloof.model.packing import pack, unpack, unpack_blob
from aloof.store.archive import read_archive
from aloof.store.base import Cursor, Diverged, Entry
from aloof.store.records import Blobs
from aloof.store.transfer import export_store, import_store
from aloof.streams import entries, stretches
from aloof.streams.applying import apply_entry
from aloof.streams.state import StreamState
from tests.streams.traffic import START, cut, record, traffic, unbroken
from tests.support.engine import batch_of
from tests.support.server import in_process, post, results

HOSTS = [(("host", name),) for name in "abc"]
CHEAP = {"kind": "records", "history": {"size": 0}}


class Stored:
    """A stream, with what its checkpoints have left."""

    def __init__(self):
        self.blobs, self.manifest, self._positions = {}, None, count(1)
        self.state = StreamState("web", Cursor(), None, self.fetch)

    def fetch(self, names):
        return list(map(self.blobs.get, names))

    def apply(self, content):
        cursor = Cursor(position := next(self._positions), f"{position:016}")
        applied = apply_entry(self.state, Entry(cursor, pack(content)), answer=True)
        if not (checkpoint := applied.outcome.checkpoint):
            return applied.reply, {}
        assert not self.blobs.keys() & checkpoint.put.keys()
        self.blobs.update(put := dict(checkpoint.put))
        for name in checkpoint.drop:
            del self.blobs[name]
        self.manifest = unpack(checkpoint.state, entries.Manifest)
        return applied.reply, put

    def restart(self):
        self.state = StreamState("web", self.state.cursor, self.manifest, self.fetch)

    def needed(self):
        names = [name for _, name in self.manifest.entities]
        stored = [unpack_blob(self.blobs[name], entries.StoredEntity) for name in names]
        return {*names, *(part.blob for it in stored for part in (*it.stretches, *it.history))}


def points(values, first, names=None, labels=(), checkpoint=True):
    batch = batch_of(values, first + np.arange(len(values)), names)
    batch = replace(batch, entities=[labels], arrived=int(batch.times[-1]))
    return entries.PointsEntry(batch, None, checkpoint, False)


def eventful_log(seed):
    random, names, now = np.random.default_rng(seed), ["x", "y"], 0
    config = {"window": {"size": 200}, "history": {"size": 50}, "expire_after": "1h"}
    yield entries.ConfigEntry(config)
    for step in range(300):
        host, size = HOSTS[random.integers(2 if step % 100 > 50 else 3)], int(random.integers(1, 150))
        yield points(random.normal(size=(size, len(names))), now, names, host, random.random() < 0.5)
        now += size
        names = random.choice(list("xyz"), 2, replace=False).tolist() if step % 60 == 59 else names
        if random.random() < 0.25:
            window = {"size": int(random.choice([20, 200, 500])), "age": random.choice([None, "5m"])}
            seq, ignored = int(random.integers(max(1, now // 3 - 200), now // 3 + 2)), names[: step % 2]
            yield random.choice(
                [
                    entries.ConfigEntry({**config, "window": window, "features": {"exclude": ignored}}),
                    entries.ForgetEntry(host, (now - 90) * 10**6, (now - 60) * 10**6),
                    entries.FeedbackEntry(host, "fault", None, seq, seq + 100, {}),
                    entries.ResetEntry(host),
                    entries.TickEntry(now * 10**6),
                    entries.TickEntry(now * 10**6),
                ]
            )


@pytest.mark.parametrize("seed", range(3))
def test_replicas_that_restart_or_rest_write_the_same_blobs_and_none_leaks_or_goes_missing(seed, monkeypatch):
    log, whole = list(eventful_log(seed)), Stored()
    expected = [whole.apply(entry)[0] for entry in log]
    monkeypatch.setattr(stretches, "LEAST_MEMBERS", 8)
    steady, restarting, resting, most = Stored(), Stored(), Stored(), 0
    for entry, reply in zip(log, expected, strict=True):
        _, put = done = steady.apply(entry)
        assert done == restarting.apply(entry) == resting.apply(entry)
        assert done[0] == reply
        resting.state.shelf.rest(idle_since=2**62)
        if put:
            restarting.restart()
            assert steady.blobs.keys() == steady.needed()
            for labels, entity in restarting.state.pipeline.entities.items():
                assert pack(entity.window.state()) == pack(steady.state.pipeline.entities[labels].window.state())
            most = max(most, len(steady.blobs) - len(whole.blobs))
    assert most >= 6


@pytest.fixture(scope="module")
def large():
    """A window of 32 MB."""
    stream, values = Stored(), np.random.default_rng(0).normal(size=(10_000, 16))
    stream.apply(entries.ConfigEntry({**CHEAP, "window": {"size": 250_000}}))
    for first in range(0, 260_000, len(values)):
        entry = points(values + first / 1e6, first)
        stream.apply(replace(entry, backfill=True))
    return stream


def extra_bytes(work):
    """The most that it needs beyond what it keeps."""
    tracemalloc.start()
    try:
        work()
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return peak - kept


def test_a_checkpoint_writes_what_is_new_even_after_a_change_of_config(large):
    _, put = large.apply(points(np.ones((10, 16)), 300_000))
    assert 0 < sum(map(len, put.values())) < 1.2 * stretches.MOST_BYTES
    _, put = large.apply(entries.ConfigEntry({**CHEAP, "window": {"size": 240_000}}))
    assert 0 < sum(map(len, put.values())) < 1.2 * stretches.MOST_BYTES
    assert large.blobs.keys() == large.needed()


def test_a_large_window_is_not_copied_to_be_loaded_written_or_slid(large):
    assert extra_bytes(large.restart) < 8e6
    large.apply(points(np.ones((1, 16)), 400_000, checkpoint=False))
    assert extra_bytes(lambda: large.apply(entries.CheckpointEntry(large.state.cursor.position))) < 8e6
    columns = np.arange(4e6).reshape(4, -1).copy()
    expected = columns[:, 7:-1].copy()
    assert extra_bytes(lambda: slid(columns, 7, 10**6 - 1, 10**6, axis=1)) < 1e6
    assert np.array_equal(columns[:, :-8], expected)


def test_a_stretch_that_fails_to_come_leaves_its_entity_resting():
    stream = Stored()
    stream.apply(points(np.random.default_rng(0).normal(size=(1100, 1)), 0))
    shelf, (name,) = stream.state.shelf, stream.state.shelf.blobs.values()
    shelf.rest(idle_since=2**62)
    stream.blobs = {name: stream.blobs[name]}
    with pytest.raises(Diverged):
        shelf.pipeline.awake([()])
    assert shelf.awake == 0


def exported(url):
    export_store(url, archive := io.BytesIO())
    archive.seek(0)
    return archive


def test_stretches_outlast_replicas_restarts_and_an_export(store_url, tmp_path, single):
    config, sent = {"window": {"size": 2048}, "history": {"size": 0}}, traffic(9000)
    forgotten, moved = {"from": START + 4000, "to": START + 4100}, f"sqlite:///{tmp_path / 'moved.db'}"
    with ExitStack() as stack:  # Only Redis can be shared.
        apps = [stack.enter_context(in_process(store_url)) for _ in range(1 + store_url.startswith("redis"))]
        verdicts = unbroken(apps[0], "web", config, sent[:10])
        for app, batch in zip(cycle(apps), cut(sent[10:5000], 900)):
            verdicts += results(post(app, "web", batch))
        assert apps[-1].post("/v1/streams/web/forget", json=forgotten).json()["removed"] == 101
    with in_process(store_url) as app:
        verdicts += results(post(app, "web", sent[5000:6300]))
    blobs = [row for it in read_archive(exported(store_url)) if isinstance(it, Blobs) for row in it.rows]
    assert len(blobs) == 5  # The entity, and four stretches of 512.
    import_store(moved, exported(store_url))
    expected = unbroken(single, "web", config, sent[:5000])
    single.post("/v1/streams/web/forget", json=forgotten).raise_for_status()
    with in_process(moved) as app:
        assert verdicts + results(post(app, "web", sent[6300:])) == expected + results(post(single, "web", sent[5000:]))
        assert record(app, "web")[:3] == record(single, "web")[:3]


@pytest.mark.parametrize(("longest", "history"), [(1, 8), (6, 1000)], ids=["history grows", "rows outgrow a run"])
def test_blobs_are_named_alike_whether_or_not_an_entity_was_scored_in_a_crowd(monkeypatch, longest, history):
    """That depends on the room in its window's arrays, and so on when a replica loaded it."""
    monkeypatch.setattr("aloof.streams.journal._RUN_BYTES", 200)
    hosts, owners = [(("host", str(at)),) for at in range(4)], np.array([0] * longest + [1, 2, 3], np.int32)
    log = [entries.ConfigEntry({"history": {"size": history}})]
    for step, values in enumerate(np.random.default_rng(0).normal(size=(30, len(owners), 1))):
        entry = points(values, step * len(owners), checkpoint=False)
        log.append(replace(entry, batch=replace(entry.batch, entities=hosts, entity_of=owners)))
    log.append(entries.ConfigEntry({"history": {"size": 2000}}))
    swept = list(map(Stored().apply, log))
    monkeypatch.setattr("aloof.engine.pipeline.CROWD", 10**9)
    assert swept == list(map(Stored().apply, log))
