"""Reading a Redis URL without ever repeating its password."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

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
FORMS = {
    "": "redis://USER:PASSWORD@HOST:PORT/DB",
    "cluster": "redis+cluster://USER:PASSWORD@HOST:PORT,HOST:PORT",
    "sentinel": "redis+sentinel://USER:PASSWORD@HOST:PORT,HOST:PORT/MASTER/DB?sentinel_password=PASSWORD",
}
SEVERAL_HOSTS = re.compile(r"(\w+)\+\w+://([^/?#]*@)?([^/?#@]+)([^?#@]*)(\?[^#@]*)?")


class Place(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Address:
    description: str
    connect: Callable[..., AbstractConnection] = field(repr=False)
    """Makes a connection that is not yet connected."""
    topology: str = ""
    """A key of `FORMS`."""
    seeds: tuple[Place, ...] = ()
    """The cluster's nodes or the sentinels, as the URL lists them."""
    master: str = ""
    connect_sentinel: Callable[..., AbstractConnection] = field(default=Connection, repr=False)

    def node(self, place: Place) -> Self:
        connect = partial(self.connect, **place._asdict())
        return replace(self, description=f"{self.description} (node {place})", connect=connect)

    def sentinel(self, place: Place) -> Self:
        connect = partial(self.connect_sentinel, **place._asdict())
        return replace(self, description=f"{self.description} (sentinel {place})", connect=connect)


def parse_address(url: str) -> Address:
    topology = url.partition(":")[0].partition("+")[2].lower()
    try:
        return _parse_several(url, topology) if topology else _parse_one(url)
    except (ValueError, TypeError, RedisError):
        raise UnfitStore(
            "The Redis URL is malformed or has an unknown option.",
            f"Write it as {FORMS[topology]}, with special characters in a password percent-encoded.",
        ) from None


def _parse_one(url: str) -> Address:
    parts = urlsplit(url)
    local = parts.scheme == "unix"
    complete = parts.path if local else parts.hostname and re.fullmatch(r"/?[0-9]*", parts.path)
    # An unescaped / ? or # in a password would pass its first half off as the host or port.
    if not complete or "@" in parts.query or parts.fragment:
        raise ValueError
    connect = _connector({**parse_url(url)})
    place = f"{parts.path}?db=" if local else f"{parts.netloc.rpartition('@')[2]}/"
    return Address(f"{parts.scheme}://{place}{connect().db}", connect)


def _parse_several(url: str, topology: str) -> Address:
    if not (found := SEVERAL_HOSTS.fullmatch(url)):
        raise ValueError
    scheme, credentials, hosts, path, query = found.groups("")
    seeds = tuple(dict.fromkeys(_place(host, 6379 if topology == "cluster" else 26379) for host in hosts.split(",")))
    start = f"{scheme.lower()}+{topology}://{','.join(map(str, seeds))}"
    options: dict[str, Any] = {**parse_url(f"{scheme}://{credentials}{seeds[0]}{query}")}
    if topology == "cluster":
        if path not in ("", "/", "/0") or options.get("db"):
            raise ValueError
        return Address(start, _connector(options), topology, seeds)
    if not (named := re.fullmatch(r"/([^/]+)(?:/([0-9]*))?", path)):
        raise ValueError
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    db = options.setdefault("db", int(named[2] or 0))
    connect, connect_sentinel = _connector(options), _connector({**options, **own, "db": 0})
    return Address(f"{start}/{named[1]}/{db}", connect, topology, seeds, unquote(named[1]), connect_sentinel)


def _place(text: str, usual_port: int) -> Place:
    parts = urlsplit(f"//{text.strip()}")
    if not parts.hostname:
        raise ValueError
    return Place(parts.hostname, parts.port or usual_port)


def _connector(given: dict[str, Any]) -> Callable[..., AbstractConnection]:
    options: dict[str, Any] = {**given, **FIXED_OPTIONS}
    options.pop("max_connections", None)
    connect = partial(options.pop("connection_class", Connection), **options)
    connect()  # Refuses an unknown option.
    return connect
