"""Places and regression, through the routes and the commands."""

import json

import numpy as np
import pytest

from tests.files.samples import as_csv
from tests.support.server import post, problem, results


def readings():
    """Thirty named buoys drift east. The last reading is too warm."""
    noise = np.random.default_rng(0).normal(0, 0.2, 300).tolist()
    noise[-1] += 15
    return [
        {"sensor": f"b{at % 30}", "lat": at % 5, "lon": at % 6 + at / 1000, "temp": 20 + at % 5 / 2 + off}
        for at, off in enumerate(noise)
    ]


@pytest.mark.parametrize(
    ("detector", "ranked"), [({"name": "sof"}, 30), ({"name": "regression", "target": "temp"}, 300)]
)
def test_routes_and_commands_find_the_odd_reading(aloof, sqlite_api, detector, ranked):
    points, config = readings(), {"detector": detector, "group_by": []}
    sqlite_api.put("/v1/streams/s", json=config).raise_for_status()
    live = results(post(sqlite_api, "s", points))
    assert [result["seq"] for result in live if result["outlier"]] == [299]
    assert "temp is" in live[-1]["explanation"]["summary"]
    ranking = results(sqlite_api.get("/v1/streams/s/ranking?limit=1000"))
    assert (len(ranking), ranking[0]["seq"]) == (ranked, 299)
    options, table = ("--config", json.dumps(config)), as_csv(points)
    replayed = aloof.json("detect", "-", "--all", *options, stdin=table)["results"]
    assert [result["score"] for result in replayed] == [result["score"] for result in live]
    assert aloof.json("rank", "-", *options, stdin=table)["results"][0]["score"] == pytest.approx(ranking[0]["score"])


def test_points_with_no_position_are_refused(sqlite_api):
    sqlite_api.put("/v1/streams/s", json={"detector": {"name": "slom"}}).raise_for_status()
    assert problem(post(sqlite_api, "s", {"east": 1, "north": 2, "temp": 3}), 422)["field"] == "detector.position"
