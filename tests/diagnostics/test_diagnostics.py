"""Diagnostics of data whose answers are known, through the route and the command."""

import json
from itertools import count

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cdist

from aloof import cli
from tests.support.server import post, problem, results

KNN = {"name": "knn"}
UNSCALED = {"scale": "none"}


@pytest.fixture
def normal():
    generator = np.random.default_rng(1)
    return lambda *shape: generator.normal(size=shape)


def table(rows):
    return {"columns": [f"f{at}" for at in range(rows.shape[1])], "rows": rows.tolist()}


@pytest.fixture
def diagnosed(sqlite_api):
    """Each call fills a new stream: s0, s1 and so on."""
    numbers = count()

    def diagnose(rows, **config):
        path = f"/v1/streams/{(name := f's{next(numbers)}')}"
        assert sqlite_api.put(path, json={"kind": "records", **config}).status_code == 201
        results(post(sqlite_api, name, table(rows)))
        reply = sqlite_api.get(f"{path}/diagnostics")
        assert reply.status_code == 200, reply.text
        return reply.json()

    return diagnose


def advice_on(topic, report):
    return next(advice for advice in report["advice"] if advice["topic"] == topic)


def follow(api, advice):
    assert api.patch("/v1/streams/s0", json=advice["patch"]).status_code == 200


def verdict(api, point):
    return results(api.post("/v1/streams/s0/score", json=table(np.array([point]))))[0]


def command(*arguments, stdin, code=0):
    result = CliRunner().invoke(cli.main, ["diagnose", "-", *arguments], stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.mark.parametrize("features", [30, 300])
def test_a_plane_has_its_own_dimension_and_needs_no_change(diagnosed, normal, features):
    report = diagnosed(normal(600, 3) @ normal(3, features))
    assert report["dimension"] == {"intrinsic": pytest.approx(3, abs=0.3), "linear": 3}
    assert (report["clusters"]["count"], report["irrelevant_features"]) == (1, [])
    assert [(advice["action"], advice["patch"]) for advice in report["advice"]] == [("keep", None)]


def test_a_curve_has_one_dimension_in_three_components(diagnosed):
    turn = np.random.default_rng(0).uniform(0, 6 * np.pi, 500)
    report = diagnosed(np.column_stack([np.sin(turn), np.cos(turn), turn]))
    assert report["dimension"] == {"intrinsic": pytest.approx(1, abs=0.15), "linear": 3}


def test_contrast_follows_its_definition_under_the_weights(diagnosed, normal):
    rows = normal(120, 4) + 1
    report = diagnosed(rows, features={**UNSCALED, "weights": {"f1": 3}})
    rows[:, 1] *= 3
    for metric, contrast in report["relative_contrast"].items():
        distances = np.sort(cdist(rows, rows, metric.replace("manhattan", "cityblock")))
        assert contrast == pytest.approx(np.median(distances[:, -1] / distances[:, 1] - 1), rel=1e-3)
    assert report["heaviest_feature"] == {"name": "f1", "share": pytest.approx(9 / 12, abs=0.07)}


def test_contrast_falls_with_dimension(diagnosed, normal):
    reports = [diagnosed(normal(110, features), detector=KNN) for features in (2, 16, 128, 2048)]
    for metric in ("euclidean", "manhattan", "chebyshev", "cosine"):
        contrasts = [report["relative_contrast"][metric] for report in reports]
        assert contrasts == sorted(contrasts, reverse=True)
    assert contrasts[-1] < 0.2
    assert advice_on("metric", reports[-1])["action"] == "consider"
    assert [report["irrelevant_features"] for report in reports] == [[]] * 4


@pytest.mark.parametrize("clusters", [2, 5])
def test_clusters_are_counted_and_measured_despite_a_glitch(diagnosed, normal, clusters):
    rows = normal(600, 6) + np.eye(6)[np.arange(600) % clusters] * 20 / np.sqrt(2)
    rows[300, 0] = 1e100
    found = diagnosed(rows, features=UNSCALED)["clusters"]
    assert (found["count"], found["separation"]) == (clusters, pytest.approx(10, rel=0.15))
    assert [group["share"] for group in found["groups"]] == pytest.approx([1 / clusters] * clusters, abs=0.01)


@pytest.mark.parametrize("shape", ["uniform", "poisson", "lognormal"])
def test_data_without_a_gap_are_one_cluster(diagnosed, shape):
    assert diagnosed(getattr(np.random.default_rng(0), shape)(size=(600, 1)))["clusters"]["count"] == 1


def test_a_large_window_is_sampled_out_of_step_with_cycles_and_its_duplicates_are_all_counted(diagnosed, normal):
    rows = np.tile(normal(2000, 2) + 30 * (np.arange(2000) % 2)[:, None], (2, 1))
    report = diagnosed(rows)
    assert (report["members"], report["sampled"], report["clusters"]["count"]) == (4000, 2000, 2)
    assert report["duplicates"] == {"share": 0.5, "most_copies": 2}


@pytest.mark.parametrize("features", [{}, {"include": [f"f{at}" for at in range(9)]}])
def test_noise_and_constants_are_named_and_the_patch_leaves_the_noise_out(sqlite_api, diagnosed, normal, features):
    angle = normal(500, 1) * 9  # A ring has no linear correlation.
    report = diagnosed(np.hstack([np.sin(angle), np.cos(angle), np.ones((500, 1)), normal(500, 6)]), features=features)
    assert report["constant_features"] == ["f2"]
    assert report["irrelevant_features"] == [f"f{at}" for at in range(3, 9)]
    assert not verdict(sqlite_api, [0, 0, 1, *[0] * 6])["outlier"]
    follow(sqlite_api, advice_on("features", report))
    assert sqlite_api.get("/v1/streams/s0").json()["features"] == ["f0", "f1", "f2"]
    assert verdict(sqlite_api, [0, 0, 1, *[0] * 6])["outlier"]


def test_lof_is_advised_where_it_finds_what_auto_misses(sqlite_api, diagnosed, normal):
    report = diagnosed(np.where(np.arange(600)[:, None] % 2, normal(600, 2), 20 + normal(600, 2) / 50))
    assert not verdict(sqlite_api, [20.4, 20.4])["outlier"]
    follow(sqlite_api, advice_on("detector", report))
    assert verdict(sqlite_api, [20.4, 20.4])["outlier"]


def test_knn_is_offered_for_a_small_cluster_that_auto_flags(sqlite_api, diagnosed, normal):
    report = diagnosed(normal(600, 2) + 30 * (np.arange(600)[:, None] % 20 == 0))
    assert verdict(sqlite_api, [30, 30])["outlier"]
    follow(sqlite_api, advice_on("detector", report))
    assert not verdict(sqlite_api, [30, 30])["outlier"]


@pytest.mark.parametrize("name", ["zscore", "grubbs", "mahalanobis"])
def test_auto_is_advised_where_one_centre_hides_the_gap_between_clusters(sqlite_api, diagnosed, normal, name):
    report = diagnosed(normal(400, 2) + 30 * (np.arange(400)[:, None] % 2), detector={"name": name})
    assert "2 clusters" in advice_on("detector", report)["reason"]
    assert not verdict(sqlite_api, [15, 15])["outlier"]
    follow(sqlite_api, advice_on("detector", report))
    assert verdict(sqlite_api, [15, 15])["outlier"]


def test_settings_that_do_not_suit_the_data_get_patches(diagnosed, normal):
    def patch(topic, rows, **config):
        return advice_on(topic, diagnosed(rows, **config))["patch"]

    rows = normal(200, 2)
    assert patch("scale", rows * [1, 1000], features=UNSCALED) == {"features": {"scale": "auto"}}
    assert patch("k", rows, detector={**KNN, "k": 1}) == {"detector": {"k": 20}}
    assert patch("k", rows + 30 * (np.arange(200)[:, None] < 30), detector={**KNN, "k": 50}) == {"detector": {"k": 15}}
    assert patch("metric", rows[:, :1], detector={**KNN, "metric": "cosine"}) == {"detector": {"metric": "euclidean"}}
    assert patch("detector", rows, detector=KNN, kind="series") == {"detector": {"name": "auto"}}
    assert patch("detector", rows, kind="series") is None
    assert patch("detector", rows, detector={"name": "outrank"}) == {"detector": {"name": "auto"}}
    assert patch("detector", rows[:, [0, 0, 1]], detector={"name": "outrank"}) is None


@pytest.mark.parametrize("size", [1, 2, 3, 25, 120])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_flat_and_extreme_windows(diagnosed, normal, size):
    same = diagnosed(np.full((size, 2), 1e100))
    assert (same["members"], same["relative_contrast"], advice_on("data", same)["patch"]) == (size, None, None)
    assert same["constant_features"] == (["f0", "f1"] if size > 1 else None)
    rows = normal(size, 1)
    plain = diagnosed(rows, features=UNSCALED)
    assert (plain["dimension"] is None, plain["clusters"] is None) == (size < 20, size < 100)
    for unit in (2.0**-700, 2.0**330):
        assert diagnosed(rows * unit, features=UNSCALED) == plain
    rows = np.vstack([normal(size + 2, 2) * 1e-100, [1e100, -1e100]])
    assert diagnosed(rows, features={"weights": {"f0": 1e9}})["relative_contrast"]["euclidean"] > 1e90


def test_the_command_and_the_route_agree_and_take_the_fullest_entity(sqlite_api, normal):
    text = "host,x,y\n" + "".join(
        f"{'abb'[at % 3]},{x},{y if at % 50 < 49 else ''}\n" for at, (x, y) in enumerate(normal(450, 2).tolist())
    )
    results(sqlite_api.post("/v1/streams/web/points", content=text, headers={"Content-Type": "text/csv"}))
    for labels, expected in (([], ("b", 2, 300)), (["host=a"], ("a", 1, 150))):
        report = sqlite_api.get("/v1/streams/web/diagnostics", params={"label": labels}).json()
        assert (report["labels"]["host"], report["entities"], report["members"]) == expected
        options = ["--kind", "series", "--format", "json", *(f"--label={label}" for label in labels)]
        assert json.loads(command(*options, stdin=text).stdout) == report
    assert problem(sqlite_api.get("/v1/streams/web/diagnostics?label=host=c"), 404)["field"] == "label"
    assert "No entity has these labels" in command("--label", "host=c", stdin=text, code=1).stderr
    assert "NAME=VALUE" in command("--label", "host", stdin=text, code=2).stderr


def test_an_empty_stream_has_no_measures_and_an_unknown_one_is_not_found(sqlite_api):
    problem(sqlite_api.get("/v1/streams/new/diagnostics"), 404)
    sqlite_api.put("/v1/streams/new", json={})
    report = sqlite_api.get("/v1/streams/new/diagnostics").json()
    assert (report["entities"], report["members"], report["duplicates"]) == (0, 0, None)


def test_the_table_shows_patches_and_keeps_names_from_steering_the_terminal(normal):
    text = "x\u202e,y\n" + "".join(f"{x * 1000},{y}\n" for x, y in normal(150, 2).tolist())
    assert command(stdin=text).stdout.endswith("Nothing needs changing.\n")
    shown = command("--scale", "none", stdin=text).stdout
    assert '{"features": {"scale": "auto"}}' in shown
    assert "Nothing needs" not in shown
    assert "\u202e" not in shown


def test_a_detector_that_reads_text_is_not_advised_away(sqlite_api):
    sqlite_api.put("/v1/streams/s", json={"kind": "records", "detector": {"name": "lof", "metric": "gower"}})
    sqlite_api.post("/v1/streams/s/points", json=[{"country": "abc"[at % 3], "amount": at % 17} for at in range(200)])
    (advice,) = sqlite_api.get("/v1/streams/s/diagnostics").json()["advice"]
    assert (advice["action"], advice.get("patch")) == ("keep", None)
