from contextlib import ExitStack

import pytest

from aloof.notify import alertmanager, courier, sending
from tests.support.receiver import Recorder


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    monkeypatch.setattr(courier, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(sending, "FIRST_WAIT_SECONDS", 0.02)
    monkeypatch.setattr(alertmanager, "REVIEW_EVERY", 0)


@pytest.fixture
def listen():
    with ExitStack() as recorders:
        yield lambda *answer: recorders.enter_context(Recorder(*answer))
