import json

import pytest

from tests.support.logins import FIELDS, logins

ROWS = [FIELDS, *logins(700), ("DE", "linux", "password"), *logins(50)]


@pytest.mark.parametrize("metric", ["gower", "overlap", "frequency"])
def test_a_rare_mix_in_a_file_of_text(aloof, metric):
    text, options = "\n".join(map(",".join, ROWS)), ("-", "--detector", "lof", "--metric", metric)
    assert [row["row"] for row in aloof.csv("detect", *options, stdin=text)] == ["700"]
    first = aloof.csv("rank", *options, stdin=text)[0]
    assert (first["row"], first["method"]) == ("700", "password")


def test_places_and_angles_in_a_file(aloof):
    text = "lat,lon\n0,179\n0,-179\n0,170\n"
    options = ("rank", "-", "--detector", "knn", "--k", 1)
    assert float(aloof.csv(*options, "--metric", "haversine", stdin=text)[-1]["score"]) == pytest.approx(
        222.39, abs=0.01
    )
    assert "between -90 and 90" in aloof.refusal(*options, "--metric", "haversine", stdin=text + "91,0\n")
    config = json.dumps({"detector": {"name": "knn"}, "features": {"scale": "none", "angles": ["lon"]}})
    assert [float(row["score"]) for row in aloof.csv(*options, "--config", config, stdin=text)] == [9, 2, 2]
