"""Times that state no offset, in a stream with a zone."""

import pytest

from aloof.formats.times import parse_time, read_time
from aloof.model.times import rfc3339
from aloof.model.zones import WallClock, zone_table
from tests.formats.reading import ARRIVED, read

BERLIN = {"timezone": "Europe/Berlin"}


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize(
    ("time", "meant"),
    [
        ("2026-03-01 12:00:00", "2026-03-01T11:00:00Z"),
        ("2026-07-01T12:00", "2026-07-01T10:00:00Z"),
        ("2026-07-01", "2026-06-30T22:00:00Z"),
        ("1 Jul 2026 1:00 PM", "2026-07-01T11:00:00Z"),
        (20260701120000, "2026-07-01T10:00:00Z"),
        ("2026-03-29 02:30:00", "2026-03-29T01:30:00Z"),  # Skipped.
        ("2026-03-29 03:00:00", "2026-03-29T01:00:00Z"),
        ("2026-10-25 02:30:00", "2026-10-25T00:30:00Z"),  # Repeated.
        ("2026-10-25 03:00:00", "2026-10-25T02:00:00Z"),
        ("2026-07-01T12:00:00Z", "2026-07-01T12:00:00Z"),
        ("2026-07-01 12:00:00-04:00", "2026-07-01T16:00:00Z"),
        ("1 Jul 2026 12:00 GMT", "2026-07-01T12:00:00Z"),
        ("2026-07-01 12:00:00 +0000 UTC", "2026-07-01T12:00:00Z"),
        (1772366400, "2026-03-01T12:00:00Z"),
        (None, rfc3339(ARRIVED)),
    ],
)
def test_only_a_time_without_an_offset_is_local(time, meant, rows):
    assert set(map(rfc3339, read([{"time": time, "x": 1}] * rows, config=BERLIN).times.tolist())) == {meant}


@pytest.mark.parametrize("sent", ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"])
def test_a_live_sender_is_understood_in_both_repeated_hours(sent):
    clock = WallClock(zone_table("Europe/Berlin"), parse_time(sent) + 5_000_000)
    assert rfc3339(read_time("2026-10-25 02:30:00", None, clock)) == sent
