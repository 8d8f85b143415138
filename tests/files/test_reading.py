import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from aloof.engine.config import Config
from aloof.files.recording import read_recording
from aloof.files.source import Source
from aloof.model import limits
from tests.files.samples import KNN, as_csv, fleet

POINTS = fleet(300)
CLEAN = as_csv(POINTS)


def as_parquet(columns):
    parquet.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def typed_columns():
    columns = {name: [point[name] for point in POINTS] for name in POINTS[0]}
    columns["time"] = pa.array(map(datetime.fromisoformat, columns["time"]), pa.timestamp("ns", "Asia/Tokyo"))
    columns["host"] = pa.array(columns["host"]).dictionary_encode()
    return columns | {"tags": [[1]] * len(POINTS)}


FORMS = {
    "spreadsheet": "\ufeffLoad\r\n\r\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "units": CLEAN.replace("\n", "\nUTC,,%,GiB,\n", 1),
    "ndjson": "\n\n".join(map(json.dumps, POINTS)),
    "ndjson with CR": "\r".join(map(json.dumps, POINTS)),
    "array": json.dumps(POINTS, indent=1),
    "columnar": json.dumps({"columns": list(POINTS[0]), "rows": [list(point.values()) for point in POINTS]}),
    "parquet": as_parquet(typed_columns()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result_beyond_the_limits_of_a_request(aloof, monkeypatch, form):
    def ranking(file, stdin=None):
        return [row | {"line": 0} for row in aloof.json("rank", file, "--all", *KNN, stdin=stdin)["results"]]

    expected = ranking("-", CLEAN)
    monkeypatch.setattr(limits, "ROWS", 100)
    monkeypatch.setattr(limits, "CELLS", 600)
    monkeypatch.setattr(limits, "BODY_BYTES", 100)
    Path("file").write_bytes(content := FORMS[form] if form == "parquet" else FORMS[form].encode())
    assert ranking("file") == ranking("-", content) == expected
    assert len(expected) == len(POINTS)


def recorded(tmp_path, content):
    (path := tmp_path / "file").write_bytes(content)
    return read_recording(Source("file", path), Config.read({}))


def test_parquet_types(tmp_path):
    columns = {"price": [Decimal("1.250")], "wait": pa.array([1500], pa.duration("ms")), "__index_level_0__": [7]}
    point = recorded(tmp_path, as_parquet(columns | {"date": [datetime(2026, 3, 1).date()], "up": [True]})).point(0)
    assert (point.time, point.fields) == ("2026-03-01T00:00:00Z", {"Unnamed: 0": 7})
    assert point.values == {"price": 1.25, "wait": 1.5, "up": 1}


@pytest.mark.parametrize("at", [0, 150, 300])
def test_a_clue_anywhere_in_the_file_settles_all_of_it(tmp_path, at):
    lines = ["03/04/2026;1.234"] * 301
    lines[at] = "03/25/2026;1.234,5"
    recording = recorded(tmp_path, "\n".join(["time;load", *lines]).encode())
    points = [recording.point(row) for row in range(301) if row != at]
    assert {(point.time, point.values["load"]) for point in points} == {("2026-03-04T00:00:00Z", 1234)}


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("time,a\n03/04/2026,1", (), "Set --date-order dmy or --date-order mdy."),
        ("a;b\n" + "1;2\n" * 200 + "1,234;2", (), "Row 200, line 202, field 'a'"),
        ("a;b\n1,234;2", (), "Set --decimal comma or --decimal point."),
        ("a\n" + "1\n" * 200 + "high", (), "Row 200, line 202, field 'a'"),
        ("a\n1\nhigh", (), "list the field in --exclude."),
        ("a,b\n" + "1,2\n" * 200 + "1", (), "Row 200, line 202: The row's length"),
        ('{"a": 1}\n' * 200 + "{", (), "Row 200, line 201: This is not valid JSON"),
        (json.dumps([{"a": 1}] * 200 + [7]), (), "Row 200: A point is an object"),
        ("a,b\n1,é".encode("cp1252"), (), "--encoding windows-1252"),
        ("a,b\n1,2".encode("utf-16"), (), "--encoding utf-16"),
        (b"PK\x03\x04...", (), "Save it as CSV"),
        (b"PAR1...", (), "Parquet file cannot be read"),
        ("", (), "no rows"),
        ("a,b\n", (), "no rows"),
        ("a,b\nNA,NA", (), "nothing to score"),
        ("a,b\n1,2", ("--include", "a,c"), "There is no column 'c'. The columns are a, b."),
        ("a,b\n" + "".join(f"x{row},1\n" for row in range(200)), (), "Set --group-by to the labels"),
        ("at,b\n" + "".join(f"{1800 + row}-01-01,1\n" for row in range(200)), (), "name it in --time."),
    ],
    ids=lambda part: part if isinstance(part, str) and len(part) < 50 else "",
)
def test_a_refusal_names_the_place_and_the_commands_own_option(aloof, content, options, words):
    assert words in aloof.refusal("detect", "-", *options, stdin=content)


def test_options_settle_what_is_in_doubt(aloof):
    content = "\ufeffwhen;é\n03/04/2026;1,234".encode("utf-16-le")
    options = ("--time", "when", "--date-order", "dmy", "--decimal", "comma", "--encoding", "utf-16-le")
    (row,) = aloof.csv("detect", "-", "--all", *options, stdin=content)
    assert (row["time"], row["é"]) == ("2026-04-03T00:00:00Z", "1.234")


def test_every_column_is_accounted_for(aloof):
    content = "Title\n,time,date,id,user_id,host,note,cpu,mem,disk,anomaly,spare\n0,1,2026-03-01,7,8,a,b,1,2,3,0,"
    options = ("--group-by", "host", "--include", "cpu", "--exclude", "mem,typo")
    assert aloof("detect", "-", *options, stdin=content).stderr.splitlines()[:12] == [
        "The header is on line 2. What is above it is left out.",
        "Features: cpu",
        "Time: time",
        "Entities by: host",
        "Left out (an index with no name): Unnamed: 0",
        "Left out (another column holds the time): date",
        "Left out (an id): id, user_id",
        "Left out (text): note",
        "Left out (excluded): mem",
        "Left out (not included): disk",
        "Left out (named like ground truth): anomaly",
        "Left out (no values): spare",
    ]
