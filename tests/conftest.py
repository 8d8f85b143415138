from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.redis_server import RedisServer
from tests.support.server import in_process


@pytest.fixture(scope="session")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[RedisServer]:
    """Shared by every test. One that stops or reconfigures Redis starts its own."""
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server: RedisServer) -> str:
    with redis_server.client() as client:
        client.flushall()
    return redis_server.url


@pytest.fixture(params=["sqlite", "redis"])
def store_url(request: pytest.FixtureRequest) -> str:
    """An empty store of each kind."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def sqlite_url(tmp_path: Path) -> str:
    return f"sqlite:///{tmp_path / 'aloof.db'}"


@pytest.fixture
def start_app():
    """Starts apps in this process, and stops them after the test."""
    with ExitStack() as apps:
        yield lambda store_url, **settings: apps.enter_context(in_process(store_url, **settings))


@pytest.fixture
def api(store_url, start_app):
    """A client of an app on each kind of store."""
    return start_app(store_url)


@pytest.fixture
def sqlite_api(sqlite_url, start_app):
    """For tests in which the store plays no part."""
    return start_app(sqlite_url)
