"""Workers, draining and TLS, with real processes."""

import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
import trustme
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from aloof.serving.totals import Totals
from aloof.telemetry import Telemetry
from tests.support.redis_server import RedisServer
from tests.support.server import Server, post, problem, results, seen, wait_for

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def samples(text):
    """Summed over labels."""
    found = {}
    for sample in (sample for family in text_string_to_metric_families(text) for sample in family.samples):
        found[sample.name] = found.get(sample.name, 0) + sample.value
    return found


def scrape(server):
    return samples(httpx.get(f"{server.url}/metrics", timeout=60, trust_env=False).text)


def workers_of(server):
    return [
        int(it) for it in Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
    ]


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def test_totals_combine_gauges_and_keep_the_counts_of_the_dead():
    totals = Totals()
    for worker, (up, replicas, shards) in enumerate([(1, 4, 3), (0, 5, 2)]):
        telemetry = Telemetry()
        telemetry.store_up.set(up)
        telemetry.replicas.set(replicas)
        telemetry.shards.set(shards)
        telemetry.points.inc(10)
        telemetry.engine_seconds.labels("ingest").observe(0.25)
        totals.update(worker, list(telemetry.registry.collect()))
    names = ("store_up", "replicas", "shards_held", "points_total", "engine_duration_seconds_sum")
    assert [samples(generate_latest(totals).decode())[f"aloof_{name}"] for name in names] == [0, 5, 5, 20, 0.5]
    totals.retire(1)
    assert [samples(generate_latest(totals).decode())[f"aloof_{name}"] for name in names] == [1, 4, 3, 20, 0.5]


@on_linux
def test_workers_share_connections_and_metrics_are_replaced_and_die_with_their_parent(redis_url, tmp_path):
    with Server(redis_url, tmp_path, "--workers", "2", "--log-requests") as server, ExitStack() as clients:
        for at in range(6):
            http = clients.enter_context(httpx.Client(base_url=server.url, timeout=60, trust_env=False))
            results(post(http, "s", [{"x": at}] * 5))
        wait_for(lambda: server.log.count('"POST"') == 6)
        served_by = [json.loads(line)["worker"] for line in server.log.splitlines() if '"POST"' in line]
        assert sorted(served_by) == [1, 1, 1, 2, 2, 2]

        lines = [json.loads(line) for line in server.log.splitlines()]
        steps = [(it["worker"], it["message"][:5]) for it in lines if it["message"].startswith(("Store", "Ready"))]
        assert steps == [(1, "Store"), (1, "Ready"), (2, "Store"), (2, "Ready")]  # So only the first can compile.

        workers, before = workers_of(server), scrape(server)
        assert (before["aloof_points_total"], before["aloof_workers"], before["aloof_store_up"]) == (30, 2, 1)
        pages = sum(int(Path(f"/proc/{it}/statm").read_text().split()[1]) for it in [*workers, server.process.pid])
        assert before["aloof_process_resident_memory_bytes"] == pytest.approx(pages * os.sysconf("SC_PAGESIZE"), 0.1)

        os.kill(workers[0], signal.SIGKILL)
        wait_for(lambda: "killed by signal 9" in server.log)
        after = scrape(server)
        assert not [name for name in before if name.endswith(("_total", "_count")) and after[name] < before[name]]
        assert (after["aloof_points_total"], after["aloof_worker_deaths_total"]) == (30, 1)
        wait_for(lambda: scrape(server)["aloof_workers"] == 2, 120)
        assert [httpx.get(f"{server.url}/readyz", trust_env=False).status_code for _ in range(2)] == [200, 200]

        workers = workers_of(server)
        server.kill()
        wait_for(lambda: not any(map(is_running, workers)))


@pytest.mark.parametrize("workers", ["1", pytest.param("2", marks=pytest.mark.stack)])
def test_over_tls_it_drains_after_sigterm_until_interrupted(workers, redis_url, tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(cert := tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    options = ("--workers", workers, "--drain-seconds", "600", "--tls-cert", cert, "--tls-key", key)
    server = Server(redis_url, tmp_path, *options)
    url = server.url.replace("http", "https")
    server.http = http = httpx.Client(base_url=url, verify=trust, timeout=60, trust_env=False)
    with server:
        assert f"Listening on {url}" in server.log
        assert "connection" not in post(http, "s", {"x": 1}).headers
        server.process.terminate()
        wait_for(lambda: all(http.get("/readyz").is_error for _ in range(2)))
        assert "stopping" in problem(http.get("/readyz"), 503)["detail"]
        assert [post(http, "s", {"x": 1}).headers["connection"] for _ in range(2)] == ["close", "close"]
        assert seen(http, "s") == 3
        assert server.stop(signal.SIGINT) == 0
    assert server.log.count("Stopped.") == int(workers)
    assert {json.loads(line)["level"] for line in server.log.splitlines()} == {"INFO"}


@pytest.mark.stack
@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_ends_it_once_it_has_drained(workers, redis_url, tmp_path):
    with Server(redis_url, tmp_path, "--workers", workers, "--drain-seconds", "0.5") as server:
        results(post(server.http, "s", {"x": 1}))
        assert server.stop() == 0
    assert server.log.count("Stopped.") == int(workers)


def refusal(store_url, *options):
    """The only line of the log."""
    command = [sys.executable, "-m", "aloof", "serve", "--port", "0", "--store", store_url, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 1, done.stderr
    return json.loads(done.stderr)["message"]


def test_workers_are_refused_a_file(sqlite_url, tmp_path):
    assert "use Redis" in refusal(sqlite_url, "--workers", "2")
    assert not list(tmp_path.iterdir())


@pytest.mark.stack
def test_what_keeps_workers_from_starting_is_said_once(tmp_path):
    assert "no store for" in refusal("mongo://127.0.0.1", "--workers", "2")
    with RedisServer(tmp_path / "redis", "--appendonly", "no") as redis:
        assert "--accept-data-loss" in refusal(redis.url, "--workers", "2")
        with socket.create_server(("127.0.0.1", 0)) as taken:
            assert "--port" in refusal(redis.url, "--workers", "2", "--port", str(taken.getsockname()[1]))
        assert "PEM" in refusal(redis.url, "--workers", "2", "--tls-cert", __file__)
        assert "--tls-cert" in refusal(redis.url, "--workers", "2", "--tls-key", __file__)
