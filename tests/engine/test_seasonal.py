import numpy as np
import pytest

from aloof.engine.config import Config
from aloof.model.errors import InvalidInput
from aloof.model.explanations import explanation_of
from aloof.model.verdicts import OUTLIER, SCORED
from tests.naive import seasonal as naive
from tests.support.engine import Stream
from tests.support.loads import DAY, HOUR, MONDAY, WEEK, load

BOTH = ["1d", "1w"]


def seasonal(period=None, **settings):
    return Stream(detector={"name": "seasonal", "period": period}, **settings)


def every(step, days):
    return MONDAY + np.arange(0, days * DAY, step)


def between(seconds, start, length):
    return (seconds >= MONDAY + start) & (seconds < MONDAY + start + length)


def flagged(stream, values, seconds=None):
    return stream.ingest(values, seconds, column="flags") & OUTLIER > 0


def wave(count, period, noise=1.0, features=1):
    phase = 2 * np.pi * np.arange(count)[:, None] / period
    return 50 + 20 * np.sin(phase) + np.random.default_rng(0).normal(0, noise, (count, features))


def test_expectations_are_those_of_the_twin_long_after_the_window_has_let_go():
    values = wave(2000, 60, features=2)
    (verdicts,) = seasonal(60, window={"size": 40}).verdicts(values)
    twin = np.array([naive.expected(values, at, 60) for at in range(400, 2000)])
    found = verdicts.findings.part(slice(400, None))
    # The level's moves, which are noise here, count only where they bring the expectation nearer.
    assert (np.abs(values[400:] - found.expected) <= np.abs(values[400:] - twin) + 1e-12).all()
    assert np.isclose(found.expected, twin, rtol=1e-12).mean() > 0.4
    assert np.abs(found.expected - twin).max() < 1.5
    units = (found.high - found.expected) / 3
    np.testing.assert_allclose(found.score, (np.abs(values[400:] - found.expected) / units).max(axis=1))
    assert np.median(units) == pytest.approx(np.std(values[400:] - twin), rel=0.15)


def test_with_no_cycle_the_ranking_is_that_of_the_twin():
    values, stream = np.random.default_rng(0).gamma(3, size=(1500, 3)), seasonal(window={"size": 400})
    stream.ingest(values)
    np.testing.assert_allclose(stream.ranking().scores, naive.level_scores(values[-400:]), rtol=1e-12)


@pytest.mark.parametrize("period", [BOTH, None], ids=str)
@pytest.mark.parametrize(("shape", "step"), [("smooth", 60), ("square", 300), ("smooth", 3600)])
def test_a_quiet_monday_noon_is_found_and_nothing_else(period, shape, step):
    seconds = every(step, 37)
    values, quiet = load(seconds, shape, weekend=0.2), between(seconds, 3 * WEEK + 11 * HOUR, 2 * HOUR)
    values[quiet] = 40  # As on any Sunday.
    (verdicts,) = seasonal(period).verdicts(values, seconds)
    settled = seconds >= MONDAY + 3 * DAY
    np.testing.assert_array_equal((verdicts.findings.flags & OUTLIER > 0)[settled], quiet[settled])
    explanation = explanation_of(verdicts, int(quiet.argmax()))
    assert explanation.period == "1w"
    assert explanation.features[0].expected == pytest.approx(119, abs=6)
    assert 80 < explanation.features[0].low < 119 < explanation.features[0].high < 160


@pytest.mark.parametrize(("period", "day"), [("1d", 3), ("1d", 10), (BOTH, 3), (BOTH, 9), (BOTH, 23), (None, 16)])
@pytest.mark.parametrize("fault", [-40, 1e6])
def test_a_bad_day_neither_poisons_the_next_nor_echoes(period, day, fault):
    seconds = every(300, 40)
    values, bad = load(seconds), between(seconds, day * DAY, DAY)
    probe = between(seconds, (day + (4 if period == BOTH and day == 3 else 1)) * DAY + 12 * HOUR, 300)
    values += fault * bad - 30 * probe
    found, later = flagged(seasonal(period), values, seconds), seconds >= MONDAY + day * DAY
    np.testing.assert_array_equal(found[later], (bad | probe)[later])


@pytest.mark.parametrize("period", ["1d", BOTH, None], ids=str)
def test_a_slow_trend_is_followed_and_a_lasting_change_becomes_normal(period):
    seconds = every(300, 50)
    values = load(seconds) + 2 * (seconds - MONDAY) / DAY + 60 * between(seconds, 30 * DAY, np.inf)
    values[25 * 288] += 25
    (verdicts,) = seasonal(period).verdicts(values, seconds)
    found = verdicts.findings.flags & OUTLIER > 0
    assert np.flatnonzero(found[3 * 288 : 30 * 288]).tolist() == [22 * 288]
    assert verdicts.findings.expected[25 * 288, 0] == pytest.approx(70, abs=4)
    assert found[30 * 288]
    assert not found[33 * 288 :].any()


@pytest.mark.parametrize("period", [BOTH, None], ids=str)
def test_gaps_late_points_irregular_spacing_and_noise_that_grows_are_quiet(period):
    random = np.random.default_rng(0)
    seconds = MONDAY + np.cumsum(random.exponential(400, 9000)).astype(int)
    seconds = seconds[~between(seconds, 10 * DAY, 2 * DAY) & ~between(seconds, 20 * DAY, 5 * HOUR)]
    seconds -= random.choice([0, 2 * HOUR], len(seconds), p=[0.97, 0.03])
    values = random.poisson(5 * load(seconds, weekend=0.4, noise=0) - 95).astype(float)
    spike = int(between(seconds, 30 * DAY + 2 * HOUR, HOUR).argmax())
    values[spike] = 400
    assert np.flatnonzero(flagged(seasonal(period), values, seconds)[700:]).tolist() == [spike - 700]


@pytest.mark.parametrize(
    ("points", "step", "named"),
    [(50, None, "50 points"), (7, None, "7 points"), (17, 60, "17m"), (600, 1, "10m"), (12.5, 60, "25m")],
)
def test_any_other_cycle_is_discovered(points, step, named):
    values = wave(5000, points, features=2)
    values[:, 0] = np.random.default_rng(1).normal(size=5000)
    trough = int(4000 + values[4000:, 1].argmin())
    values[trough, 1] = 60
    stream = seasonal()
    (verdicts,) = stream.verdicts(values, step and MONDAY + step * np.arange(5000))
    assert np.flatnonzero(verdicts.findings.flags[2000:] & OUTLIER).tolist() == [trough - 2000]
    assert explanation_of(verdicts, trough).period == named
    ranking = stream.ranking()
    assert ranking.seqs[ranking.scores.argmax()] == trough


@pytest.mark.parametrize("walks", [False, True])
def test_no_cycle_is_seen_where_there_is_none(walks):
    values = np.random.default_rng(0).normal(size=8000)
    values = values.cumsum() if walks else values
    values[-1] = 1e4
    (verdicts,) = seasonal().verdicts(values, every(300, 30)[:8000])
    assert explanation_of(verdicts, 7999).period == "none"


def test_warm_up_lasts_until_two_like_days_are_known():
    seconds, stream = every(300, 14), seasonal(BOTH)
    values = load(seconds, weekend=0.2)
    stream.ingest(values[:289], seconds[:289])
    assert stream.pipeline.entities[()].warm_up == (50, 100)
    flags = stream.ingest(values[289:], seconds[289:], column="flags")
    noons = flags[143::288] == SCORED
    assert noons.tolist() == [False, True, True, True, False, False, *[True] * 7]


def test_a_frozen_reference_learns_every_phase_and_serves_for_good():
    seconds, stream = every(900, 70), seasonal(BOTH, learn="none")
    values, late = load(seconds, weekend=0.2), between(seconds, 60 * DAY, np.inf)
    flags = stream.ingest(values + 50 * late, seconds, column="flags")
    np.testing.assert_array_equal(flags[15 * 96 :] & OUTLIER > 0, late[15 * 96 :])
    assert (flags[15 * 96 :] & SCORED).all()


def test_forgotten_points_leave_the_cycle():
    seconds, stream = every(300, 5), seasonal("1d")
    stream.ingest(load(seconds) + 500 * between(seconds, 2 * DAY, 3 * DAY), seconds)
    stream.pipeline.entities[()].forget(lambda window: window.seqs >= 2 * 288)
    usual, faulty = stream.score([20, 520], [MONDAY + 5 * DAY + HOUR] * 2, column="flags")
    assert (usual, faulty) == (SCORED, SCORED | OUTLIER)


def test_what_is_stored_stops_growing():
    seconds, stream, sizes = every(600, 120), seasonal(window={"size": 100}), []
    for half in np.split(seconds, 2):
        stream.ingest(load(half), half)
        sizes.append(len(stream.stored()))
    assert sizes[1] <= sizes[0] + 100 < 130_000


@pytest.mark.parametrize(("period", "cycle"), [(None, 48), (None, 20), (BOTH, 48), ([4, 20], 20)], ids=str)
@pytest.mark.parametrize(("learn", "age"), [("all", None), ("inliers", "3d"), ("none", "3d")])
def test_batching_restarts_and_read_only_scoring_change_nothing_under_a_cycle(period, cycle, learn, age):
    random, values = np.random.default_rng(3), wave(1500, cycle, features=2)
    values[random.integers(0, 1500, 15), 0] += 90
    values[1:][random.random((1499, 2)) < 0.02] = np.nan
    seconds = MONDAY + 1800 * np.arange(1500) - random.choice([0, 4000], 1500, p=[0.98, 0.02])
    settings = {"learn": learn, "window": {"size": 200, "age": age}, "timezone": "America/New_York"}
    whole, pieces, severities = seasonal(period, **settings), seasonal(period, **settings), []
    for rows in np.split(np.arange(1500), np.unique(random.integers(1, 1500, 60))):
        foretold = pieces.score(values[rows], seconds[rows], column="severity")
        severities.append(pieces.ingest(values[rows], seconds[rows], column="severity"))
        np.testing.assert_array_equal(foretold[0], severities[-1][0])
        pieces.restart()
    expected = whole.ingest(values, seconds, column="severity")
    np.testing.assert_array_equal(np.concatenate(severities), expected)
    assert (expected > 1).sum() >= 3


@pytest.mark.parametrize("period", [1, True, "daily", [], ["1d", 24], [7, 11], ["1m", "1w"], 2.5], ids=str)
def test_a_period_that_cannot_be_used_is_refused(period):
    with pytest.raises(InvalidInput, match="period"):
        Config.read({"detector": {"name": "seasonal", "period": period}})
