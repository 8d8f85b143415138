"""`auto` for records. test_contract.py has what it shares with other detectors."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from aloof.engine.records_relations import SLACK, residual_map
from aloof.engine.window import Points
from aloof.model.verdicts import OUTLIER, SCORED, Findings
from tests.support.engine import Stream


def noise(count, features=8, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


def taught(points, **config):
    stream = Stream(kind="records", **config)
    stream.ingest(points)
    return stream


def outliers(points, **config):
    return Stream(kind="records", **config).ingest(points, column="flags") & OUTLIER > 0


def test_scores_follow_the_formula_in_the_stream_and_in_the_ranking():
    points = noise(101, 60)  # Of 100 members none is thinned out, and they are too few to relate 60 features.

    def by_hand(point, others):
        distances = np.linalg.norm(others - point, axis=1)
        nearest = np.argsort(distances)[:10]
        return distances[nearest].mean() + np.abs(point - others[nearest].mean(axis=0)).max()

    stream = taught(points[:100], features={"scale": "none"})
    stream.patch(learn="none")
    assert stream.score(points[100:])[0] == pytest.approx(by_hand(points[100], points[:100]))
    ranked = [by_hand(points[row], np.delete(points[:100], row, axis=0)) for row in range(100)]
    assert stream.ranking().scores == pytest.approx(ranked)


def test_warm_up_takes_a_hundred_points():
    flags = Stream(kind="records").ingest(noise(110), column="flags")
    assert (flags & SCORED).tolist() == [0] * 100 + [1] * 10


HEALTHY = {
    "gaussian": lambda random: random.normal(size=5000),
    "counts": lambda random: random.poisson(4, 5000),
    "rare counts": lambda random: random.poisson(0.2, (5000, 3)),
    "a rare flag": lambda random: np.c_[random.normal(size=5000), random.random(5000) < 0.03],
    "mostly zero": lambda random: (random.random(5000) < 0.08) * random.uniform(0.5, 1.5, 5000),
    "a minority": lambda random: random.normal(size=(5000, 2)) + 30 * (random.random((5000, 1)) < 0.18),
}


@pytest.mark.parametrize("shape", HEALTHY)
def test_healthy_records_are_quiet(shape):
    assert outliers(HEALTHY[shape](np.random.default_rng(2))).sum() <= 1


@pytest.mark.parametrize(("shape", "seed"), [("normal", 1227), ("normal", 1679), ("uniform", 1266), ("uniform", 1581)])
def test_a_young_window_that_shows_little_tail_is_quiet(shape, seed):
    assert not outliers(getattr(np.random.default_rng(seed), shape)(size=200)).any()


def test_seven_sigma_in_one_feature_of_eight_is_caught_and_blamed():
    stream, points, faulty = taught(noise(1500)), noise(400, seed=1), np.arange(400) % 8
    points[np.arange(400), faulty] += 7
    caught = stream.score(points, column="flags") & OUTLIER > 0
    assert np.mean(caught & (stream.score(points, column="share").argmax(axis=1) == faulty)) >= 0.9


@pytest.mark.parametrize("features", [1, 8])
@pytest.mark.parametrize("size", [30, 10_000])
def test_a_group_of_gross_outliers_is_flagged_and_explained_by_normal_points(features, size):
    points, gross = noise(2000, features), np.arange(2000) % 20 == 19
    points[gross, 0] += size
    (verdicts,) = Stream(kind="records").verdicts(points)
    findings, gross = verdicts.findings, gross & (np.arange(2000) >= 100)
    assert ((findings.flags & OUTLIER > 0) == gross).all()
    assert (findings.neighbour_seqs[gross] % 20 != 19).all()
    assert (findings.high[gross, 0] < 5).all()
    assert findings.deviation[gross, 0] == pytest.approx(size, abs=7)


@pytest.mark.parametrize("points", [noise(800, 1), noise(800), np.zeros((800, 1))], ids=["1", "8", "constant"])
def test_a_glitch_does_not_blind_it(points):
    points[200, 0], points[600, 0] = 10_000, 10
    assert np.flatnonzero(outliers(points)).tolist() == [200, 600]


def test_the_ranking_finds_both_a_tight_group_and_points_off_a_correlation():
    random = np.random.default_rng(0)
    points = random.normal(size=(2000, 1)) + 0.1 * noise(2000, 4, seed=1)
    points[:60] = 6 + 0.01 * noise(60, 4)
    points[60:80] = random.permuted(np.tile([1, 1, -1, -1], (20, 1)), axis=1) + 0.1 * noise(20, 4)
    order = random.permutation(2000)
    assert roc_auc_score(order < 80, taught(points[order]).ranking().scores) > 0.99


def test_a_broken_correlation_is_an_outlier_unless_the_feature_has_no_weight():
    points, probes = noise(2000, 1) + 0.1 * noise(2000, 4, seed=1), [[2, 2, 2, 2], [2, 2, 2, -2]]
    assert (taught(points).score(probes, column="flags") & OUTLIER > 0).tolist() == [False, True]
    assert not (taught(points, features={"weights": {"x003": 0.01}}).score(probes, column="flags") & OUTLIER).any()


def test_residuals_are_those_of_the_inverse_correlation():
    rows = noise(4, 4) @ noise(4, 400, seed=1)
    rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    precision = np.linalg.inv(np.corrcoef(rows) + (SLACK + 4 / 400) * np.eye(4))
    assert residual_map(rows) == pytest.approx(precision / np.sqrt(precision.diagonal()))


def test_the_units_of_the_features_play_no_part():
    points = noise(600, 3)
    plain, moved = taught(points), taught(points * [1e-6, 1, 1e6] + [0, 4e9, 0])
    assert moved.ranking().scores == pytest.approx(plain.ranking().scores, rel=1e-4)


def test_weights_sensitivity_and_a_fixed_threshold_are_honoured():
    points, probes = noise(500, 2), [[12, 0], [0, 12]]
    light = taught(points, features={"weights": {"x001": 0.01}})
    assert (light.score(probes, column="flags") & OUTLIER > 0).tolist() == [True, False]
    usual = taught(points).score(probes, column="severity")
    assert taught(points, alerting={"sensitivity": 2}).score(probes, column="severity") == pytest.approx(2 * usual)
    fixed = taught(points, alerting={"threshold": 4})
    assert fixed.score(probes, column="severity") == pytest.approx(fixed.score(probes) / 4)


def test_a_frozen_window_counts_whole():
    points = noise(1000, 1)
    points[-110:] += 50
    stream = taught(points)
    stream.patch(learn="none")
    assert not stream.score([50], column="flags") & OUTLIER


def test_points_that_are_not_to_be_learnt_leave_no_trace():
    stream = taught(noise(300))
    entity = stream.restored()
    strange, findings = noise(200) + 30, Findings.blank(200, 8)
    times = np.zeros(200, np.int64)
    assert entity._scorer.run(Points(strange, times, times, 0, False, learning=False), findings, 0) == 200
    assert entity.members == 300
    np.testing.assert_array_equal(findings.score, stream.score(strange))


def test_extreme_values_in_the_window_leave_scores_finite():
    points = noise(400, 2) * [1e-99, 1]
    points[::7, 0], points[::11, 1] = 1e100, -1e100
    with np.errstate(all="raise", under="ignore"):
        stream = Stream(kind="records", features={"weights": {"x000": 1e9}})
        assert np.isfinite(stream.ingest(points, column="severity")[2:]).all()
        assert np.isfinite(stream.ranking().scores).all()
