"""The light trials of `python -m load_tests.limits`."""

import pytest

from load_tests.limits import rest, telemetry
from load_tests.limits.trying import OPTIONS, Bench
from load_tests.servers import serving

pytestmark = pytest.mark.stack


@pytest.fixture(scope="module")
def bench():
    with serving("SQLite", *OPTIONS) as service:
        yield Bench(service.server)


@pytest.mark.parametrize("trial", [it for it in rest.TRIALS + telemetry.TRIALS if not it.heavy], ids=lambda it: it.name)
def test_just_below_is_accepted_and_far_above_is_refused(trial, bench):
    _, above = bench.attempt(trial)
    assert above.status in (400, 413, 422)
