"""A series that is recognised, or a body that is read by the shortcut, gives what the general way gives."""

import random

import pytest

from aloof.formats import influx, memo, otlp, remote_write
from aloof.formats.memo import Memo
from aloof.formats.samples import labels_of
from aloof.model.errors import Unreadable
from tests.support.remote_write import NATIVE_HISTOGRAM, STALE, field, message

NOW = 1_767_225_600_000
LIKE_A_SAMPLE = "\x12\x10\x09" + "x" * 6


def outcome(body):
    try:
        samples, _ = remote_write.read_remote_write(body, 1)
    except Unreadable as refusal:
        return str(refusal)
    columns = samples.times, samples.values, samples.counter, samples.stale
    return list(samples.series), [column.tobytes() for column in columns], samples.skipped


def some_body(rng):
    def sample():
        time = rng.choice([0, -1, 2**35 - 1, 2**42, 2**62]) if rng.random() < 0.03 else rng.randrange(2**35, 2**42)
        values = [0, -0.0, 1, STALE, float("nan"), 1e300, rng.random(), NATIVE_HISTOGRAM]
        return time, rng.choices(values, [5, 1, 1, 1, 1, 1, 20, 0.5])[0]

    def labels():
        note = rng.choices(["", "é", LIKE_A_SAMPLE, "x" * 5000], [9, 9, 1, 0.3])[0]
        return {"__name__": rng.choice(["up", "sent_total"]), "note": note}

    body = bytearray(
        message([(labels(), [sample() for _ in range(rng.choices([0, 1, 2], [1, 50, 1])[0])]) for _ in "abcd"])
    )
    if rng.random() < 0.4:
        body[-rng.randrange(1, 40)] = rng.choice([0, 7, 9, 16, 18, 128, rng.randrange(256)])
    return bytes(body)


def test_a_scrape_is_read_as_any_other_request(monkeypatch):
    rng, scrape, taken = random.Random(0), remote_write._scrape, []
    bodies = [some_body(rng) for _ in range(3000)]
    monkeypatch.setattr(remote_write, "_scrape", lambda body: taken.append(scrape(body)) or taken[-1])
    quick = list(map(outcome, bodies))
    assert 500 < sum(it is not None for it in taken) < 2500
    monkeypatch.setattr(remote_write, "_scrape", lambda _: None)
    assert quick == list(map(outcome, bodies))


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
