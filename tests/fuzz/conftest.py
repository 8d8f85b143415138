"""A longer run: pytest tests/fuzz -m "" --fuzz-times 30 --fuzz-seed 1"""

import pytest


def pytest_addoption(parser):
    parser.addoption("--fuzz-times", type=int, default=1, help="Try so many times the usual number of inputs.")
    parser.addoption("--fuzz-seed", type=int, default=0, help="Another seed gives other inputs.")


@pytest.fixture(scope="session")
def times(pytestconfig):
    return pytestconfig.getoption("--fuzz-times")


@pytest.fixture(scope="session")
def seed(pytestconfig):
    return pytestconfig.getoption("--fuzz-seed")
