import json
import random
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from click.testing import CliRunner

from aloof import cli
from aloof.cli import backfilling
from tests.support.remote_write import write
from tests.support.server import Server, events, free_port, history

NOW = int(time.time()) * 1000
TIMES = range(NOW - 400 * 15_000, NOW, 15_000)
_noise = random.Random(0)
STORED = {
    "load": [(at, _noise.gauss(0, 1) + 500 * (at >= TIMES[-8])) for at in TIMES],
    "cpu": [(at, 1.0) for at in TIMES],
    "hits_total": [(at, (at - TIMES[0]) / 500) for at in TIMES],
    "broken": [(TIMES[0], float("nan"))],
}


class Prometheus(BaseHTTPRequestHandler):
    def do_GET(self):
        url, status = urlsplit(self.path), 200
        query = dict(parse_qsl(url.query))
        if url.path == "/prom/api/v1/status/config":
            reply = {"data": {"yaml": "global:\n  external_labels:\n    region: no\n    job: theirs\n"}}
        elif query["query"].startswith("huge"):
            status, reply = 422, {"error": "query processing would load too many samples"}
        else:
            end, span = round(float(query["time"]) * 1000), int(re.search(r"\[(\d+)ms]$", query["query"])[1])
            result = [
                {
                    "metric": {"__name__": name, "job": "node"},
                    "values": [[at / 1000, str(value)] for at, value in samples if end - span <= at <= end],
                }
                for name, samples in STORED.items()
                if not query["query"].startswith("absent")
            ]
            reply = {"data": {"resultType": "matrix", "result": result}}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def prometheus():
    with HTTPServer(("127.0.0.1", 0), Prometheus) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://me:hunter2@127.0.0.1:{server.server_port}/prom"
        server.shutdown()


def backfill(*options):
    return CliRunner().invoke(cli.main, ["backfill", "--since", "2h", *options])


def test_history_goes_quietly_and_once_to_the_entities_that_remote_write_feeds(
    prometheus, sqlite_url, tmp_path, monkeypatch
):
    monkeypatch.setattr(backfilling, "SAMPLES_A_REQUEST", 100)
    (file := tmp_path / "aloof.yaml").write_text("rules: [{join: [cpu, hits_total], stream: hosts}]")
    with Server(sqlite_url, tmp_path, "--config", str(file), "--api-keys", "all,loader:write", key="all") as aloof:
        options = "--prometheus", prometheus, "--url", aloof.url
        assert "no API key" in backfill(*options).output
        first, again = (backfill(*options, "--api-key", "loader").output for _ in range(2))
        assert first == "Skipped 1 sample: NaN or infinite.\nLoaded 1,200 samples.\n"
        assert "Skipped 1,200 samples: no newer" in again
        loaded = history(aloof.http, "prometheus")
        assert [point["values"]["value"] for point in loaded] == [value for _, value in STORED["load"]]
        assert loaded[-8]["outlier"]
        assert events(aloof.http) == []
        labels = {"job": "node", "region": "no"}
        write(aloof.http, [({"__name__": name, **labels}, [(NOW, 12_000)]) for name in ("load", "cpu", "hits_total")])
        live = history(aloof.http, "prometheus")[-1], history(aloof.http, "hosts")[-1]
        assert [(point["seq"], point["status"]) for point in live] == [(400, "scored")] * 2
        assert live[1]["rates"] == {"hits_total": 2}


def test_a_failure_says_why_and_shows_no_password(prometheus):
    closed = f"http://me:hunter2@127.0.0.1:{free_port()}"
    for options, said in [
        ((prometheus, "--match", "huge"), "too many samples. Check --match, or lower --chunk."),
        ((prometheus, "--match", "absent"), "no such samples"),
        ((prometheus, "--match", "rate(x)"), "a selector is written like"),
        ((closed,), "Prometheus did not answer"),
        ((closed.removeprefix("http://"),), "a URL is written like"),
    ]:
        result = backfill("--url", closed, "--prometheus", *options)
        assert result.exit_code
        assert said in result.output
        assert "hunter2" not in result.output
