"""From a scrape to a page, through the real programs. `make test-all` runs this."""

import json
from contextlib import ExitStack

import pytest

from tests.stack.programs import alertmanager, exporter, prometheus
from tests.support.receiver import Recorder
from tests.support.server import Server, incidents, wait_for

pytestmark = pytest.mark.stack

PATIENCE = 120


def test_a_jump_fires_one_alert_that_outlives_a_crash_and_resolves(sqlite_url, tmp_path):
    levels, config = {"orders": 50, "mail": 20}, tmp_path / "aloof.yml"
    with ExitStack() as stack:
        pager = stack.enter_context(Recorder())
        alerts = stack.enter_context(alertmanager(tmp_path, pager.url))
        receiver = {"name": "am", "type": "alertmanager", "url": str(alerts.base_url), "min_firing": "1s"}
        config.write_text(json.dumps({"receivers": [receiver]}))
        aloof = stack.enter_context(Server(sqlite_url, tmp_path, "--config", str(config)))
        target = stack.enter_context(exporter(levels))
        scraper = stack.enter_context(prometheus(tmp_path, target, aloof.url))

        def stream():
            return aloof.http.get("/v1/streams/prometheus").json()

        def firing():
            return alerts.get("/api/v2/alerts").json()

        def scraped():
            reply = scraper.get("/api/v1/query", params={"query": "sum(count_over_time(queue_depth[1h]))"})
            return int(reply.json()["data"]["result"][0]["value"][1])

        wait_for(lambda: stream().get("status") == "ready" and stream()["seen"] >= 400, PATIENCE)
        assert firing() == []
        levels["orders"] = 90
        wait_for(lambda: pager.received, PATIENCE)
        (before,) = firing()
        own = {"alertname": "AloofAnomaly", "aloof_stream": "prometheus", "metric": "queue_depth"}
        assert before["labels"] == {**own, "job": "shop", "instance": target, "queue": "orders"}
        assert "above the expected" in before["annotations"]["summary"]

        aloof.kill()
        aloof.start()
        wait_for(lambda: incidents(aloof.http, "prometheus")[0]["ending"] == "new_baseline", PATIENCE)
        wait_for(lambda: firing()[0]["updatedAt"] > before["updatedAt"], PATIENCE)
        (after,) = firing()
        assert (after["fingerprint"], after["startsAt"]) == (before["fingerprint"], before["startsAt"])

        levels["orders"] = 50
        wait_for(lambda: len(pager.received) > 1, PATIENCE)
        levels.clear()
        wait_for(lambda: stream()["seen"] == scraped(), PATIENCE)
        pages = [(alert["status"], alert["labels"]) for page in pager.received for alert in page.json["alerts"]]
        assert pages == [("firing", before["labels"]), ("resolved", before["labels"])]
        assert firing() == []
        (incident,) = incidents(aloof.http, "prometheus")
        assert incident["returned"]
