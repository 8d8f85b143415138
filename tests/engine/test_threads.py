"""Helper threads run a job only while its caller waits for it."""

import threading
import weakref
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from aloof.engine import threads


@pytest.fixture(autouse=True)
def one_helper(monkeypatch):
    monkeypatch.setattr(threads, "CORES", 2)
    threads._helpers.cache_clear()
    yield
    threads._helpers.cache_clear()


def test_a_job_that_found_no_free_thread_is_let_go_of_and_never_run():
    started, release, ran = threading.Event(), threading.Event(), []
    with threads.helped_by([lambda: (started.set(), release.wait(20))]):
        assert started.wait(20)
        held = weakref.ref(array := np.zeros(3))
        with threads.helped_by([partial(ran.append, array)]):
            del array
        assert held() is None
        release.set()
    with threads.helped_by([(last := threading.Event()).set]):
        assert last.wait(20)
    assert not ran


def test_a_job_for_which_no_thread_could_start_is_not_run_later(monkeypatch):
    def refuse(_thread):
        raise RuntimeError("can't start new thread")

    ran = []
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        with threads.helped_by([partial(ran.append, 1)]):
            pass
    with threads.helped_by([(last := threading.Event()).set]):
        assert last.wait(20)
    assert not ran


def test_a_job_that_fails_fails_its_caller():
    started = threading.Event()
    with pytest.raises(ZeroDivisionError), threads.helped_by([lambda: started.set() or 1 / 0]):
        assert started.wait(20)


@pytest.mark.parametrize(("machine", "busy", "is_short"), [(1, 1, True), (2, 1, True), (4, 2, False), (16, 4, False)])
def test_small_requests_keep_two_cores_free(monkeypatch, machine, busy, is_short):
    monkeypatch.setattr(threads, "config", SimpleNamespace(NUMBA_NUM_THREADS=machine))
    monkeypatch.setattr(threads, "CORES", min(machine, 4))
    threads.keep_cores_free(True)
    assert (threads.cores(), threads.are_cores_short()) == (busy, is_short)
    threads.keep_cores_free(False)
    assert (threads.cores(), threads.are_cores_short()) == (min(machine, 4), False)
