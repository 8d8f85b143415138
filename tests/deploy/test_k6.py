"""Each k6 scenario, for a moment and with no demand on speed."""

from secrets import token_hex

import pytest

from load_tests.k6 import SCENARIOS, run_scenario
from tests.support.server import Server

pytestmark = pytest.mark.stack

BRIEF = {
    "RATE": "3",
    "DURATION": "1",
    "SPIKE": "3",
    "ENTITIES": "20",
    "STREAMS": "2",
    "CLIENTS": "20",
    "P99_MS": "60000",
}
KEY, SENDER = token_hex(24), token_hex(24)


@pytest.fixture(scope="module")
def server(need, tmp_path_factory):
    need("k6")
    folder = tmp_path_factory.mktemp("k6")
    env = {"ALOOF_API_KEYS": f"{KEY},{SENDER}:read+write"}
    with Server(f"sqlite:///{folder / 'aloof.db'}", folder, env=env, key=KEY) as server:
        yield server


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_passes_and_leaves_no_stream(server, scenario, capfd):
    before = server.http.get("/v1/streams").json()["streams"]
    status = run_scenario(scenario, ALOOF_URL=server.url, ALOOF_API_KEY=KEY, **BRIEF)
    output = capfd.readouterr()
    assert (status, output.err) == (0, ""), output.out
    assert "| Median ms | 99th percentile ms |" in output.out
    assert server.http.get("/v1/streams").json()["streams"] == before


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"ALOOF_API_KEY": "wrong"}, ": 401 "),
        ({"ALOOF_API_KEY": SENDER}, "Failed 2 times: the stream is deleted"),
        ({"DURATION": "1h"}, "DURATION has to be a whole number"),
    ],
    ids=["no access", "a failed check", "a bad setting"],
)
def test_a_run_can_fail_and_says_why(server, settings, complaint, capfd):
    assert run_scenario("steady", ALOOF_URL=server.url, **BRIEF | settings) != 0
    assert complaint in "".join(capfd.readouterr())
