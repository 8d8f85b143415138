"""The stream's time zone."""

from datetime import datetime

import numpy as np
import pytest

from aloof.engine.config import Config
from aloof.model.errors import InvalidInput
from aloof.model.verdicts import OUTLIER, SCORED
from aloof.model.zones import offsets_at, zone_table
from tests.support.engine import Stream
from tests.support.loads import DAY, HOUR, MONDAY, load, on_the_wall

CHANGES = [
    ("Europe/Berlin", "2026-03-29T01:00Z"),
    ("Europe/Berlin", "2026-10-25T01:00Z"),
    ("America/New_York", "2026-03-08T07:00Z"),
    ("America/New_York", "2026-11-01T06:00Z"),
]


def outliers_after(change, zone, shape, step, **settings):
    moment = int(datetime.fromisoformat(change).timestamp())
    seconds = np.arange(moment - 22 * DAY, moment + 9 * DAY, step)
    flags = Stream(**settings).ingest(load(on_the_wall(seconds, zone), shape), seconds, column="flags")
    assert (flags[seconds >= moment] & SCORED).all()
    return np.count_nonzero(flags[seconds >= moment] & OUTLIER)


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.parametrize("detector", [{}, {"name": "seasonal"}, {"name": "seasonal", "period": ["1d", "1w"]}], ids=str)
def test_a_change_of_clocks_raises_no_alert(zone, change, detector):
    for shape, step in ("smooth", 300), ("square", 300), ("smooth", 1800), ("square", 3600):
        assert outliers_after(change, zone, shape, step, detector=detector, timezone=zone) == 0, (shape, step)
    assert outliers_after(change, zone, "square", 300, detector=detector) > 0


@pytest.mark.parametrize("detector", [{}, {"name": "seasonal", "period": "1d"}], ids=str)
def test_another_zone_keeps_no_profile_from_the_last(detector):
    seconds = MONDAY + np.arange(0, 12 * DAY, 300)
    values, now = load(seconds, "square"), 8 * 288
    stream = Stream(detector=detector, window={"size": 1000})
    stream.ingest(values[:now], seconds[:now])
    stream.patch(timezone="Asia/Tokyo")
    stream.restart()
    flags = stream.ingest(values[now:], seconds[now:], column="flags")
    assert (flags == SCORED).all()
    assert stream.score([120], [seconds[-1] + 3 * HOUR], column="flags")[0] & OUTLIER


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu", "Africa/Casablanca"])
def test_the_table_of_offsets_is_that_of_zoneinfo(zone):
    seconds = np.random.default_rng(0).integers(0, 1_750_000_000, 2000)
    changes = zone_table(zone)[0, 1:] // 10**6
    changes = changes[(changes > 0) & (changes < seconds.max())]
    seconds = np.concatenate([seconds, changes, changes - 1])
    offsets = offsets_at(zone_table(zone), seconds * 10**6) // 10**6
    np.testing.assert_array_equal(seconds + offsets, on_the_wall(seconds, zone))


@pytest.mark.parametrize("name", ["Mars/Olympus", "europe/berlin", "localtime", "Europe", "../UTC", "", 1])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(InvalidInput) as refusal:
        Config.read({"timezone": name})
    assert refusal.value.field == "timezone"
