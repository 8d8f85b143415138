"""A real Prometheus and Alertmanager, and something to scrape, all on loopback."""

import json
import random
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx

from tests.support.server import free_port, wait_for


@contextmanager
def running(program, folder, config, *options):
    """Gives a client of the program's API."""
    address, log, file = f"127.0.0.1:{free_port()}", folder / f"{program}.log", folder / f"{program}.yml"
    file.write_text(json.dumps(config))
    command = [program, f"--config.file={file}", f"--web.listen-address={address}", *options]

    def is_ready():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return http.get("/-/ready").is_success

    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://{address}", timeout=30, trust_env=False) as http,
    ):
        try:
            wait_for(is_ready, 60)
            yield http
        finally:
            process.kill()


def alertmanager(folder, pager_url):
    config = {
        "route": {"receiver": "pager", "group_by": ["..."], "group_wait": "100ms", "group_interval": "1s"},
        "receivers": [{"name": "pager", "webhook_configs": [{"url": pager_url}]}],
    }
    options = f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address="
    return running("prometheus-alertmanager", folder, config, *options)


def prometheus(folder, target, aloof_url):
    config = {
        "scrape_configs": [{"job_name": "shop", "scrape_interval": "50ms", "static_configs": [{"targets": [target]}]}],
        "remote_write": [
            {
                "url": f"{aloof_url}/api/v1/write",
                "write_relabel_configs": [{"source_labels": ["__name__"], "regex": "queue_depth", "action": "keep"}],
                "queue_config": {"batch_send_deadline": "200ms", "max_backoff": "500ms"},
            }
        ],
    }
    return running("prometheus", folder, config, f"--storage.tsdb.path={folder / 'prometheus'}")


@contextmanager
def exporter(levels):
    """Serves `queue_depth`, with noise, at the levels that this dict has at the time. Gives its address."""
    noise = random.Random(0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            # With times of their own, series are not marked stale when a busy machine misses a scrape.
            now = time.time_ns() // 10**6
            lines = [
                f'queue_depth{{queue="{queue}"}} {level + noise.uniform(-1, 1)} {now}\n'
                for queue, level in levels.copy().items()
            ]
            with suppress(ConnectionError):
                self.send_response(200)
                self.end_headers()
                self.wfile.write("".join(lines).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
