import pytest

from tests.support.readings import START, Feed, where
from tests.support.server import history, post, results


def rates(api, name="n_total"):
    return [point["rates"][name] for point in history(api, "web")]


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        pytest.param([(0, 900), (5, 910), (10, 920), (15, 4), (20, 14)], [None, 2, 2, None, 2], id="reset"),
        pytest.param([(0, 0), (5, 10), (3605, 7210), (3610, None), (3615, 7230)], [None, 2, 2, None, 2], id="gaps"),
        pytest.param([(0, 0), (0, 1), (1, 2), (1, 3), (2, 4)], [None, None, 2, None, 2], id="repeated"),
        pytest.param(
            [(0, 0), (10, 20), (5, 10), (15, 30), (-START, 35), (20, 40)], [None, 2, None, 2, None, 2], id="late"
        ),
        pytest.param([(0, 0), (5, 10), (3e9, 15), (10, 20)], [None, 2, None, 2], id="future"),
        pytest.param([(100, 0), (105, 10), (0, 20), (5, 30), (110, 240)], [None, 2, None, 2, 2], id="clock set back"),
        pytest.param(
            [(None, 900), (None, 910), (None, None), (None, 930), (None, 4)], [None, 10, None, 10, None], id="untimed"
        ),
        pytest.param([(0, 0), (5, 10), (None, 20), (None, 30)], [None, 2, 2, 2], id="untimed after timed"),
    ],
)
def test_a_counter_is_a_rate_under_any_batching(sqlite_api, readings, expected):
    points = [{"time": None if at is None else START + at, "n_total": value} for at, value in readings]
    for batches in ([points], points):
        sqlite_api.delete("/v1/streams/web")
        for batch in batches:
            results(post(sqlite_api, "web", batch))
        assert rates(sqlite_api) == expected
        assert [point["values"]["n_total"] for point in history(sqlite_api, "web")] == [value for _, value in readings]


def test_a_reset_is_quiet_and_a_surge_is_explained_as_a_rate(sqlite_api):
    feed = Feed(sqlite_api, config={"features": {"scale": "none", "counters": ["Sent"]}})
    totals = [*range(900_000, 960_000, 600), 4, 604, 1204, 61_204]
    verdicts = feed.send([{"sent": total, "open_total": 7} for total in totals])
    assert (where(verdicts, "outlier"), where(verdicts, "missing"), where(verdicts, "warming")) == ([103], [], [])
    assert verdicts[-1]["explanation"]["summary"] == "sent is 1000/s, above the expected 10/s"
    assert history(sqlite_api, "web")[-1]["rates"] == {"sent": 1000}


def test_a_total_in_records_is_a_plain_number(sqlite_api):
    Feed(sqlite_api, config={"kind": "records"}).send([{"order_total": 20}] * 2)
    assert not where(history(sqlite_api, "web"), "rates")


def test_a_counter_that_comes_later_or_is_named_later_warms_up_on_rates(sqlite_api):
    feed = Feed(sqlite_api)
    feed.send([{"x": 50, "sent": at} for at in range(20)])
    sqlite_api.patch(feed.url, json={"features": {"counters": ["sent", "n"]}})
    verdicts = feed.send([{"x": 50, "sent": 600 * at, "n": 1e6 + 1200 * at} for at in range(130)])
    assert (where(verdicts, "warming"), where(verdicts, "outlier")) == (list(range(101)), [])
    ranked = results(sqlite_api.get(f"{feed.url}/ranking?limit=999"))
    assert {tuple(point["values"].items()) for point in ranked} == {(("n", 20), ("sent", 10), ("x", 50))}
