from pathlib import Path

import numpy as np
import pytest

from aloof.model.verdicts import OUTLIER
from tests.engine import test_contract as contract
from tests.naive import places as naive
from tests.support.engine import Stream

REFERENCE = Path(__file__).parents[1] / "reference"


@pytest.mark.parametrize(("name", "column"), [("slom", "elki_slom_k8"), ("sof", "numpy_sof_noself_k8")])
def test_a_ranking_matches_the_reference_after_readings_were_replaced_and_expired(name, column):
    rows = np.loadtxt(REFERENCE / "spatial.csv", delimiter=",", skiprows=1)
    stream = Stream.textbook({"name": name}, 450)
    stream.ingest(np.vstack([rows + 0.5, rows * [1, 1, 2, 3], rows]), names=["x", "y", "a0", "a1"])
    expected, scores = (
        np.genfromtxt(REFERENCE / "spatial.scores.csv", delimiter=",", names=True),
        stream.ranking().scores,
    )
    np.testing.assert_allclose(scores[150:], expected[column], rtol=1e-9)
    assert np.isnan(scores[:150]).all()


@pytest.mark.parametrize("stations", [50, 2000])
def test_drifting_weather_is_quiet_and_an_odd_station_is_not(stations):
    random = np.random.default_rng(0)
    lat, east = np.tile(random.uniform([-20, 175], [-10, 185], (stations, 2)), (12_000 // stations, 1)).T
    temp = lat / 2 + np.sin(east / 3) + 5 * np.sin(np.arange(12_000) // stations / 4) + random.normal(0, 0.3, 12_000)
    temp[-1] += 10
    points = np.column_stack([lat, (east + 180) % 360 - 180, temp])
    (part,) = Stream(detector={"name": "sof"}).verdicts(points, names=["lat", "lon", "temp"])
    assert np.count_nonzero(part.findings.flags[:-1] & OUTLIER) <= 3
    assert "where its neighbours read" in part.remarks[11_999]["summary"]


@pytest.mark.parametrize(("learn", "age"), [("all", None), ("inliers", "150s"), ("none", "150s")])
def test_batching_restarts_and_read_only_scoring_change_nothing(learn, age):
    config = {"detector": {"name": "slom", "position": ["x000"]}}
    contract.test_batching_restarts_and_read_only_scoring_change_nothing(config, learn, age)


def test_scores_match_a_naive_twin_on_a_grid_whose_sensors_come_and_go():
    random = np.random.default_rng(0)
    points = np.column_stack([random.integers(0, 7, (300, 2)), random.normal(size=(300, 2))])
    scores = Stream.textbook({"name": "sof", "k": 4}, 40).ingest(points, names=["x", "y", "a", "b"])
    np.testing.assert_allclose(scores[40:], [naive.sof(points[at - 40 : at], points[at], 4) for at in range(40, 300)])
