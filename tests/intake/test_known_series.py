"""A series that is recognised, or a body that is read in bulk, gives what the plain way gives."""

import random

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from aloof.formats import influx, memo, otlp, remote_write
from aloof.formats.collecting import Collector, series_of
from aloof.formats.memo import Memo
from aloof.formats.remote_write_schema import Label, Request1
from aloof.formats.samples import labels_of
from aloof.model.errors import Unreadable
from tests.support.remote_write import NATIVE_HISTOGRAM, STALE, field, message

NOW = 1_767_225_600_000
LIKE_A_SAMPLE = "\x12\x10\x09" + "x" * 6


def outcome(read, body):
    try:
        samples = read(body)
    except (Unreadable, DecodeError):
        return None
    columns = samples.times, samples.values, samples.counter, samples.stale
    return list(samples.series), [column.tobytes() for column in columns], samples.skipped


def one_by_one(body):
    request, collector = Request1.FromString(body), Collector()
    for sent in request.timeseries:
        collector.skipped["native_histogram"] += len(sent.histograms)
        for sample in sent.samples:
            labels = [(it.name, it.value) for it in map(Label.FromString, sent.labels)]
            series = series_of(labels, dict(labels).get("__name__", "").endswith("_total"))
            value = np.uint64(sample.bits).view(np.float64)
            collector.add(series, sample.timestamp * 1000, value, sample.bits == remote_write.STALE_BITS)
    return collector.samples()


def some_body(rng):
    def sample():
        time = rng.choice([0, -1, 2**35 - 1, 2**42, 2**62]) if rng.random() < 0.03 else rng.randrange(2**35, 2**42)
        values = [0, -0.0, 1, STALE, float("nan"), 1e300, rng.random(), NATIVE_HISTOGRAM]
        return time, rng.choices(values, [5, 1, 1, 1, 1, 1, 20, 0.5])[0]

    def labels():
        note = rng.choices(["", "é", LIKE_A_SAMPLE, "x" * 5000], [9, 9, 1, 0.3])[0]
        return {"__name__": rng.choice(["up", "sent_total"]), "note": note}

    body = bytearray(
        message([(labels(), [sample() for _ in range(rng.choices([0, 1, 2], [1, 5, 2])[0])]) for _ in "abcd"])
    )
    if rng.random() < 0.4:
        body[-rng.randrange(1, 40)] = rng.choice([0, 7, 9, 16, 18, 128, rng.randrange(256)])
    return bytes(body)


def test_fields_read_in_bulk_are_those_that_the_library_reads():
    rng = random.Random(0)
    bodies = [some_body(rng) for _ in range(3000)]
    found = [outcome(lambda body: remote_write.read_remote_write(body, 1)[0], body) for body in bodies]
    assert 100 < found.count(None) < 1000
    assert found == [outcome(one_by_one, body) for body in bodies]


def test_fields_may_come_in_any_order_twice_or_among_unknown_ones():
    group, sample = b"\x7b" + field(2, b"") + b"\x7c", field(2, b"\x10\x01\x09" + bytes(8) + b"\x10\x07")
    symbols = b"".join(field(4, text) for text in (b"", b"__name__", b"up"))
    samples, _ = remote_write.read_remote_write(field(5, b"\x08\x01" + sample + group + b"\x08\x02") + symbols, 2)
    assert (list(map(labels_of, samples.series)), samples.times.tolist()) == ([(("__name__", "up"),)], [7000])

    point = b"\x21" + bytes(8) + b"\x31" + (3).to_bytes(8, "little")  # The last of a `oneof` counts.
    metric = field(7, field(1, point) + b"\x18\x01") + field(1, b"up") + field(5, field(1, point))
    samples = otlp.read_otlp(field(1, field(2, field(2, metric))), False, NOW).samples()
    assert (samples.values.tolist(), samples.counter.tolist()) == ([3], [False])


def otlp_body(host, scope, name, monotonic, place):
    def attribute(number, text):
        return field(number, field(1, b"host") + field(2, field(1, text)))

    point = b"\x21" + bytes(8) + (attribute(7, place) if place else b"")
    metric = field(1, name) + field(7, field(1, point) + b"\x18" + bytes([monotonic]))
    return field(1, field(1, attribute(1, host)) + field(2, field(1, field(1, scope)) + field(2, metric)))


def some_otlp(rng):
    host, scope, name, place = (rng.choice([b"", b"a", b"b"]) for _ in range(4))
    return otlp.read_otlp(otlp_body(host, scope, name, rng.randrange(2), place), False, NOW).samples()


def some_lines(rng):
    start, name = rng.choice(["a", "a,t=1", "a,t=2", r"a\,t=1", "b,t=1"]), rng.choice(["x", "y", "x_total"])
    return influx.read_lines(f"{start} {name}=1,z=2".encode(), "ns", NOW)[0].samples()


@pytest.mark.parametrize(("module", "read"), [(otlp, some_otlp), (influx, some_lines)])
def test_no_series_is_taken_for_another(module, read):
    def series(seed, forgetting):
        if forgetting:
            module._known.clear()
        samples = read(random.Random(seed))
        return list(map(labels_of, samples.series)), samples.counter.tolist(), samples.skipped

    assert [series(seed, False) for seed in range(500)] == [series(seed, True) for seed in range(500)]


def test_a_memo_stays_small(monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 10_000)
    known = Memo()
    for at in range(1000):
        assert known.keep(at, "value", 1000) == known[at]
        assert len(known) <= 10
