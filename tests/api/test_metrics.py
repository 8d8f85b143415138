"""Text, places and installed metrics through the routes."""

import sys

import pytest

from aloof.engine.metrics import plugins
from tests.support.logins import FIELDS, logins
from tests.support.server import history, in_process, post, problem, results, seen


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder in which a distribution with two metrics is installed."""
    (info := tmp_path / "site" / "taxi-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: taxi\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[aloof.metrics]\ntaxi = taxi_metric:fare\nbroken = taxi_metric:gone\n")
    (info.parent / "taxi_metric.py").write_text("def fare(a, b):\n    return 2 * abs(a - b).sum()\n")
    monkeypatch.setattr(plugins, "_PLUGINS", {})
    monkeypatch.syspath_prepend(info.parent)
    return str(info.parent)


def test_a_stream_waits_unharmed_while_its_plug_in_is_not_installed(sqlite_url, site):
    with in_process(sqlite_url) as api:
        broken = api.put("/v1/streams/s", json={"detector": {"name": "knn", "metric": "broken"}})
        assert "failed to load" in problem(broken, 422)["detail"]
        for name in ("s", "unwanted"):
            api.put(f"/v1/streams/{name}", json={"detector": {"name": "knn", "k": 1, "metric": "taxi"}})
        assert results(post(api, "s", [{"x": 1}, {"x": 4}]))[1]["score"] == 6
    sys.path.remove(site)
    plugins._PLUGINS.clear()
    with in_process(sqlite_url) as api:
        for _ in range(5):
            assert "No metric 'taxi'" in problem(post(api, "s", {"x": 9}), 503)["detail"]
        assert len(results(post(api, "other", {"x": 9}))) == 1
        assert api.delete("/v1/streams/unwanted").is_success
        assert [stream["name"] for stream in api.get("/v1/streams").json()["streams"]] == ["other", "s"]
        sys.path.append(site)
        assert seen(api, "s") == 2
        assert results(post(api, "s", {"x": 9}))[0]["score"] == 10


@pytest.mark.parametrize("metric", ["gower", "overlap", "frequency"])
def test_text_is_scored_and_named_after_a_restart(sqlite_url, metric):
    config = {"detector": {"name": "lof", "metric": metric}, "features": {"categorical": ["port"]}}
    odd = {"country": "DE", "device": "linux", "method": "key", "port": 23}
    with in_process(sqlite_url) as api:
        shown = api.put("/v1/streams/s", json=config).json()
        assert api.put("/v1/streams/s", json=shown["config"]).json() == shown
        results(post(api, "s", {"columns": [*FIELDS, "port"], "rows": [[*row, 22] for row in logins(600)]}))
        foretold = results(api.post("/v1/streams/s/score", json=odd))
    with in_process(sqlite_url) as api:
        assert results(post(api, "s", odd)) == foretold
        assert foretold[0]["explanation"]["summary"] == "port is '23', where similar points have '22'"
        assert results(api.get("/v1/streams/s/ranking"))[0]["seq"] == 600
        assert history(api, "s")[-1]["outlier"]
        assert api.get("/v1/streams/s/diagnostics").is_success


def test_places_need_both_coordinates_and_a_true_latitude(sqlite_api):
    sqlite_api.put("/v1/streams/s", json={"detector": {"name": "knn", "k": 1, "metric": "haversine"}})
    assert problem(post(sqlite_api, "s", {"lat": 1, "x": 2}), 422)["field"] == "detector.position"
    swapped = [{"lat": 0, "lon": 179.5}, {"lat": -179.5, "lon": 0}]
    for reply in (post(sqlite_api, "s", swapped), sqlite_api.post("/v1/streams/s/score", json=swapped)):
        assert [problem(reply, 422)[key] for key in ("row", "field")] == [1, "lat"]
    found = results(post(sqlite_api, "s", [{"lat": 0, "lon": 179.5}, {"lat": 0, "lon": -179.5}]))
    assert found[1]["score"] == pytest.approx(111.195, abs=1e-3)
