"""From a URL to a store."""

import re
from pathlib import Path

from aloof.model.errors import UnfitStore
from aloof.store.base import Retention, Store
from aloof.store.redis.address import parse_address
from aloof.store.redis.store import RedisStore
from aloof.store.sqlite.store import SqliteStore

FORMS = (
    "sqlite:///PATH, unix:///SOCKET, redis://HOST:PORT/DB, redis+cluster://HOST:PORT,HOST:PORT or"
    " redis+sentinel://HOST:PORT,HOST:PORT/MASTER, with rediss for TLS"
)


def open_store(url: str, *, retention: Retention = Retention(), accept_data_loss: bool = False) -> Store:  # noqa: B008
    """Does no I/O: the first `check()` connects. Raises `UnfitStore`, which never quotes the URL, for a bad one."""
    found = re.match(r"([a-z][a-z0-9+.-]*)://(.*)", url, re.IGNORECASE | re.DOTALL)
    if found is None:
        raise UnfitStore("The store's address is not a URL.", f"Write it as {FORMS}.")
    match found[1].lower():
        case "redis" | "rediss" | "unix" | "redis+cluster" | "rediss+cluster" | "redis+sentinel" | "rediss+sentinel":
            return RedisStore(parse_address(url), retention, accept_data_loss)
        case "sqlite":
            return SqliteStore(_file_path(found[2]), retention)
        case scheme:
            raise UnfitStore(f"There is no store for {scheme}:// URLs.", f"Use {FORMS}.")


def _file_path(after_scheme: str) -> Path:
    host, _, path = after_scheme.partition("/")
    if host or path in ("", ":memory:") or "\0" in path:
        raise UnfitStore(
            "The SQLite URL names no file.", "Write sqlite:///relative/path.db or sqlite:////absolute/path.db."
        )
    return Path(path).absolute()
