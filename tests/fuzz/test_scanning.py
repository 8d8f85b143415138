"""Whatever the scanning kernels take, they read as the general readers do."""

import io
import json
import math
import random
import struct
from decimal import Decimal

import numpy as np
import pytest

from aloof.engine.config import Config
from aloof.files import source
from aloof.files.recording import read_recording
from aloof.formats import carried, csv_bodies, read, table, time_columns
from aloof.formats.batches import to_batch
from aloof.formats.csv_bodies import _Reading, csv_parts
from aloof.formats.csv_layout import find_layout
from aloof.formats.scanned import Scanned
from aloof.formats.table import ReadOptions
from aloof.model import limits
from aloof.model.errors import AloofError, TooLarge
from aloof.model.packing import pack
from tests.formats.reading import NOON
from tests.fuzz import valid
from tests.fuzz.mutation import spoil_bytes

CONFIGS = [Config.read(settings) for settings in [{}, {}, {"timezone": "Europe/Berlin"}, *valid.READING_CONFIGS]]
ODD = [
    None,
    "",
    "NA",
    "NaN",
    "N/A",
    "null",
    "NULL",
    True,
    False,
    1,
    1.0,
    -0.0,
    math.nan,
    2**53 + 1,
    2**63,
    10**30,
    1e101,
    "1.5",
]
ODD += ["1,5", "1.234", "007", "-3", " a ", "é\N{EM SPACE}", "\U0001f600", 'a"b', "a\nb", "a\\", "[{", [1], 45000]
ODD += [
    f"2026-{day}T{time}Z" for day in ("02-28", "02-29", "13-01", "00-10", "03-00") for time in ("12:00:60", "24:00:00")
]
ODD += ["2026-02-30T12:00:00Z", "2026-03-01T12:60:00Z", "2026-03-01T12:00:00+02:00", "0000-01-01T12:00:00Z"]
TIME_ENDS = ["", " 02:30", "T12:00:07Z", "T12:00:00+01:00", "T23:59:59.25", "T00:00:00.123456789-08:00"]


def random_columns(rng):
    end = rng.choice(TIME_ENDS)
    makers = {
        "time": rng.choice(
            [
                lambda: f"{rng.choice([1969, 2024, 2026])}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}{end}",
                lambda: 1_772_366_400 + rng.randrange(999),
                lambda: 1_772_366_400 + rng.random(),
                lambda: 1_772_366_400 * 10**9 + rng.randrange(999),
            ]
        ),
        "id": rng.choice([lambda: rng.randrange(10**6), lambda: f"{rng.randrange(2**40):x}"]),
        "host": rng.choice([lambda: rng.choice(["a", "b", "é"]), lambda: rng.randrange(2)]),
        "label": lambda: rng.random() < 0.5,
        "cpu": lambda: rng.gauss(0, 1) * 10 ** rng.randint(-8, 20),
        "Cpu": lambda: None,
        "mém": lambda: round(rng.uniform(0, 999), rng.choice([0, 3])),
        "count": lambda: rng.randrange(-9, 10 ** rng.randint(1, 19)),
    }
    rows = rng.choice([1, 2, 5, 20, 40])
    columns = {name: [makers[name]() for _ in range(rows)] for name in rng.sample(list(makers), rng.randint(1, 8))}
    for _ in range(rng.choice([0, 0, 1, 1, 3])):
        rng.choice(list(columns.values()))[rng.randrange(rows)] = rng.choice(ODD)
    return list(columns), list(zip(*columns.values(), strict=True))


def as_json(data, rng, indents=(None, None, 1)):
    marks = rng.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    return json.dumps(data, separators=marks, indent=rng.choice(indents), ensure_ascii=rng.random() < 0.9)


def objects(names, rows, rng):
    for row in rows:
        pairs = list(zip(names, row, strict=True))
        yield dict(rng.sample(pairs, rng.randint(1, len(pairs))) if rng.random() < 0.1 else pairs)


def as_csv(names, rows, rng):
    separator, quote = rng.choice([",", ",", ", ", ";", "\t", "|"]), rng.choice(["", "", '"'])
    lines = (separator.join(f"{quote}{'' if cell is None else cell}{quote}" for cell in row) for row in [names, *rows])
    return rng.choice(["", "", "\N{BYTE ORDER MARK}", "A title\n\n"]) + as_lines(lines, rng)


def as_lines(lines, rng):
    end = rng.choice(["\n", "\n", "\r\n", "\n\n", "\r"])
    return end.join(lines) + rng.choice(["", end])


FORMS = {
    "rows": ("application/json", lambda names, rows, rng: as_json({"columns": names, "rows": rows}, rng)),
    "objects": ("application/json", lambda names, rows, rng: as_json(list(objects(names, rows, rng)), rng)),
    "lines": (
        "application/x-ndjson",
        lambda names, rows, rng: as_lines((as_json(it, rng, [None]) for it in objects(names, rows, rng)), rng),
    ),
    "CSV": ("text/csv", as_csv),
}


def cases(form, rng, count):
    media_type, write = FORMS[form]
    for _ in range(count):
        body = write(*random_columns(rng), rng).encode()
        options = ReadOptions(None, rng.choice([None, None, None, "point", "comma"]))
        body = spoil_bytes(body, rng) if rng.random() < 0.4 else body
        yield body, rng.choice([media_type, media_type, None]), options, rng.choice(CONFIGS)


def outcome(body, media_type, options, config):
    """All that reading gives, and whether a kernel found the cells."""
    seen, is_scanned = [], False
    try:
        found = read.read_table(body, media_type, options)
        is_scanned = any(isinstance(column.cells, Scanned) for column in found.columns.values())
        seen += [found.names, repr([list(column.cells) for column in found.columns.values()])]
        seen += [list(map(found.line, range(len(found)))), pack(to_batch(found, {}, config, NOON))]
    except AloofError as error:
        seen += [type(error), error.cause, error.remedy, error.row, error.line, error.field]
    return seen, is_scanned


@pytest.mark.parametrize("form", FORMS)
def test_bodies(form, seed, times, monkeypatch):
    scanned = 0
    for case in cases(form, random.Random(seed), 400 * times):
        with monkeypatch.context() as general:
            general.setattr(read, "SCANNED_ABOVE", math.inf)
            general.setattr(carried, "_plain_ids", lambda *_: None)
            general.setattr(table, "_repeats", lambda _: False)
            general.setattr(time_columns, "_read_iso", lambda *_: None)
            expected, _ = outcome(*case)
        monkeypatch.setattr(read, "SCANNED_ABOVE", 0)
        seen, is_scanned = outcome(*case)
        assert seen == expected, case[:3]
        scanned += is_scanned
    assert scanned > 60 * times


def test_files_in_parts(seed, times, monkeypatch):
    def rows(text):
        try:
            parts = list(csv_parts(io.StringIO(text, newline=""), find_layout(text), ReadOptions(), lambda _: 7))
        except AloofError as error:
            return error.cause, error.line
        by_column = ([(it.name, cell) for cell in it.cells] for part in parts for it in part.columns.values())
        cells = sorted(
            (cell for column in by_column for cell in column if "Unnamed" not in cell[0]), key=lambda it: it[0]
        )
        return [line for part in parts for line in part.lines], cells

    monkeypatch.setattr(csv_bodies, "_BLOCK_CHARACTERS", 300)
    for body, *_ in cases("CSV", random.Random(seed), 300 * times):
        if (text := body.decode(errors="replace")).strip() and "Cpu" not in text:  # Parts merge spellings apart.
            with monkeypatch.context() as general:
                general.setattr(_Reading, "scan", lambda *_: None)
                expected = rows(text)
            assert rows(text) == expected, text


@pytest.mark.parametrize("form", ["rows", "objects", "lines"])
def test_json_files(form, seed, times, tmp_path, monkeypatch):
    def points():
        try:
            recording = read_recording(source.Source("points", file), CONFIGS[0])
        except AloofError:  # Of several faults, the first to be met depends on where parts end.
            return None
        return repr([recording.point(row) for row in range(len(recording))])

    file, accepted = tmp_path / "points.json", 0
    for body, *_ in cases(form, random.Random(seed), 100 * times):
        if b"Cpu" not in body:  # Parts merge spellings apart.
            file.write_bytes(body)
            with monkeypatch.context() as general:
                general.setattr(source, "scan_json_file", lambda *_: None)
                expected = points()
            assert points() == expected, body
            accepted += expected is not None
    assert accepted


def test_floats_are_correctly_rounded(seed, times):
    rng, texts = random.Random(seed), ["0", "-0.0", "1e23", "9007199254740993", "9007199254740993.0", "1e-400", "0e999"]
    for _ in range(5000 * times):
        number = struct.unpack("d", struct.pack("Q", rng.randrange(600 << 52, 1400 << 52)))[0]
        tie = (Decimal(number) + Decimal(math.nextafter(number, math.inf))) / 2
        digits = str(rng.randrange(10 ** rng.randint(1, 22)))
        texts += [repr(-number), f"{tie:.{rng.randint(15, 19)}e}", f"{digits}E+{rng.randrange(40)}", f"0.00{digits}"]
        texts += [
            f"{rng.randrange(2**51, 2**54)}.{rng.choice([0, 25, 5, 75])}",
            f"{2 ** rng.randrange(60) - 1}.{'9' * 17}",
        ]
    cells = read.read_table("\n".join(["x", *texts]).encode(), "text/csv").columns["x"].cells
    is_read = np.isfinite(cells._numbers)
    assert is_read.mean() > 0.6
    assert cells._numbers[is_read].tobytes() == np.array(list(map(float, texts)))[is_read].tobytes()


@pytest.mark.parametrize("shape", ["{%s}", "[{%s}]"])
def test_an_object_is_read_no_further_than_the_key_that_is_one_too_many(shape):
    keys = ",\n".join(f'"f{at}": 1' for at in range(limits.FIELDS + 1))
    with pytest.raises(TooLarge, match="2,048 fields"):
        read.read_table((shape % f"{keys}, and then no JSON").encode(), "application/json")
