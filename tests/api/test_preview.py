import pytest

from tests.streams.traffic import record
from tests.support.readings import START, Feed, calm, where
from tests.support.server import history, incidents, post, results

VALUES = [*calm(60), 60, *calm(30), 120, *calm(30), 5, *calm(30), *calm(200, 200), *calm(40), 300]


def filled(api, name, config=None, **alerting):
    feed = Feed(api, name, config, **alerting)
    feed.control("mute", {"from": START + 120 * 60, "duration": "5m"}, label="host=b")
    points = feed.points([{"x": x, "y": at % 2, "id": at} for at, x in enumerate(VALUES)])
    results(post(api, name, [{**point, "host": host} for point in points for host in "ab"]))
    return feed


@pytest.mark.parametrize(
    "patch",
    [
        {},
        {"alerting": {"direction": "rises", "sensitivity": 0.25}},
        {"group_by": [], "features": {"exclude": ["y"]}},
        {"features": {"counters": ["x"]}, "alerting": {"threshold": 0.1}},
    ],
    ids=str,
)
def test_a_preview_gives_what_that_config_would_have_given_and_changes_nothing(sqlite_api, patch):
    feed = filled(sqlite_api, "web")
    before = record(sqlite_api, "web")
    preview = feed.control("preview", patch, results=True)
    assert record(sqlite_api, "web") == before
    assert (preview["source"], preview["points"]) == ("history", 2 * len(VALUES))
    assert preview["present"]["incidents"] == incidents(sqlite_api, "web")[::-1] != []
    assert "results" not in preview["present"]
    if "group_by" in patch:  # The mute is of a label that no longer groups.
        assert [point["seq"] for point in preview["proposed"]["results"]] == list(range(2 * len(VALUES)))
        assert {(*point["values"], *sorted(point["fields"])) for point in preview["proposed"]["results"]} == {
            ("x", "host", "y")
        }
        return
    filled(sqlite_api, "twin", preview["config"], **preview["config"]["alerting"])
    twin, proposed = history(sqlite_api, "twin"), preview["proposed"]
    assert proposed["results"] == twin
    assert (proposed["outliers"], proposed["held_back"]) == (len(where(twin, "outlier")), len(where(twin, "rule")))
    assert [{**it, "stream": "twin"} for it in proposed["incidents"]] == incidents(sqlite_api, "twin")[::-1]
    assert proposed["opened"] == len(where(twin, "alert"))


@pytest.mark.parametrize(("history_size", "source"), [(0, "window"), (350, "history")])
def test_a_preview_replays_what_is_kept(api, history_size, source):
    feed = filled(api, "web", {"history": {"size": history_size}, "window": {"size": 350}})
    preview = feed.control("preview", {"alerting": {"min_deviation": 20}}, label="host=a")
    assert (preview["source"], preview["points"]) == (source, 350)
    assert [it["first_seq"] for it in preview["present"]["incidents"]] == [393, 153, 122, 91, 60]
    assert [it["first_seq"] for it in preview["proposed"]["incidents"]] == [393, 153, 122, 91]


def test_a_stream_with_no_points_has_an_empty_preview(sqlite_api):
    preview = Feed(sqlite_api).control("preview", {}, results=True)
    assert (preview["points"], preview["proposed"]["incidents"], preview["proposed"]["results"]) == (0, [], [])
