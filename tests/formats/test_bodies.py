import pytest

from aloof.formats.read import read_table
from aloof.model import limits
from aloof.model.errors import InvalidInput, TooLarge, Unreadable, UnsupportedFormat
from aloof.model.times import SECOND
from tests.formats.reading import NOON, points, read

CLEAN = "time,host,cpu\n1772366400,é,0.5\n1772366401,b,1.125\n"
SEMICOLONS = CLEAN.replace(",", ";")
OBJECTS = ['{"time": 1772366400, "host": "é", "cpu": 0.5}', '{"cpu": "1.125", "host": "b", "time": 1772366401}']
EXPECTED = [(NOON, {"cpu": 0.5}, {"host": "é"}, {}), (NOON + SECOND, {"cpu": 1.125}, {"host": "b"}, {})]


@pytest.mark.parametrize(
    ("body", "media_type"),
    [
        (f"[{','.join(OBJECTS)}]", "Application/JSON; charset=UTF-8"),
        ("\r\n\r\n".join(OBJECTS), "application/x-ndjson"),
        ("\n".join(OBJECTS), "application/x-www-form-urlencoded"),
        ('\ufeff {"columns": ["time","host","cpu"], "rows": [[1772366400,"é",0.5], [1772366401,"b",1.125]]}', None),
        (CLEAN, "text/plain"),
        (CLEAN.replace(",", "\t"), "text/tab-separated-values"),
        (CLEAN.encode("cp1252"), 'text/csv; charset="windows-1252"'),
        (CLEAN.encode("utf-16"), "text/csv; charset=utf-16"),
    ],
)
def test_every_form_gives_the_same_points(body, media_type):
    assert points(read(body, media_type=media_type)) == EXPECTED


@pytest.mark.parametrize(
    "body",
    [
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        "sep=;\r\n" + SEMICOLONS,
        "Load; by host\n" + CLEAN,
        "Load, by host, in March\n" + CLEAN,
        "Load;;\n;;\n" + SEMICOLONS,
        "Load\nExported,2026-03-01\n\n" + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", ",,\n", 1),
        "\n" + CLEAN.replace("\n", "\n\n , ,\n"),
        '" Time ", "HOST","Cpu"\n"1772366400","é","0,5"\n"1772366401","b","1,125"',
    ],
)
def test_csv_as_people_save_it(body):
    assert points(read(body, known={"host": "label", "cpu": "feature"})) == EXPECTED


@pytest.mark.parametrize("body", ["value\n0.5\n\n2\n", "value\n0,5\n2\n", "value,\n0.5,\n2,\n"])
def test_a_single_column(body):
    batch = read(body)
    assert (batch.features, batch.values.tolist()) == (("value",), [[0.5], [2]])


@pytest.mark.parametrize("first_row", ["a,NA,x", "a,,x"])
def test_a_row_without_numbers_is_not_taken_for_the_header(first_row):
    assert names_and_length(f"host,cpu,zone\n\n{first_row}\nb,1,y") == (["host", "cpu", "zone"], 2)


def names_and_length(text):
    table = read_table(text.encode(), None)
    return table.names, len(table)


@pytest.mark.parametrize("body", ["[]", "time,cpu\n", '{"columns": ["cpu"], "rows": []}'])
def test_no_rows_make_an_empty_batch(body):
    batch = read(body)
    assert (len(batch), batch.values.shape, batch.entities, batch.new_fields) == (0, (0, 0), [], {})


@pytest.mark.parametrize(
    ("body", "kind", "words", "place"),
    [
        (" \n", Unreadable, "empty", {}),
        (b"cpu\n\xff", Unreadable, "charset", {}),
        ("2026-03-01 12:00:00,0.5\n", Unreadable, "no header", {}),
        ("a;1\nb;2\n", Unreadable, "no header", {}),
        ('cpu,host\n1,"a\n2,b\n', Unreadable, "quotes", {"line": 2}),
        ('{"cpu":\n 1,}', Unreadable, "trailing comma", {"line": 2}),
        ('{"cpu": 1}\n\n{"cpu"}', Unreadable, "JSON", {"row": 1, "line": 3}),
        ('{"cpu": 1, "host": "\\ud800"}', Unreadable, "JSON", {"line": 1}),
        ("[" * 5000, TooLarge, "32 levels", {}),
        ('a,b\n1,"x\ny"\n\n3\n', InvalidInput, "length is 1", {"row": 1, "line": 5}),
        ("a,b\n1,2\n1,2,3\n", InvalidInput, "length is 3", {"row": 1, "line": 3}),
        ("a,a\n1,2\n", InvalidInput, "Two columns", {"field": "a"}),
        ('{"cpu": 1, "CPU": 2}', InvalidInput, "one field", {"row": 0, "field": "CPU"}),
        ('[{"cpu": 1}, 2]', InvalidInput, "object", {"row": 1}),
        ('[{"cpu": 1}, {"cpu": [1]}]', InvalidInput, "flat", {"row": 1, "field": "cpu"}),
        ('{"cpu": 1, "id": {}}', InvalidInput, "flat", {"row": 0, "field": "id"}),
        ('{"columns": ["a"], "rows": [[1], [1, 2]]}', InvalidInput, "length is 2", {"row": 1}),
        ('{"columns": ["a"], "rows": ["1"]}', InvalidInput, "not a list", {"row": 0}),
        ('{"columns": [1], "rows": []}', InvalidInput, "names", {}),
        ('{"columns": ["a"], "data": [[1]]}', InvalidInput, "'data'", {}),
        pytest.param({"n" * 257: 1}, TooLarge, "256", {}, id="long name"),
        pytest.param({"a": 1, "b": "x" * 5000}, TooLarge, "4,096", {"row": 0, "field": "b"}, id="long text"),
        pytest.param("a,b\n1," + "x" * 200_000, TooLarge, "4,096", {"line": 2}, id="endless text"),
        pytest.param([{f"f{n}": 1} for n in range(3000)], TooLarge, "fields", {}, id="wide"),
        pytest.param([{f"f{n % 2000}": 1} for n in range(5000)], TooLarge, "cells", {}, id="sparse"),
    ],
)
def test_refusals_name_cause_and_place(body, kind, words, place):
    with pytest.raises(kind, match=words) as refusal:
        read(body)
    assert refusal.value.place == place
    assert len(str(refusal.value)) < 300


@pytest.mark.parametrize("body", ["a\n1\n2\n3", '{"a":1}\n{"a":2}\n{"a":3}', [{"a": 1}] * 3])
def test_the_row_limit(body, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 3)
    assert len(read(body)) == 3
    monkeypatch.setattr(limits, "ROWS", 2)
    with pytest.raises(TooLarge, match="rows"):
        read(body)


@pytest.mark.parametrize("media_type", ["application/xml", "text/csv; charset=klingon", "text/csv; charset=zlib"])
def test_other_types_are_unsupported(media_type):
    with pytest.raises(UnsupportedFormat):
        read(CLEAN, media_type=media_type)
