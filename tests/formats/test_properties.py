import csv
import io
import json
from datetime import UTC
from itertools import pairwise

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from aloof.model import limits
from aloof.model.errors import AloofError
from tests.formats.reading import points, read, roles

SEEDED = settings(derandomize=True, database=None, deadline=None)
GAPS = st.sampled_from([None, "", "NA", "null"])
NUMBERS = st.floats(-limits.MAGNITUDE, limits.MAGNITUDE) | st.integers(-(2**70), 2**70) | st.booleans()
UNIX_TIMES = (st.integers(0, 2**62) | st.floats(0, 1e13)).filter(lambda time: not 20_000 <= time < 70_000)
POINTS = st.fixed_dictionaries(
    {"cpu": NUMBERS},
    optional={
        "time": st.datetimes(timezones=st.just(UTC)).map(str) | UNIX_TIMES | GAPS,
        "mem": NUMBERS | NUMBERS.map(str) | GAPS,
        "region": st.sampled_from(["EU", 'a "b", c', "é\nx", " pad "]) | GAPS,
        "user_id": st.sampled_from([7, 7.0, "7", 2**70, 0.5, True]) | GAPS,
        "id": st.integers() | st.just("a1") | GAPS,
        "anomaly": st.sampled_from([0, 1.5, 1e-7, True]) | GAPS,
    },
)
FRAGMENTS = [
    *(b",", b";", b"\t", b"\n", b"\r", b'"', b" ", b"\0", b"\xff", b"[", b"]", b"{", b"}", b":", b"-", b".", b"sep="),
    *(b"time", b"date", b"id", b"a", b"1", b"234", b"e999", b"NaN", b"null", b"2026-03-01", b"3/4/26", b"12:00"),
]
SCRAPS = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map(b"".join)
ANY_CELL = st.sampled_from([None, True, [], {}, 10**400]) | st.floats() | st.text(max_size=5)
ANY_CELL |= st.lists(st.sampled_from(FRAGMENTS), max_size=3).map(lambda parts: b"".join(parts).decode("latin-1"))
ANY_NAME = st.sampled_from(["time", "date", "timestamp", "id", "a", "A", "a_id", "label", "", "columns", "rows"])
ANY_POINTS = st.lists(st.dictionaries(ANY_NAME, ANY_CELL), max_size=3).map(lambda rows: json.dumps(rows).encode())


def bodies(objects):
    names = list(dict.fromkeys(name for point in objects for name in point))
    rows = [[point.get(name) for name in names] for point in objects]
    yield objects
    yield {"columns": names, "rows": rows}
    yield "\n".join(map(json.dumps, objects))
    for separator in ",;\t":
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([names, *rows])
        yield text.getvalue()


@settings(SEEDED, max_examples=80)
@given(st.lists(POINTS, min_size=1, max_size=20), st.sets(st.integers(1, 19)))
def test_all_forms_and_batchings_agree(objects, cuts):
    whole = read(objects)
    for body in bodies(objects):
        batch = read(body)
        assert (points(batch), roles(batch)) == (points(whole), roles(whole))
        assert batch.values.tobytes() == whole.values.tobytes()

    known, in_parts = {}, []
    for start, end in pairwise([0, *sorted(cut for cut in cuts if cut < len(objects)), len(objects)]):
        batch = read(objects[start:end], known=known)
        known |= roles(batch)
        in_parts += points(batch)
    assert (in_parts, known) == (points(whole), roles(whole))


@settings(SEEDED, max_examples=500)
@given(st.binary() | SCRAPS | ANY_POINTS, st.sampled_from([None, "text/csv", "application/x-ndjson"]))
def test_any_bytes_give_a_sound_batch_or_a_refusal(body, media_type):
    try:
        batch = read(body, media_type=media_type)
    except AloofError:
        return
    assert batch.values.shape == (len(batch), len(batch.features))
    assert not (abs(batch.values) > limits.MAGNITUDE).any()
    for codec in (msgspec.json, msgspec.msgpack):
        assert codec.decode(codec.encode(batch.carried)) == batch.carried
