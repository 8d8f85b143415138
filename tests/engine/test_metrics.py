"""The metrics for text, places and angles, and users' own."""

import itertools

import numba
import numpy as np
import pytest

import aloof
from aloof.engine.config import Config
from aloof.model.errors import InvalidInput
from aloof.model.explanations import explanation_of
from aloof.model.verdicts import OUTLIER, SCORED
from tests.engine import test_contract as contract
from tests.naive import metrics as naive
from tests.support.engine import Stream
from tests.support.logins import PROFILES, coded, logins, text_batch

TEXT_METRICS = ["gower", "overlap", "frequency"]
KINDS = [{"name": name} for name in ("lof", "knn", "cof", "loop", "odin")] + [{"name": "radius", "radius": 0.37}]
PLACE = ["lat", "lon"]
NEW_VALUE, NEW_MIX = ("KP", "linux", "key"), ("DE", "linux", "password")


def blocks(a, b):
    return np.abs(a - b).sum()


@pytest.fixture(scope="module", autouse=True)
def _registered():
    aloof.register_metric("blocks", blocks)
    aloof.register_metric("quick_blocks", numba.njit(blocks))


def follow(detector, rows, measure_for, names=None, weights=None, **features):
    """Hold the engine to the twin long after points have begun to expire, and through a restart."""
    size, detector = 24, {**detector, "k": 3}
    features["weights"] = {f"x{at:03}": weight for at, weight in enumerate(weights or ())}
    stream = Stream(kind="records", detector=detector, window={"size": size}, features={"scale": "none", **features})
    scores = stream.ingest(coded(rows[:101]), names=names).tolist()
    stream.restart()
    scores += stream.ingest(coded(rows[101:]), names=names).tolist()
    for at, basis in itertools.islice(enumerate(naive.bases(rows, size)), 85, 125):
        expected = naive.score(detector, measure_for(basis), rows[at - size : at], rows[at], weights)
        assert scores[at] == pytest.approx(expected, rel=1e-9, abs=1e-12), at
    expected = naive.score(detector, measure_for(rows[-size:]), rows[-size:], None, weights)
    assert stream.ranking().scores == pytest.approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("metric", TEXT_METRICS)
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_mixed_rows_match_the_twin(kind, metric):
    random, weights = np.random.default_rng(1), [1.0, 2.0, 0.5]
    rows = [
        (f"u{random.zipf(2.5)}", "ab"[int(random.random() < 0.2)], random.normal() if random.random() < 0.3 else 0.0)
        for _ in range(130)
    ]
    follow({**kind, "metric": metric}, rows, lambda basis: naive.by_field(metric, basis, weights), weights=weights)


@pytest.mark.parametrize("kind", [*KINDS[:2], {"name": "radius", "radius": 3000.0}], ids=str)
@pytest.mark.parametrize(("north", "spread"), [(0, 0.01), (89, 1), (0, 60)])
def test_places_match_the_twin_across_the_180th_meridian_and_the_pole(kind, north, spread):
    places = np.random.default_rng(2).normal([north, 180], [spread, spread + north], (130, 2))
    rows = np.column_stack((places[:, 0].clip(-89.9, 89.9), (places[:, 1] + 180) % 360 - 180)).tolist()
    follow({**kind, "metric": "haversine"}, rows, lambda _: naive.haversine, PLACE)


@pytest.mark.parametrize("kind", [*KINDS[:2], {"name": "radius", "radius": 9.0}], ids=str)
@pytest.mark.parametrize("p", [0.5, 1.0, 2.0, 3.0, np.inf])
def test_angles_match_the_twin(kind, p):
    rows = (np.random.default_rng(3).normal(0, [9, 5, 3], (130, 3)) % [360, 24, 1000]).tolist()
    metric = {"metric": "minkowski", "p": p} if p < np.inf else {"metric": "chebyshev"}
    follow(kind | metric, rows, lambda _: naive.minkowski([360, 24, 0], p), angles={"x000": 360, "x001": 24})


@pytest.mark.parametrize("metric", ["blocks", "quick_blocks"])
@pytest.mark.parametrize("kind", KINDS[:2], ids=str)
def test_a_users_metric_matches_the_twin(kind, metric):
    rows = np.random.default_rng(4).integers(0, 4, (130, 2)).astype(float)
    follow({**kind, "metric": metric}, rows, lambda _: blocks)


OWN = {
    **{metric: {"detector": {"name": "lof", "k": 8, "metric": metric}} for metric in TEXT_METRICS},
    "haversine": {"detector": {"name": "lof", "k": 8, "metric": "haversine", "position": ["x000", "x001"]}},
    "angles": {"detector": {"name": "lof", "k": 8}, "features": {"angles": {"x000": 52, "x001": 360}}},
    "gower angles": {"detector": {"name": "knn", "metric": "gower"}, "features": {"angles": {"x000": 52}}},
    "plug-in": {"detector": {"name": "lof", "metric": "quick_blocks"}, "features": {"scale": "standard"}},
    "ensemble": {
        "detector": {"name": "ensemble", "members": [{"name": it, "metric": "frequency"} for it in ("lof", "knn")]}
    },
}


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize(("learn", "age"), [("all", None), ("all", "150s"), ("inliers", "150s"), ("none", "150s")])
def test_batching_restarts_and_read_only_scoring_change_nothing(name, learn, age, monkeypatch):
    points, seconds = contract.messy(1000)
    if name in (*TEXT_METRICS, "ensemble"):
        points[:, :3] = np.where(np.isnan(points[:, :3]), np.nan, coded(logins(1000)))
        points[::50, 0], points[:, 3] = coded([[f"new {at}"] for at in range(20)])[:, 0], points[:, 3].round()
    monkeypatch.setattr(contract, "messy", lambda _: (points, seconds))
    contract.test_batching_restarts_and_read_only_scoring_change_nothing(OWN[name], learn, age)


@pytest.mark.parametrize("name", OWN)
def test_the_rest_of_the_contract(name):
    contract.test_a_point_scores_the_same_alone_and_among_others(OWN[name], "300s")
    stream = Stream(**OWN[name])
    assert (stream.ingest(np.full((500, 2), 7.0), column="severity")[150:] < 1).all()
    assert (stream.score([[7, 16], [1e100, -1e100]], column="severity") > 1).all()
    assert np.isfinite([*stream.score([[7, 7], [7, 16], [1e100, -1e100]]), *stream.ranking().scores]).all()


@pytest.mark.parametrize("name", ["gower", "haversine", "angles", "plug-in"])
def test_numbers_are_quiet_and_a_planted_outlier_is_not(name):
    config = {**OWN[name], "detector": {**OWN[name]["detector"], "k": 20}}
    contract.test_a_planted_outlier_is_flagged_blamed_and_ranked_first(config)
    assert np.count_nonzero(Stream(**config).ingest(contract.noise(2000), column="flags") & OUTLIER) <= 3


@pytest.mark.parametrize("metric", TEXT_METRICS)
@pytest.mark.parametrize("name", ["lof", "knn"])
@pytest.mark.parametrize("odd", [NEW_VALUE, NEW_MIX], ids=["value", "mix"])
def test_a_new_value_or_mix_is_flagged_and_ranked_first_and_then_wears_off(odd, name, metric):
    stream = Stream(kind="records", detector={"name": name, "metric": metric})
    flags = stream.ingest(coded([*logins(1500), odd]), column="flags")
    assert flags[-1] & OUTLIER
    assert (flags[200:-1] == SCORED).all()
    ranking = stream.ranking()
    assert np.lexsort((ranking.evidence, ranking.scores))[-1] == 1500
    assert not stream.ingest(coded([odd] * 12), column="flags")[-1] & OUTLIER


@pytest.mark.parametrize("metric", TEXT_METRICS)
@pytest.mark.parametrize("name", ["lof", "knn"])
@pytest.mark.parametrize("steepness", [1.3, 2, 3])
def test_a_long_tail_is_quiet(steepness, name, metric):
    users = np.random.default_rng(5).zipf(steepness, 4000)
    rows = [(f"u{user}", *PROFILES[user % 4][:2]) for user in users.tolist()]
    flags = Stream(kind="records", detector={"name": name, "metric": metric}).ingest(coded(rows), column="flags")
    assert np.count_nonzero(flags & OUTLIER) <= 20


def test_text_does_not_lower_the_threshold_of_a_skewed_number():
    amounts = np.random.default_rng(1).lognormal(size=5000).tolist()
    rows = [(*login, amount) for login, amount in zip(logins(5000), amounts, strict=True)]
    flags = Stream(detector={"name": "knn", "metric": "gower"}).ingest(coded([*rows, (*NEW_MIX, 1.0)]), column="flags")
    assert flags[-1] & OUTLIER
    assert np.count_nonzero(flags & OUTLIER) <= 15


@pytest.mark.parametrize("metric", TEXT_METRICS)
def test_a_new_value_is_at_the_full_distance_and_is_named(metric):
    stream = Stream(kind="records", detector={"name": "knn", "metric": metric})
    stream.pipeline.ingest(text_batch([PROFILES[0]] * 200))
    (part,) = stream.pipeline.ingest(text_batch([NEW_VALUE]))
    assert part.findings.score[0] == stream.ranking().scores[-1] == 1 / 3
    assert explanation_of(part, 0).summary == "country is 'KP', where similar points have 'DE'"


@pytest.mark.parametrize("metric", TEXT_METRICS)
def test_ever_new_values_take_bounded_room(metric):
    stream, sizes = Stream(kind="records", window={"size": 100}, detector={"name": "lof", "metric": metric}), []
    for start in range(0, 4000, 200):
        stream.pipeline.ingest(text_batch([(f"{at:06}", "linux", "key") for at in range(start, start + 200)]))
        sizes.append(len(stream.stored()))
    assert sizes[-1] < 1.1 * sizes[5]


def test_a_missing_value_comes_from_the_member_with_most_text_in_common():
    stream = Stream(kind="records", detector={"name": "knn", "k": 1, "metric": "overlap"})
    rows = [(f"user {at}", f"host {at}", float(at)) for at in range(30)]
    stream.ingest(coded([*rows, ("stranger", "host 7", np.nan)]))
    assert stream.ranking().values[-1, 2] == 7


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "minkowski"])
def test_359_and_1_degrees_are_2_apart(metric):
    stream = Stream(detector={"name": "knn", "k": 1, "metric": metric}, features={"scale": "none", "angles": ["x000"]})
    assert stream.ingest([359, 1, -719, 181])[1:].tolist() == [2, 0, 178]


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_scale_and_expected_value_go_round_the_circle(metric):
    points = np.vstack([np.random.default_rng(6).normal(0, [3, 1], (400, 2)), [[40, 0]]])
    plain = Stream(detector={"name": "lof", "metric": metric}).verdicts(points + np.array([180, 0]))[0].findings
    points[:, 0] %= 360
    found = (
        Stream(detector={"name": "lof", "metric": metric}, features={"angles": ["x000"]}).verdicts(points)[0].findings
    )
    np.testing.assert_allclose(found.score[30:], plain.score[30:], rtol=1e-9)
    np.testing.assert_allclose(found.deviation[30:], plain.deviation[30:], atol=1e-9)
    assert found.flags[-1] & OUTLIER
    assert found.expected[-1, 0] == pytest.approx(plain.expected[-1, 0] - 180)


def test_abod_sees_angles_from_across_the_seam():
    points, detector = np.random.default_rng(7).normal(0, 3, (60, 2)), {"name": "abod", "k": 5}
    wrapped = Stream(detector=detector, features={"scale": "none", "angles": ["x000", "x001"]}).ingest(points % 360)
    np.testing.assert_allclose(wrapped, Stream.textbook(detector, 100).ingest(points), rtol=1e-8)


@pytest.mark.parametrize(
    ("one", "other", "degrees"),
    [((0, 179.5), (0, -179.5), 1), ((9, 180), (9, -180), 0), ((90, 0), (90, 77), 0), ((30, 10), (-30, -170), 180)],
)
def test_great_circles(one, other, degrees):
    stream = Stream(detector={"name": "knn", "k": 1, "metric": "haversine"})
    kilometres = stream.ingest([[*one, 5], [*other, 900]], names=["Latitude", "lng", "speed"])[1]
    assert kilometres == pytest.approx(degrees * 111.19508, rel=1e-7, abs=0)


def test_an_entity_with_no_position_is_not_scored():
    stream = Stream(detector={"name": "lof", "metric": "haversine"})
    assert np.isnan([*stream.ingest(contract.noise(200, 2), names=["lat", "speed"]), *stream.ranking().scores]).all()


def spiteful(a, b):
    worst = max(a[0], b[0])
    if worst == 100:
        raise ValueError("no")
    gap, a[0], b[0] = np.abs(a - b).sum(), 0.0, 0.0
    return np.nan if worst == 200 else -1.0 if worst == 300 else gap


@pytest.mark.parametrize("function", [spiteful, numba.njit(spiteful)], ids=["python", "numba"])
def test_a_failing_metric_corrupts_nothing(function, caplog):
    aloof.register_metric("spiteful", function)
    points = contract.noise(200, 2)
    points[[100, 110, 120], 0] = 100, 200, 300
    stream, sound = (Stream.textbook({"name": "lof", "k": 3, "metric": it}, 30) for it in ("spiteful", "manhattan"))
    scores = stream.ingest(points)
    assert np.isfinite(scores[4:]).all()
    assert (scores[[100, 110, 120]] > 1e20).all()
    np.testing.assert_allclose(scores[151:], sound.ingest(points)[151:])
    assert caplog.text.count("The metric 'spiteful' failed") == 1


@pytest.mark.parametrize(
    ("detector", "features", "cause"),
    [
        ({"name": "abod", "metric": "gower"}, {}, "has none"),
        ({"name": "density", "metric": "blocks"}, {}, "has none"),
        ({"name": "lof", "metric": "os:system"}, {}, "No metric 'os:system'"),
        ({"name": "lof", "position": PLACE}, {}, "belongs to the metric haversine"),
        ({"name": "lof", "metric": "haversine", "position": ["a", "A"]}, {}, "two different"),
        ({"name": "lof", "metric": "haversine"}, {"shingle": 2}, "mix up"),
        ({"name": "lof"}, {"angles": {"hour": 0}}, "periods above 0"),
        ({"name": "lof"}, {"angles": ["a"], "shingle": 2}, "sine and cosine"),
        *(({"name": name}, {"angles": ["a"]}, "sine and cosine") for name in ("auto", "pinn", "zscore", "ensemble")),
        ({"name": "lof", "metric": "cosine"}, {"angles": ["a"]}, "sine and cosine"),
    ],
    ids=str,
)
def test_what_means_nothing_is_refused(detector, features, cause):
    with pytest.raises(InvalidInput, match=cause):
        Config.read({"detector": detector, "features": features})


def test_a_built_in_metric_cannot_be_replaced():
    with pytest.raises(ValueError, match="a name of its own"):
        aloof.register_metric("gower", blocks)
