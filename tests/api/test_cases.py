"""Inputs on which detectors of this kind go wrong, each with the right behaviour.

Settings are the defaults unless given. A restart after `kill -9` is in tests/streams/test_durability.py.
"""

import math

import numpy as np
import pytest

from tests.support.readings import START, where
from tests.support.server import events, in_process, incidents, post, problem, results, wait_for

DAY = 86_400
DETECTORS = [{}, {"kind": "records"}, {"detector": {"name": "knn"}}, {"detector": {"name": "lof"}}]
each_detector = pytest.mark.parametrize("config", DETECTORS, ids=["auto", "auto for records", "knn", "lof"])
each_seed = pytest.mark.parametrize("seed", range(3))


class Case:
    def __init__(self, http):
        self.http, self.url, self.time = http, "/v1/streams/case", START

    def configure(self, **config):
        self.http.put(self.url, json=config).raise_for_status()

    def textbook(self, size=100, **detector):
        self.configure(kind="records", window={"size": size}, features={"scale": "none"}, detector=detector)

    def send(self, values, step=60):
        rows = [[self.time + at * step, float(value)] for at, value in enumerate(values)]
        self.time += len(rows) * step
        return self.post({"columns": ["time", "x"], "rows": rows})

    def post(self, body):
        return results(post(self.http, "case", body))

    def score(self, values):
        return results(self.http.post(f"{self.url}/score", json=[{"time": self.time, "x": x} for x in values]))

    def members(self):
        ranking = results(self.http.get(f"{self.url}/ranking", params={"limit": 10_000}))
        return [member["values"]["x"] for member in sorted(ranking, key=lambda member: member["seq"])]

    def incidents(self):
        return sorted(incidents(self.http, "case"), key=lambda incident: incident["began"])


@pytest.fixture
def case(sqlite_api):
    return Case(sqlite_api)


def noise(count, level=0.0, sigma=1.0, seed=0):
    return np.random.default_rng(seed).normal(level, sigma, count)


def test_repeated_values_do_not_inflate_lof(case):
    case.configure(detector={"name": "lof", "k": 3})
    case.send([20, 20, 20, 20, 21, 22, 23])
    near, far = (verdict["score"] for verdict in case.score([20.1, 500]))
    assert near == pytest.approx(1, abs=0.1)
    assert 100 < far < 1000


@each_detector
def test_identical_points_are_neutral(case, config):
    case.configure(**config)
    verdicts = case.post({"columns": ["a", "b"], "rows": [[7, 7]] * 5000})
    assert not where(verdicts, "outlier")
    assert len({verdict["score"] for verdict in verdicts[150:]}) == 1
    assert verdicts[-1]["severity"] < 0.5


def test_a_flat_series_is_normal_until_it_jumps(case):
    assert not where(case.send([40.0] * 300), "outlier")
    slight, large = case.score([40.01, 90])
    assert (slight["alert"], large["alert"]) == (False, True)
    assert large["score"] > slight["score"]


def test_a_tie_goes_to_the_earlier_point_live_and_restored(sqlite_url, start_app):
    with in_process(sqlite_url) as http:
        live = Case(http)
        live.textbook(name="lof", k=1)
        live.send([-1, 1, 1.5])
        (verdict,) = live.score([0])
    assert verdict["score"] == 1  # With 1 as its neighbour it would be 2.
    assert Case(start_app(sqlite_url)).score([0]) == [verdict]


@each_detector
@each_seed
def test_no_quota_invents_outliers(case, config, seed):
    case.configure(**config)
    case.send(np.random.default_rng(seed).uniform(49, 51, 200))
    assert case.incidents() == []


def test_the_first_point_is_warming_up(case):
    (verdict,) = case.send([1e6])
    assert (verdict["status"], verdict["outlier"], verdict["warmup"]["seen"]) == ("warming_up", False, 0)
    assert 0 < verdict["warmup"]["needed"] <= 150
    assert events(case.http) == []


@each_detector
def test_scoring_changes_nothing_and_depends_on_no_other_point(case, config):
    case.configure(**config)
    case.send(noise(300))
    before = case.http.get(case.url).json(), case.members(), events(case.http)
    (alone,) = case.score([99])
    assert alone["alert"]
    assert case.score([99]) == [alone]
    assert case.score([*noise(10, seed=1), 99, *noise(10, 99)])[10] == alone
    assert (case.http.get(case.url).json(), case.members(), events(case.http)) == before
    assert case.send([99]) == [alone]


@pytest.mark.parametrize(
    ("literal", "refused"), [("NaN", False), ("Infinity", True), ("1e308", True), ('"n/a"', False), ("true", False)]
)
def test_numbers_that_are_none(case, literal, refused):
    case.send(noise(200))
    reply = case.http.post(f"{case.url}/points", content=f'[{{"x": 0.5}}, {{"x": {literal}}}]')
    if refused:
        assert (problem(reply, 422)["row"], reply.json()["field"]) == (1, "x")
    else:
        verdict = results(reply)[1]
        assert math.isfinite(verdict["score"]) if literal == "true" else verdict["missing"] == ["x"]
    usual, spike = case.send([0.1, 50])
    assert (usual["seq"], usual["outlier"], spike["alert"]) == (200 if refused else 202, False, True)


def test_features_change(case):
    case.post([{"t": t, "h": h} for t, h in zip(noise(200, 20), noise(200, 60, seed=1), strict=True)])
    points = [{"t": 20, "h": 60}, {"h": 60, "t": 20}, {"t": 20}, {"t": 20, "h": 60, "p": 1000}]
    one, swapped, fewer, more = results(case.http.post(f"{case.url}/score", json=points))
    assert one == swapped
    assert (fewer["missing"], more["warming"], more["score"]) == (["h"], ["p"], one["score"])
    assert not where(case.post(points), "outlier")


def test_large_values_do_not_cancel(case):
    case.textbook(name="knn", k=1)
    assert case.send([4e9, 4e9 + 3])[1]["score"] == 3


@pytest.mark.parametrize("name", ["knn", "lof"])
def test_a_spike_that_has_left_the_window_leaves_no_trace(case, name):
    scores = []
    for spike in (0, 1e9):
        case.http.delete(case.url)
        case.configure(detector={"name": name}, window={"size": 100})
        scores.append([verdict["score"] for verdict in case.send([*noise(150), spike, *noise(200, seed=1)])])
    assert scores[0][251:] == scores[1][251:]
    assert scores[0][150] < scores[1][150]


@pytest.mark.parametrize(("glitch", "later"), [(120, 170), (300, 600), (1500, 3000)])
@pytest.mark.parametrize("step", [60, 300, 3600])
@each_seed
def test_one_glitch_does_not_blind_it(case, glitch, later, step, seed):
    values = noise(later + 50, seed=seed)
    values[[glitch, later]] = 10_000, 10
    assert where(case.send(values, step), "alert") == [glitch, later]


def test_three_glitches_do_not_blind_it(case):
    values = noise(1000)
    values[[300, 450, 600, 900]] = 1e4, 1e4, 1e4, 12
    assert where(case.send(values), "alert") == [300, 450, 600, 900]


@each_seed
def test_a_second_spike_is_not_missed(case, seed):
    values = noise(1400, 5, seed=seed)
    values[[300, 301, 302, 1302]] = 80, 5, 80, 80
    verdicts = case.send(values)
    assert (where(verdicts, "outlier"), where(verdicts, "alert")) == ([300, 302, 1302], [300, 1302])
    assert [incident["ending"] for incident in case.incidents()] == ["recovered", "recovered"]


@pytest.mark.parametrize(("step", "seconds"), [(15, 15), (15, 600), (300, 300), (300, 1800)])
def test_a_nightly_job_goes_quiet_and_the_same_spike_by_day_alerts(case, step, seconds):
    case.time -= case.time % DAY
    clock = np.arange(0, 7 * DAY, step)
    by_day = 6 * DAY + 14 * 3600
    busy = ((clock - 2 * 3600) % DAY < seconds) | ((clock >= by_day) & (clock < by_day + seconds))
    alerts = clock[where(case.send(noise(len(clock), 10) + 70 * busy, step), "alert")]
    assert alerts[alerts >= 4 * DAY].tolist() == [by_day]


@pytest.mark.parametrize("sigma", [0, 0.1, 0.5, 1])
@pytest.mark.parametrize("step", [1, 60, 3600])
def test_a_lasting_fault_is_no_recovery(case, sigma, step):
    case.send([*noise(500, 10, sigma), *noise(500, 15, sigma, seed=1)], step)
    (incident,) = case.incidents()
    assert (incident["ending"], incident["first_seq"]) == ("new_baseline", pytest.approx(502, abs=4))


@pytest.mark.parametrize("period", [10, 24, 50, 288])
@pytest.mark.parametrize("sigma", [0, 0.3])
def test_a_sensor_sticks(case, period, sigma):
    cycles = 20 + 10 * np.sin(np.arange(20 * period) * 2 * np.pi / period) + noise(20 * period, 0, sigma)
    case.send([*cycles, *[20.0] * (3 * period), *cycles[: 2 * period]])
    (incident,) = case.incidents()
    assert 20 * period <= incident["first_seq"] < 23 * period


@each_seed
def test_the_harmless_direction_does_not_alert(case, seed):
    case.configure(alerting={"direction": "rises"})
    values = noise(700, 50, 3, seed)
    values[[300, 600]] = 2, 200
    verdicts = case.send(values)
    assert (where(verdicts, "outlier"), verdicts[300]["rule"]) == ([600], "direction")


@pytest.mark.parametrize("seed", range(6))
def test_a_lasting_move_in_the_harmless_direction_does_not_alert(case, seed):
    case.configure(alerting={"direction": "rises"})
    assert not where(case.send([*noise(300, 50, 2, seed), *noise(400, 2, 0.3, 99)]), "alert")


def test_series_are_not_merged(case):
    usual = zip(noise(200, 10), noise(200, 90, seed=1), strict=True)
    case.post([{"host": host, "x": value} for pair in usual for host, value in zip("ab", pair, strict=True)])
    assert where(case.post([{"host": "a", "x": 90}, {"host": "b", "x": 90}]), "alert") == [0]


def test_the_window_holds_the_right_points(case):
    case.configure(window={"size": 5})
    for value in range(1, 13):
        case.send([value])
        assert case.members() == list(range(max(1, value - 4), value + 1))


def test_a_late_point_s_event_is_not_missed(case):
    case.send([*noise(200), 50, *noise(100)])
    cursor = case.http.get("/v1/events").json()["next"]
    (late,) = case.post({"time": case.time - 3600, "x": -50})
    page = case.http.get("/v1/events", params={"after": cursor}).json()
    assert [event["data"]["seq"] for event in page["events"] if event["type"] == "aloof.outlier"] == [late["seq"]]
    assert case.http.get("/v1/events", params={"after": page["next"]}).json()["events"] == []


@pytest.mark.parametrize("rate", [0.01, 0.3, 50])
@pytest.mark.parametrize("step", [60, 300])
def test_steady_growth_is_quiet_until_the_rate_breaks(case, rate, step):
    disk = np.arange(6200) * rate + noise(6200)
    assert not where(case.send(disk[:5000], step), "alert")
    case.time += 900 * step  # It goes on filling while nobody reports.
    assert not where(case.send(disk[5900:], step), "alert")
    assert case.send([disk[-1] - 500 * rate - 20], step)[0]["alert"]


@pytest.mark.parametrize("step", [60, 3600])
def test_steady_growth_is_quiet_in_whole_numbers_and_with_little_noise(case, step):
    for disk in (np.round(40 + np.arange(3000) * 0.004), np.arange(1000) * 0.1 + noise(1000, 0, 0.01)):
        case.http.delete(case.url)
        assert not where(case.send(disk, step), "alert")


def test_a_tiny_window_is_quiet_too(case):
    case.configure(window={"size": 5})
    assert len(where(case.send(noise(3000)), "alert")) <= 1


def test_silence_opens_an_incident_during_the_gap(case):
    case.configure(alerting={"stale_after": "1s"})
    case.post([{"x": value} for value in noise(200)])
    (silence,) = wait_for(case.incidents)
    assert (silence["cause"], silence["status"]) == ("silence", "open")
    assert case.post({"x": 0.1})[0]["status"] == "scored"
    assert case.incidents()[0]["ending"] == "recovered"


def test_a_gap_in_the_points_own_times_is_a_silence(case):
    case.configure(alerting={"stale_after": "5m"})
    case.send(noise(200))
    case.time += 30 * 60
    assert {(verdict["status"], verdict["outlier"]) for verdict in case.send(noise(50, seed=1))} == {("scored", False)}
    assert [(incident["cause"], incident["ending"]) for incident in case.incidents()] == [("silence", "recovered")]


def test_late_and_future_times(case):
    case.configure(window={"age": "1m"})
    times = [100, 102, 101, 101, "2099-01-01T00:00:00Z", 103]
    verdicts = [case.post({"time": when, "x": at})[0] for at, when in enumerate(times)]
    assert [verdict["seq"] for verdict in verdicts] == case.members() == list(range(6))


def test_a_counter_resets(case):
    case.configure(features={"counters": ["x"]})
    verdicts = case.send([*range(0, 900, 10), 900, 910, 920, 4, 14], step=10)
    verdicts += case.send([*range(24, 921, 10), 4, 14, 24], step=10)
    assert verdicts[-1]["status"] == "scored"
    assert not where(verdicts, "outlier")
    assert min(case.members()) >= 0
    assert case.send([5000], step=10)[0]["alert"]


@each_detector
def test_an_ordinary_point_is_explained_on_request(case, config):
    case.configure(**config)
    values = noise(300)
    case.send(values)
    (verdict,) = results(case.http.post(f"{case.url}/score?explain=true", json={"x": 0.5}))
    assert verdict["explanation"]["neighbours"][0]["values"]["x"] == pytest.approx(0.5, abs=0.05)
