"""docker-compose.yml as Compose reads it, and its programs run on loopback with the settings that it gives them."""

import json
import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.stack.programs import running
from tests.support.redis_server import RedisServer
from tests.support.server import Server, bearer, post, results, wait_for

pytestmark = pytest.mark.stack


@pytest.fixture
def read_compose(need, root):
    need("docker-compose")

    def read(env_file):
        command = ["docker-compose", "--env-file", env_file, "config", "--format", "json"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True)

    return read


@pytest.fixture
def compose(read_compose, secrets_file):
    done = read_compose(secrets_file)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_secrets_are_random_private_and_never_replaced(root, secrets_file, secrets):
    assert len(set(secrets.values())) == 4
    assert all(re.fullmatch("[0-9a-f]{48}", value) for value in secrets.values())
    assert secrets_file.stat().st_mode & 0o777 == 0o600
    before = secrets_file.read_text()
    assert subprocess.run(["sh", root / "docker/make-secrets.sh", secrets_file]).returncode != 0
    assert secrets_file.read_text() == before


def test_no_secret_has_a_default(read_compose, secrets_file, secrets):
    for missing in secrets:
        secrets_file.write_text("".join(f"{name}={value}\n" for name, value in secrets.items() if name != missing))
        done = read_compose(secrets_file)
        assert done.returncode != 0
        assert f"{missing} is missing a value: run sh docker/make-secrets.sh" in done.stderr


def test_ports_are_on_loopback_and_mounted_files_exist(compose):
    services = compose["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    mounts = [mount for service in services for mount in service["volumes"] if mount["type"] == "bind"]
    assert {(Path(mount["source"]).exists(), mount["read_only"]) for mount in mounts} == {(True, True)}


def test_the_programs_work_together(compose, secrets, tmp_path):
    services = compose["services"]
    mounted = {mount["target"]: mount["source"] for service in services.values() for mount in service["volumes"]}
    key_file = tmp_path / "key"
    key_file.write_text(secrets[compose["secrets"]["aloof_key"]["environment"]])
    # Every name on Compose's network, and every path in a container, with what stands for it here.
    here = {"/run/secrets/aloof_key": str(key_file), "rules.yaml": mounted["/etc/prometheus/rules.yaml"]}
    here |= {"/etc/aloof/aloof.yaml": mounted["/etc/aloof/aloof.yaml"], "15s": "500ms"}

    def local(text):
        text = re.sub("|".join(map(re.escape, here)), lambda name: here[name[0]], text)
        assert not re.search(rf"\b({'|'.join(services)}):\d", text), "An address has no service behind it."
        return text

    def start(program, target, *options):
        config = yaml.safe_load(local(Path(mounted[target]).read_text()))
        return stack.enter_context(running(program, tmp_path, config, *options))

    def query(expression):
        return prometheus.get("/api/v1/query", params={"query": expression}).json()["data"]["result"]

    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(tmp_path / "redis", *services["redis"]["command"][1:]))
        options = f"--storage.path={tmp_path / 'alerts'}", "--cluster.listen-address="
        alertmanager = start("prometheus-alertmanager", "/etc/alertmanager/alertmanager.yml", *options)
        here["redis:6379"] = f"127.0.0.1:{redis.port}"
        here["alertmanager:9093"] = here["prometheus:9090"] = alertmanager.base_url.netloc.decode()

        env = {name: local(value) for name, value in services["aloof"]["environment"].items()}
        aloof = stack.enter_context(Server(env["ALOOF_STORE"], tmp_path, env=env, key=secrets["ADMIN_KEY"]))
        here["aloof:8000"] = f"127.0.0.1:{aloof.port}"
        prometheus = start("prometheus", "/etc/prometheus/prometheus.yml", f"--storage.tsdb.path={tmp_path / 'tsdb'}")

        results(post(aloof.http, "web", [{"cpu": 30 + at * 7 % 11} for at in range(200)] + [{"cpu": 95}]))
        (alert,) = wait_for(lambda: alertmanager.get("/api/v2/alerts").json(), 60)
        assert alert["labels"] == {"alertname": "AloofAnomaly", "aloof_stream": "web"}

        # These gauges have gone by remote write to aloof, and come back in a scrape.
        wait_for(lambda: len(query('aloof_entity_incident_open{stream="prometheus"}')) >= 2 or time.sleep(0.2), 90)
        entities = aloof.http.get("/v1/streams/prometheus/entities").json()["entities"]
        names = sorted(entity["labels"]["__name__"] for entity in entities)
        assert names == ["process_cpu_seconds_total", "process_resident_memory_bytes"]
        assert prometheus.get("/api/v1/rules").json()["data"]["groups"][0]["name"] == "aloof"
        assert prometheus.get("/api/v1/alertmanagers").json()["data"]["activeAlertmanagers"]
        assert aloof.http.delete("/v1/streams/web", headers=bearer(secrets["SENDER_KEY"])).status_code == 403
