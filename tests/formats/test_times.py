import pytest

from aloof.formats.times import parse_time
from aloof.model.errors import InvalidInput
from aloof.model.times import rfc3339
from tests.formats.reading import NOON, read

SPELLINGS = {
    "2026-03-01T12:00:00Z": [
        *("2026-03-01T12:00:00Z", "2026-03-01t12:00:00z", "2026-03-01 12:00:00", "2026-03-01T13:30:00+01:30"),
        *("2026-03-01T07:00-05:00", "2026-03-01 12:00:00 UTC", "2026-03-01T11:59:60Z", "2026/03/01 12:00"),
        *("01.03.2026 12:00", "March 1, 2026 12:00 PM", "Sun, 01 Mar 2026 12:00:00 GMT", "20260301T120000Z"),
        *("1772366400", "1772366400000", "1772366400000000", "1772366400000000999", "20260301120000"),
    ],
    "2026-03-01T00:00:00Z": ["2026-03-01", "2026/3/1", "1 Mar 2026", "01-Mar-26", "1.3.2026 12:00 am"],
    "2026-03-25T13:00:00Z": ["3/25/2026 1:00 PM", "25/03/26 13:00"],
    "2026-03-01T12:00:00.123456Z": ["2026-03-01T12:00:00.123456789Z", "1772366400.123456", "1772366400123.456"],
    "1970-01-01T00:01:40Z": ["100"],
    "0001-01-01T00:00:00Z": ["0001-01-01"],
}


def times(cells, name="time", **options):
    return [rfc3339(time) for time in read([{name: cell, "cpu": 1} for cell in cells], **options).times.tolist()]


@pytest.mark.parametrize(("text", "expected"), [(text, time) for time, texts in SPELLINGS.items() for text in texts])
def test_a_spelling_alone_and_in_a_long_column(text, expected):
    assert rfc3339(parse_time(text)) == expected
    assert times([text] * 20) == [expected] * 20


def test_a_column_whose_zone_changes():
    cells = ["2026-03-01T13:00:00+01:00"] * 20 + ["2026-03-01T14:00:00+02:00"]
    assert times(cells) == ["2026-03-01T12:00:00Z"] * 21


@pytest.mark.parametrize(
    "cell",
    ["soon", "12:00", "2026-02-30", "0000-01-01", "9999-12-31T23:00:00-02:00", "13/13/2026", 1e30, "1e999", True],
)
@pytest.mark.parametrize("rows", [1, 20])
def test_what_is_no_time_is_refused(cell, rows):
    with pytest.raises(InvalidInput) as refusal:
        times([cell] * rows)
    assert refusal.value.place == {"row": 0, "field": "time"}


def test_day_and_month_are_settled_by_the_column_or_the_option():
    assert times(["03/04/2026", "03/25/2026"])[0] == "2026-03-04T00:00:00Z"
    assert times(["03/04/2026", "25/04/2026"])[0] == "2026-04-03T00:00:00Z"
    assert times(["03/04/2026"], date_order="dmy") == ["2026-04-03T00:00:00Z"]
    with pytest.raises(InvalidInput, match="date_order=dmy"):
        times(["03/04/2026"])
    with pytest.raises(InvalidInput, match=r"Row 1.*in the order dmy"):
        times(["25/04/2026", "04/25/2026"])


def test_numbers_in_a_field_named_date():
    assert times([20260301, 1772366400], "date") == ["2026-03-01T00:00:00Z", "2026-03-01T12:00:00Z"]
    with pytest.raises(InvalidInput, match="count of days"):
        times([46082.5], "date")


def test_a_date_and_a_clock_combine():
    batch = read("Date,Time,cpu\n2026-03-01,12:00:00,1\n1 Mar 2026,12:00 PM,1\n2026-03-01 00:00:00,12:00,1")
    assert (batch.times.tolist(), batch.carried) == ([NOON] * 3, {})


def test_the_first_time_field_with_a_value_wins_and_the_rest_travel():
    batch = read([{"time": 0.3, "timestamp": 1772366400, "cpu": 1}, {"time": 1772366400, "cpu": 1}])
    assert (batch.times.tolist(), batch.carried) == ([NOON] * 2, {"time": [0.3, None]})
