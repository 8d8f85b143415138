"""The headers that browsers and programs send. tests/browser/test_guards.py has a real browser send them."""

import pytest
from fastapi import Response
from fastapi.testclient import TestClient

from aloof.api.guards.gate import Gate
from aloof.api_keys import read_keys
from aloof.settings import Settings

MODES = {"loopback": {}, "anonymous": {"allow_anonymous": True}, "keys": {"api_keys": read_keys("key")}}
BROWSER = {"Accept-Language": "en"}


def status(mode, method, headers):
    gate = Gate(Response(), Settings("", external_url="https://ops.example/aloof", **MODES[mode]))
    client = TestClient(gate, "http://127.0.0.1:8000")
    return client.request(method, "/v1/streams/web", headers=headers, auth=("", "key")).status_code


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("method", "headers", "expected"),
    [
        ("POST", {}, 200),
        ("POST", {"Origin": "http://127.0.0.1:8000"}, 200),
        ("POST", {"Origin": "https://ops.example"}, 200),
        ("POST", {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ("GET", {"Sec-Fetch-Site": "none"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("POST", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("POST", {"Sec-Fetch-Site": "same-site"}, 403),
        ("POST", {"Origin": "http://127.0.0.1:3000"}, 403),
        ("POST", {"Origin": "http://ops.example"}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("GET", {"Origin": "https://other.example"}, 403),
        ("OPTIONS", {"Origin": "https://other.example"}, 403),
    ],
)
def test_other_sites_are_refused_even_with_remembered_credentials(mode, method, headers, expected):
    assert status(mode, method, headers) == expected


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST.", "[::1]:8000", "app.localhost", "ops.example:443"])
def test_its_own_names_are_answered(host):
    assert status("loopback", "GET", {"Host": host, **BROWSER}) == 200


@pytest.mark.parametrize("host", ["other.example:8000", "localhost.other.example", "127.0.0.1.other.example"])
def test_a_name_that_another_site_may_point_here(host):
    assert status("loopback", "GET", {"Host": host}) == 403
    assert status("anonymous", "GET", {"Host": host, **BROWSER}) == 403
    assert status("anonymous", "POST", {"Host": host, "Origin": f"http://{host}"}) == 403
    assert status("keys", "GET", {"Host": host, **BROWSER}) == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "aloof.monitoring.svc:8000"},
        {"Host": "aloof.example", "Accept-Language": "*", "Sec-Fetch-Mode": "cors"},
        *({"Host": it, **BROWSER} for it in ("aloof:8000", "192.0.2.1:8000", "[2001:db8::1]", "aloof.cluster.local")),
    ],
)
def test_anonymous_programs_use_any_name_and_browsers_a_private_one(headers):
    assert status("anonymous", "GET", headers) == 200


def test_the_docs_cannot_be_framed(sqlite_api):
    assert sqlite_api.get("/docs").headers["X-Frame-Options"] == "DENY"
