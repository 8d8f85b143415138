"""`seasonal` from a CSV in local time, through the commands and the routes."""

import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from tests.support.loads import DAY, HOUR, MONDAY, WEEK, load
from tests.support.server import incidents, problem

CONFIG = {"timezone": "Europe/Berlin", "detector": {"name": "seasonal"}}
WALL = MONDAY + np.arange(0, 24 * DAY, 900)
QUIET = (3 * WEEK + 12 * HOUR) // 900
VALUES = np.where(np.arange(len(WALL)) == QUIET, 40, load(WALL, weekend=0.2))
CSV = "time,requests\n" + "\n".join(
    f"{datetime.fromtimestamp(second, UTC):%Y-%m-%d %H:%M:%S},{value:.1f}"
    for second, value in zip(WALL.tolist(), VALUES, strict=True)
)


def test_the_commands_find_a_quiet_monday_noon(aloof):
    Path("config.json").write_text(json.dumps(CONFIG))
    (incident,) = aloof.json("detect", "-", "--config", "config.json", stdin=CSV)["incidents"]
    assert incident["explanation"]["period"] == "1w"
    top = aloof.json("rank", "-", "--config", "config.json", stdin=CSV)["results"][0]
    assert (top["row"], top["time"]) == (QUIET, "2026-01-26T11:00:00Z")


def test_the_service_finds_it_too(sqlite_api):
    assert problem(sqlite_api.put("/v1/streams/s", json={"timezone": "Berlin"}), 422)["field"] == "timezone"
    sqlite_api.put("/v1/streams/s", json=CONFIG).raise_for_status()
    sqlite_api.post("/v1/streams/s/points", content=CSV, headers={"content-type": "text/csv"}).raise_for_status()
    (incident,) = incidents(sqlite_api, "s")
    assert (incident["first_seq"], incident["explanation"]["period"]) == (QUIET, "1w")
