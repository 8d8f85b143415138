"""Every detector through the routes."""

import numpy as np
import pytest

from aloof.engine.detectors import GENERAL
from tests.support.server import history, in_process, incidents, post, problem, results


def table(values):
    return {"columns": [f"x{at}" for at in range(values.shape[1])], "rows": values.tolist()}


def test_each_detector_opens_an_incident_after_a_restart_and_explains_it(sqlite_url):
    points, spike = np.random.default_rng(0).normal(50, 1, (300, 3)), {"x0": 50, "x1": 99, "x2": 50}
    with in_process(sqlite_url) as api:
        foretold = {}
        for name in GENERAL:
            shown = api.put(f"/v1/streams/{name}", json={"kind": "records", "detector": {"name": name}}).json()
            assert api.put(f"/v1/streams/{name}", json=shown["config"]).json() == shown
            results(post(api, name, table(points)))
            foretold[name] = results(api.post(f"/v1/streams/{name}/score", json=spike))
    with in_process(sqlite_url) as api:
        for name in GENERAL:
            assert results(post(api, name, spike)) == foretold[name], name
            (incident,) = incidents(api, name)
            assert incident["explanation"]["features"][0]["name"] == "x1", name
            assert results(api.get(f"/v1/streams/{name}/ranking"))[0]["seq"] == 300, name
            assert history(api, name)[-1]["outlier"], name


@pytest.mark.parametrize("first", ["config", "points"])
def test_too_many_features_for_a_detector_are_refused_with_a_way_out(sqlite_api, first):
    wide, config = table(np.random.default_rng(0).random((3, 200))), {"detector": {"name": "outrank"}}
    if first == "config":
        sqlite_api.put("/v1/streams/wide", json=config)
        refusal = post(sqlite_api, "wide", wide)
    else:
        results(post(sqlite_api, "wide", wide))
        refusal = sqlite_api.patch("/v1/streams/wide", json=config)
    assert "features.project" in problem(refusal, 422)["remedy"]
    sqlite_api.patch("/v1/streams/wide", json={**config, "features": {"project": {}}}).raise_for_status()
    assert len(results(post(sqlite_api, "wide", wide))) == 3


def test_a_number_is_a_number_again_once_it_is_no_longer_categorical(sqlite_api):
    sqlite_api.put(
        "/v1/streams/s", json={"detector": {"name": "knn", "metric": "gower"}, "features": {"categorical": ["port"]}}
    )
    results(post(sqlite_api, "s", [{"port": 443, "size": 1}, {"port": "5xx", "size": 1}]))
    assert [point["values"]["port"] for point in history(sqlite_api, "s")] == ["443", "5xx"]
    changed = sqlite_api.patch(
        "/v1/streams/s", json={"detector": {"metric": "euclidean"}, "features": {"categorical": []}}
    )
    assert changed.json()["fields"]["port"] == "feature"


def test_calling_one_text_normal_lets_no_other_pass(sqlite_api):
    sqlite_api.put("/v1/streams/s", json={"learn": "inliers", "detector": {"name": "lof", "metric": "overlap"}})
    results(post(sqlite_api, "s", [{"country": ["de", "fr"][at % 2], "method": "key"} for at in range(400)]))
    new, other = ({"country": country, "method": "key"} for country in ("nz", "kp"))
    assert results(post(sqlite_api, "s", new))[0]["outlier"]
    sqlite_api.post("/v1/streams/s/feedback", json={"verdict": "normal", "seq": 400}).raise_for_status()
    again, strange = results(sqlite_api.post("/v1/streams/s/score", json=[new, other]))
    assert (again["rule"], strange["outlier"]) == ("feedback", True)
