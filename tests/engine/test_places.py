from pathlib import Path

import numpy as np
import pytest

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from aloof.model.batch import KnownField
from aloof.model.errors import InvalidInput
from aloof.model.verdicts import OUTLIER, REPLACED, SCORED
from aloof.streams.admission import admit_for_scoring, require_fit_fields
from tests.engine import test_contract as contract
from tests.naive import places as naive
from tests.support.engine import Stream, batch_of

REFERENCE = Path(__file__).parents[1] / "reference"
NAMES = ["x", "y", "temp"]


@pytest.fixture(params=["slom", "sof"])
def name(request):
    return request.param


def rounds(count):
    """A grid of 7 by 7 sensors, which report in turn."""
    return np.column_stack([*np.divmod(np.arange(count) % 49, 7), contract.noise(count, 1)])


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
def test_batching_restarts_and_read_only_scoring_change_nothing(name, learn, age):
    config = {"detector": {"name": name, "position": ["x000"]}}
    contract.test_batching_restarts_and_read_only_scoring_change_nothing(config, learn, age)


def test_scores_match_a_naive_twin_on_a_grid_whose_sensors_come_and_go(name):
    random = np.random.default_rng(0)
    points = np.column_stack([random.integers(0, 7, (300, 2)), random.normal(size=(300, 2))])
    scores = Stream.textbook({"name": name, "k": 4}, 40).ingest(points, names=["x", "y", "a", "b"])
    twin = getattr(naive, name)
    np.testing.assert_allclose(scores[40:], [twin(points[at - 40 : at], points[at], 4) for at in range(40, 300)])


@pytest.mark.parametrize("age", [None, "300s"])
def test_a_point_scores_the_same_alone_and_among_others(name, age):
    stream, random = Stream(detector={"name": name}, window={"size": 400, "age": age}), np.random.default_rng(1)
    stream.ingest(rounds(500), np.arange(500), NAMES)
    before, points, seconds = stream.stored(), rounds(20) * [1, 1.5, 1.02], random.integers(400, 900, 20)
    together = stream.score(points, seconds, NAMES)
    alone = [stream.score([point], [time], NAMES)[0] for point, time in zip(points, seconds, strict=True)]
    np.testing.assert_array_equal(together, alone)
    assert np.isfinite(together).sum() > 10
    assert stream.stored() == before


@pytest.mark.parametrize("spacing", [1, 0], ids=["on a grid", "in one place"])
def test_identical_readings_are_normal_and_any_other_is_finite(name, spacing):
    stream, names = Stream(detector={"name": name}), ["x", "y", "temp", "sensor"]
    points = np.column_stack([rounds(1000)[:, :2] * spacing, np.full(1000, 7), np.arange(1000) % 49])
    assert (stream.ingest(points, names=names, column="severity")[200:] < 1).all()
    probes = [[0, 0, reading, 0] for reading in (7, 7.002, 16, -1e100)]
    same, near, far, huge = stream.score(probes, names=names, column="severity")
    assert same <= near < 1 < far < huge < np.inf
    assert np.isfinite(stream.score(probes, names=names)).all()
    assert np.isfinite(stream.ranking().scores[-49:]).all()


def test_a_further_reading_is_no_less_strange(name):
    stream = Stream(detector={"name": name})
    stream.ingest(rounds(400), names=NAMES)
    further = [[3, 3, 50 + gap] for gap in (0, 4, 20, 1000)]
    for column in ("score", "severity"):
        assert (np.diff(stream.score(further, names=NAMES, column=column)) > 0).all()


@pytest.mark.parametrize("field", [0, 2], ids=["position", "reading"])
def test_a_glitch_leaves_no_trace_once_it_has_expired(name, field):
    points, streams = rounds(900), [Stream(detector={"name": name}, window={"size": 150}) for _ in range(2)]
    streams[0].ingest(points, names=NAMES)
    points[200, field] = 1e100
    assert np.isfinite(streams[1].ingest(points, names=NAMES)[150:]).all()
    np.testing.assert_allclose(*(stream.ranking().scores for stream in streams), rtol=1e-6)
    assert streams[1].score([[3, 3, 90]], names=NAMES, column="flags")[0] & OUTLIER


@pytest.mark.parametrize("before", [{"name": "knn", "k": 3}, {"name": "sof", "k": 3}], ids=str)
def test_a_change_of_config_keeps_the_window_and_stays_warm(name, before):
    stream = Stream(detector=before)
    stream.ingest(rounds(500), names=NAMES)
    stream.patch(detector={"name": name, "k": 8}, window={"size": 300})
    assert stream.ranking().seqs.tolist() == list(range(200, 500))
    usual, strange = stream.ingest([[3, 3, 50], [4, 4, 90]], names=NAMES, column="flags")
    assert usual == SCORED
    assert strange & OUTLIER


def test_an_ensemble_flags_an_odd_reading_and_ranks_only_the_newest():
    points, stream = rounds(600), Stream(detector={"name": "ensemble", "members": ["slom", "sof"]})
    points[[400, 590], 2] += 40
    assert np.flatnonzero(stream.ingest(points, names=NAMES, column="flags") & OUTLIER).tolist() == [400, 590]
    ranking = stream.ranking()
    assert np.flatnonzero(ranking.evidence != REPLACED).tolist() == list(range(551, 600))
    assert np.nanargmax(ranking.scores) == 590


@pytest.mark.parametrize(("learn", "age"), [("all", None), ("inliers", "150s")])
def test_batching_and_restarts_change_nothing_in_an_ensemble(learn, age):
    members = [{"name": name, "position": ["x000"]} for name in ("slom", "sof")]
    config = {"detector": {"name": "ensemble", "members": members}}
    contract.test_batching_restarts_and_read_only_scoring_change_nothing(config, learn, age)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, ["lon", "Lat"]),
        ({"metric": "haversine"}, ["x", "y"]),
        ({"position": ["gps_lng", "gps_lat"]}, ["gps_lng", "gps_lat"]),
    ],
)
def test_a_latitude_beyond_90_is_refused_on_the_globe_only(name, settings, names):
    batch = batch_of([[170, -90, 1], [10, 91, 1]], names=[*names, "temp"])
    with pytest.raises(InvalidInput, match="between -90 and 90") as refusal:
        admit_for_scoring(batch, Pipeline(Config.read({"detector": {"name": name, **settings}})))
    assert (refusal.value.row, refusal.value.field) == (1, names[1])
    admit_for_scoring(batch, Pipeline(Config.read({"detector": {"name": name, **settings, "metric": "euclidean"}})))


@pytest.mark.parametrize("role", ["label", "time", "carried"])
def test_only_a_feature_counts_as_a_reading(name, role):
    config, fields = Config.read({"detector": {"name": name}}), batch_of([[0, 0]], names=["lat", "lon"]).new_fields
    require_fit_fields(fields | {"other": KnownField("other", "feature")}, config)
    with pytest.raises(InvalidInput, match="no number besides their position"):
        require_fit_fields(fields | {"other": KnownField("other", role)}, config)
