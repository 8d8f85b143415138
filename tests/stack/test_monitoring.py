"""What is in monitoring/, against a real Prometheus that scrapes the demo."""

import json
import math
import re
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from tests.stack.programs import running
from tests.support.demo import Demo
from tests.support.server import post, wait_for

pytestmark = pytest.mark.stack

MONITORING = Path(__file__).parents[2] / "monitoring"
DASHBOARD = json.loads((MONITORING / "grafana/dashboards/aloof.json").read_text())
RULES = MONITORING / "prometheus/rules.yaml"


@pytest.mark.parametrize(
    "check", ["check config prometheus.yaml", "check rules rules.yaml", "test rules rules.test.yaml"]
)
def test_promtool_passes(check):
    done = subprocess.run(["promtool", *check.split()], cwd=RULES.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_dashboard_uses_the_provisioned_datasource():
    (source,) = yaml.safe_load((MONITORING / "grafana/provisioning/datasources/aloof.yaml").read_text())["datasources"]
    parts = [*DASHBOARD["panels"], *DASHBOARD["templating"]["list"], *DASHBOARD["annotations"]["list"]]
    assert {it["datasource"]["uid"] for it in parts if it.get("type") != "row"} == {source["uid"]}


def test_every_query_returns_data(tmp_path):
    chosen = {"job": "aloof", "stream": "web", "entity": "host=web-3", "feature": "cpu"}
    values = {**chosen, "__rate_interval": "4s", "__range": "30m"}
    targets = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    targets += [annotation["target"] for annotation in DASHBOARD["annotations"]["list"]]

    def filled(query):
        return re.sub(r"\$(\w+)", lambda name: values[name[1]], query)

    def data(path, **params):
        reply = prometheus.get(f"/api/v1/{path}", params=params)
        assert reply.is_success, (params, reply.text)
        return reply.json()["data"]

    def has_data(target):
        now = time.time()
        found = data("query_range", query=filled(target["expr"]), start=now - 60, end=now, step=1)["result"]
        return any(math.isfinite(float(value)) for series in found for _, value in series["values"])

    with Demo(tmp_path) as demo:
        config = yaml.safe_load((RULES.parent / "prometheus.yaml").read_text())
        config |= {"global": {"scrape_interval": "500ms", "evaluation_interval": "1s"}, "rule_files": [str(RULES)]}
        config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{demo.port}"]}]
        assert post(demo.http, "web", {"host": "web-1", "cpu": "high"}).is_client_error  # For the refusals.
        with running("prometheus", tmp_path, config, f"--storage.tsdb.path={tmp_path / 'prometheus'}") as prometheus:
            for target in targets:
                print("Waiting for", target["expr"])
                wait_for(lambda target=target: has_data(target) or time.sleep(0.5), 60)
            for variable in DASHBOARD["templating"]["list"]:
                selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
                assert chosen[variable["name"]] in data(f"label/{label}/values", **{"match[]": selector})
            marked = data("query", query=filled(targets[-1]["expr"]))["result"]
            assert [it["metric"] for it in marked] == [{"stream": "web", "entity_name": "host=web-3"}]
            assert [it for it in data("alerts")["alerts"] if it["state"] == "firing"] == []
        # A misspelt name would go unseen behind `or vector(0)`, or in a rule.
        served = set(re.findall(r"^# TYPE (\w+)", demo.http.get("/metrics").text, re.MULTILINE))
        named = re.findall(r"\baloof_\w+", json.dumps(DASHBOARD) + RULES.read_text())
        assert {re.sub(r"_(bucket|count)$", "", name) for name in named} <= served
