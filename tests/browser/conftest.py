import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, proxy_to, watched_page
from tests.support.server import Server

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    with Server(f"sqlite:///{folder / 'aloof.db'}", folder) as server, proxy_to(server.port) as server.page_url:
        yield server


@pytest.fixture
def http(server):
    yield server.http
    for stream in server.http.get("/v1/streams").json()["streams"]:
        server.http.delete(f"/v1/streams/{stream['name']}")


@pytest.fixture
def page(browser, http):
    """It closes before the streams are deleted."""
    with watched_page(browser) as page:
        yield page
        assert page.complaints == []
