"""`aloof serve` as a process of its own on loopback, or as an app in this one; and ways to talk to either."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


class Server:
    def __init__(self, store_url, folder, *options, env=None, program=("-m", "aloof"), key=None):
        """`key` is the one that `http` sends."""
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False, headers=bearer(key))
        self._log = folder / f"aloof-{self.port}.log"
        self._command = [sys.executable, *program, "serve", "--port", str(self.port), "--store", store_url, *options]
        self._env = {**os.environ, **(env or {})}
        self.process = None

    def start(self, until="/readyz"):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)
        if until:
            wait_for(lambda: self._answers(until), seconds=300)  # A first start compiles.
        return self

    def _answers(self, path):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get(path).is_success
        except httpx.TransportError:
            return False

    @property
    def log(self):
        return self._log.read_text()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()


@contextmanager
def in_process(store_url, **settings):
    # Here, so that what only starts processes does not load the service too.
    from fastapi.testclient import TestClient

    from aloof.app import create_app
    from aloof.settings import Settings

    app = create_app(Settings(store_url, **settings))
    with TestClient(app) as client:
        assert app.state.runtime.kernels_ready.wait(300)
        yield client


def post(http, stream, points, key=None, **params):
    headers = {"Idempotency-Key": key} if key else {}
    return http.post(f"/v1/streams/{stream}/points", json=points, headers=headers, params=params)


def results(response):
    assert response.status_code == 200, response.text
    return response.json()["results"]


def problem(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status
    assert body["remedy"]
    assert body["remedy"] in body["detail"]
    return body


def seen(http, stream):
    return http.get(f"/v1/streams/{stream}").json()["seen"]


def events(http, stream=None):
    return http.get("/v1/events", params={"stream": stream, "limit": 10_000}).json()["events"]


def incidents(http, stream, **params):
    """Oldest first."""
    reply = http.get(f"/v1/streams/{stream}/incidents", params={"limit": 1000, **params})
    assert reply.status_code == 200, reply.text
    return reply.json()["incidents"][::-1]


def history(http, stream, **params):
    return results(http.get(f"/v1/streams/{stream}/history", params=params))
