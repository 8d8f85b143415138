"""A batch that keeps crashing the scorer is set aside, and no other is."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from aloof.streams import tries
from tests.streams.traffic import FAULTY, LOF, record, traffic, unbroken
from tests.support.server import Server, events, in_process, post, problem, results, seen, wait_for

SET_ASIDE = "aloof.batch.set_aside"


def set_aside(app):
    return [event["data"]["stream"] for event in events(app) if event["type"] == SET_ASIDE]


def test_an_exception(api, single, scorer):
    points, poison = traffic(900), {"id": "raise", "cpu": 1e6, "disk": 1}
    verdicts = unbroken(api, "web", LOF, points[:500])
    assert "set aside" in problem(post(api, "web", poison, "key"), 422)["detail"]
    assert "set aside" in problem(post(api, "web", poison, "key"), 409)["detail"]
    assert verdicts + results(post(api, "web", points[500:])) == unbroken(single, "web", LOF, points)
    assert record(api, "web")[:3] == record(single, "web")[:3]
    assert set_aside(api) == ["web"]
    assert "aloof_batches_set_aside_total 1.0" in api.get("/metrics").text


def test_a_streams_first_batch(api, scorer):
    problem(post(api, "web", {"id": "raise", "x": 1}), 422)
    assert results(post(api, "web", {"x": "a label now", "y": 1}))[0]["seq"] == 0


def test_a_batch_that_kills_the_process_takes_no_other_with_it(store_url, tmp_path, monkeypatch):
    monkeypatch.setattr(tries, "TRIES", 1)  # As in the faulty program.
    with Server(store_url, tmp_path, env={"GATE": str(tmp_path)}, program=FAULTY) as server:
        post(server.http, "poisoned", {"x": 1})
        with ThreadPoolExecutor() as pool:
            bystander = pool.submit(post, server.http, "bystander", {"id": "hold", "x": 1})
            wait_for((tmp_path / "reached").exists)
            with pytest.raises(httpx.TransportError):
                post(server.http, "poisoned", {"id": "die", "x": 2})
        assert bystander.exception()
        server.process.wait(20)
        (tmp_path / "reached").unlink()
        server.start(until=None)
        wait_for(lambda: (tmp_path / "reached").exists() or server.process.poll())
        time.sleep(0.3)  # Time for the poison to strike, were it tried alongside.
        (tmp_path / "open").touch()
        assert server.process.wait(20) == -signal.SIGKILL
    with in_process(store_url) as app:
        wait_for(lambda: set_aside(app))
        assert results(post(app, "poisoned", {"x": 3}))[0]["seq"] == 1
        assert (seen(app, "bystander"), set_aside(app)) == (1, ["poisoned"])


@pytest.mark.usefixtures("no_sweeper")
def test_a_slow_batch_survives_any_number_of_apps_that_try_it(redis_url, start_app, scorer):
    first, *others = [start_app(redis_url) for _ in range(tries.TRIES + 2)]
    scorer.to_hold = tries.TRIES + 1
    with ThreadPoolExecutor(8) as pool:
        reply = pool.submit(post, first, "web", {"id": "hold", "x": 1})
        wait_for(lambda: scorer.held)
        readings = [pool.submit(seen, app, "web") for app in others]
        wait_for(lambda: scorer.held == scorer.to_hold)
        time.sleep(3 * tries.SILENCE_SECONDS)
        scorer.go.set()
    assert results(reply.result())[0]["seq"] == 0
    assert ([reading.result() for reading in readings], set_aside(first)) == ([1] * len(others), [])
