"""A real Redis on a free loopback port, which a test may stop, kill or pause."""

import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import redis

PATIENCE = 20.0
DELETE_MATCHING = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """Options are command-line words, such as `"--appendonly", "no"`, and override the defaults."""

    def __init__(self, folder: Path, *options: str, config: str | None = None) -> None:
        """`config` is the text of a config file, which a sentinel needs."""
        self.folder, self.options, self._config = folder, options, config
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Wait until it answers. After a stop it comes back on the same port, with the same files."""
        program = shutil.which("redis-server")
        if program is None:
            raise RuntimeError("These tests need redis-server 7.0 or newer on PATH.")
        self.folder.mkdir(parents=True, exist_ok=True)
        output = self.folder / "redis.log"
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.folder)]
        if self._config is not None:
            (self.folder / "redis.conf").write_text(self._config)
            place.insert(0, str(self.folder / "redis.conf"))
        with output.open("ab") as sink:
            command = [program, *place, "--appendonly", "yes", "--save", "", *self.options]
            self._process = subprocess.Popen(command, stdout=sink, stderr=sink)
        deadline = time.monotonic() + PATIENCE
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"redis-server did not start:\n{output.read_text()}")
            time.sleep(0.01)

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def pause(self) -> None:
        self._send(signal.SIGSTOP)

    def resume(self) -> None:
        self._send(signal.SIGCONT)

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url)

    def snapshot(self, pattern: str = "*") -> Callable[[], None]:
        """Returns a function that takes these keys back to this moment, as a failover to a lagging replica does."""
        with self.client() as client:
            dumps = {key: client.dump(key) for key in client.scan_iter(pattern)}

        def go_back() -> None:
            with self.client() as client, client.pipeline() as transaction:
                transaction.eval(DELETE_MATCHING, 0, pattern)
                for key, dump in dumps.items():
                    transaction.restore(key, 0, dump)
                transaction.execute()

        return go_back

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _answers(self) -> bool:
        try:
            with self.client() as client:
                return bool(client.ping())
        except redis.AuthenticationError:
            return True
        except (redis.ConnectionError, redis.TimeoutError):
            return False

    def _send(self, number: signal.Signals) -> None:
        assert self._process is not None, "The server is not running."
        self._process.send_signal(number)

    def _end(self, number: signal.Signals) -> None:
        if self._process is None:
            return
        self._send(number)
        self.resume()  # A paused process cannot act on SIGTERM.
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()
            self._process = None
