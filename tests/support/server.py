"""`aloof serve` as a process of its own, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time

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


class Server:
    def __init__(self, store_url, folder, *options, env=None, program=("-m", "aloof")):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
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
