"""Reading a Redis URL without ever repeating its password."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio.connection import AbstractConnection, Connection, parse_url
from redis.exceptions import RedisError

from aloof.model.errors import UnfitStore

# The link keeps time and retries by itself, and reads replies as plain RESP2 bytes.
FIXED_OPTIONS = {
    "protocol": 2,
    "decode_responses": False,
    "encoding": "utf-8",
    "socket_timeout": None,
    "socket_connect_timeout": None,
    "retry_on_timeout": False,
    "health_check_interval": 0,
}


@dataclass(frozen=True)
class Address:
    description: str
    connection: AbstractConnection = field(repr=False)
    """Not yet connected."""
    connect: Callable[[], AbstractConnection] = field(repr=False)

    def conceal(self, text: str) -> str:
        password = self.connection.password
        return text.replace(password, "***") if password else text


def parse_address(url: str) -> Address:
    try:
        return _parse(url)
    except (ValueError, TypeError, RedisError):
        raise UnfitStore(
            "The Redis URL is malformed or has an unknown option.",
            "Write it as redis://USER:PASSWORD@HOST:PORT/DB, with special characters in the password percent-encoded.",
        ) from None


def _parse(url: str) -> Address:
    parts = urlsplit(url)
    local = parts.scheme == "unix"
    complete = parts.path if local else parts.hostname and re.fullmatch(r"/?[0-9]*", parts.path)
    # An unescaped / ? or # in a password would pass its first half off as the host or port.
    if not complete or "@" in parts.query or parts.fragment:
        raise ValueError
    options: dict[str, Any] = {**parse_url(url), **FIXED_OPTIONS}
    options.pop("max_connections", None)
    connect = partial(options.pop("connection_class", Connection), **options)
    connection = connect()
    place = f"{parts.path}?db=" if local else f"{parts.netloc.rpartition('@')[2]}/"
    return Address(f"{parts.scheme}://{place}{connection.db}", connection, connect)
