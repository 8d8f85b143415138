"""`aloof serve` on an empty store, in a temporary folder."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from tests.support.redis_server import RedisServer
from tests.support.server import Server

STORES = ("Redis", "SQLite")


class Service(NamedTuple):
    server: Server
    redis: RedisServer | None
    store_folder: Path
    store_url: str

    @property
    def processes(self) -> list[psutil.Process]:
        """The server, and its workers if it has any."""
        server = psutil.Process(self.server.process.pid)
        return [server, *server.children()]

    @property
    def peak_bytes(self) -> int:
        """The most that the server has had resident since it started, by Linux's own count."""
        status = Path(f"/proc/{self.server.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])


@contextmanager
def serving(store: str, *options: str) -> Iterator[Service]:
    with TemporaryDirectory(prefix="aloof-bench-") as name:
        folder = Path(name) / "store"
        with RedisServer(folder) if store == "Redis" else nullcontext() as redis:
            url = redis.url if redis else f"sqlite:///{folder / 'aloof.db'}"
            with Server(url, folder.parent, *options) as server:
                yield Service(server, redis, folder, url)
