"""Telemetry meets the same checks of a detector as points do."""

import pytest

from aloof.config_file import ConfigFile
from tests.support.remote_write import scrapes, write
from tests.support.server import history, seen, wait_for


@pytest.fixture
def joined(sqlite_url, start_app):
    def start(metrics, **settings):
        file = {"rules": [{"join": metrics, "stream": "joined"}], "streams": {"joined": settings}}
        return start_app(sqlite_url, config=ConfigFile.model_validate(file))

    return start


def test_a_latitude_beyond_the_pole_is_left_out_and_reported(joined):
    api = joined(["lat", "lon"], detector={"name": "knn", "metric": "haversine"})
    reply = write(api, [("lat", scrapes([90, -91, 52])), ("lon", scrapes([170, 171, 172]))])
    assert (reply.status_code, reply.headers["X-Prometheus-Remote-Write-Samples-Written"]) == (400, "5")
    assert "1 that the stream's detector cannot take" in reply.text
    wait_for(lambda: seen(api, "joined") == 3)
    assert [point["values"].get("lat") for point in history(api, "joined")] == [90, None, 52]


@pytest.mark.parametrize(("metrics", "status"), [("abcd", 204), ("abcde", 400)])
def test_a_join_of_too_many_features_costs_other_streams_nothing(joined, metrics, status):
    api = joined(list(metrics), features={"shingle": 512})
    assert write(api, [(name, scrapes([1])) for name in [*metrics, "up"]]).status_code == status
    wait_for(lambda: (seen(api, "prometheus"), seen(api, "joined")) == (1, status == 204))
