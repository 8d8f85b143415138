import threading

import pytest

from aloof.engine.pipeline import Pipeline
from aloof.streams import runtime, tries


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(runtime, "SWEEP_SECONDS", 0.1)
    monkeypatch.setattr(tries, "PULSE_SECONDS", 0.02)
    monkeypatch.setattr(tries, "SILENCE_SECONDS", 0.3)


@pytest.fixture
def no_sweeper(monkeypatch):
    monkeypatch.setattr(runtime, "SWEEP_SECONDS", 600)
    monkeypatch.setattr(runtime, "TICK_SECONDS", 600)


@pytest.fixture
def single(tmp_path, start_app):
    """An app to which nothing happens."""
    return start_app(f"sqlite:///{tmp_path / 'single.db'}")


class Scorer:
    """Raises at a point with the id `raise`. At the id `hold`, the first so many callers wait to be let go."""

    def __init__(self):
        self.to_hold, self.held, self.go = 1, 0, threading.Event()

    def meet(self, ids):
        if "raise" in ids:
            raise ZeroDivisionError
        if "hold" in ids and self.held < self.to_hold:
            self.held += 1
            assert self.go.wait(20)


@pytest.fixture
def scorer(monkeypatch):
    scorer, ingest = Scorer(), Pipeline.ingest

    def faulty_ingest(pipeline, batch):
        verdicts = ingest(pipeline, batch)  # First, so that a crash leaves the state half changed.
        scorer.meet(batch.carried.get("id", ()))
        return verdicts

    monkeypatch.setattr(Pipeline, "ingest", faulty_ingest)
    yield scorer
    scorer.go.set()
