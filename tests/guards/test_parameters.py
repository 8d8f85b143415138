import re

from tests.support.server import post, problem, seen


def test_a_misspelt_filter_is_refused_on_every_read_route(sqlite_api):
    paths = sqlite_api.get("/openapi.json").json()["paths"]
    reads = [re.sub(r"{.*?}", "web", path) for path in paths if path.startswith("/v1/") and "get" in paths[path]]
    assert len(reads) > 10
    for path in reads:
        assert problem(sqlite_api.get(path, params={"lable": "host=a"}), 422)["field"] == "lable"
    assert "takes stream, after, limit." in sqlite_api.get("/v1/events?steam=web").json()["remedy"]


def test_a_label_does_not_pass_for_a_filter_on_deleting(sqlite_api):
    post(sqlite_api, "web", {"host": "a", "x": 1})
    problem(sqlite_api.delete("/v1/streams/web?label=host=b"), 422)
    assert seen(sqlite_api, "web") == 1
