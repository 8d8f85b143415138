import pytest

from tests.stack.programs import running
from tests.support.server import Server, wait_for

pytestmark = pytest.mark.stack


def test_prometheus_scrapes_and_writes_with_keys(sqlite_url, tmp_path):
    with Server(sqlite_url, tmp_path, "--api-keys", "reader:read,writer:write", key="reader") as aloof:
        scrape = {"job_name": "aloof", "scrape_interval": "500ms", "authorization": {"credentials": "reader"}}
        write = {
            "url": f"{aloof.url}/api/v1/write",
            "basic_auth": {"username": "prometheus", "password": "writer"},
            "write_relabel_configs": [{"source_labels": ["__name__"], "regex": "aloof_store_up", "action": "keep"}],
            "queue_config": {"batch_send_deadline": "200ms"},
        }
        targets = [{"targets": [f"127.0.0.1:{aloof.port}"]}]
        config = {"scrape_configs": [{**scrape, "static_configs": targets}], "remote_write": [write]}
        with running("prometheus", tmp_path, config, f"--storage.tsdb.path={tmp_path / 'prometheus'}"):
            points = wait_for(lambda: aloof.http.get("/v1/streams/prometheus/history").json().get("results"), 60)
    assert (points[0]["labels"]["__name__"], points[0]["values"]["value"]) == ("aloof_store_up", 1)
