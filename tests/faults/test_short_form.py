"""One fault of each kind. Then the evidence is falsified, to show that each check can fail."""

import json
import pickle

import pytest

from aloof.formats.events import OPENED, OUTLIER, RESOLVED, SET_ASIDE
from load_tests.faults import checks
from load_tests.faults.evidence import gather
from load_tests.faults.points import TELEMETRY
from load_tests.faults.rig import KINDS, plan

pytestmark = pytest.mark.stack

SEED = 1


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    return gather(plan(len(KINDS), SEED), SEED, tmp_path_factory.mktemp("faults"))


@pytest.mark.parametrize("name", checks.CHECKS)
def test_after_the_faults(evidence, name):
    assert list(checks.CHECKS[name](evidence))[:3] == []


def event(view, kind):
    return next(it for it in view.events if it["type"] == kind)


def posted(evidence):
    return next(it for it in evidence.traffic.acknowledged if it.points[0].stream != TELEMETRY)


def change_last_score(evidence, view):
    key, text = view.history.pop()
    view.history.append((key, json.dumps({**json.loads(text), "score": -1.0})))


def change_reply(evidence, view):
    replies = posted(evidence).replies
    replies[:] = [replies[0].replace(b'"outlier":false', b'"outlier":true', 1)]


FALSIFIED = {
    "point lost": (checks.points_once, lambda it, view: view.history.pop()),
    "point doubled": (checks.points_once, lambda it, view: view.history.append(view.history[0])),
    "point counted twice": (checks.points_once, lambda it, view: view.streams["hosts"].update(seen=10**9)),
    "points swapped": (checks.order_kept, lambda it, view: view.history.insert(-1, view.history.pop())),
    "event lost": (checks.events_once, lambda it, view: view.events.remove(event(view, OUTLIER))),
    "event doubled": (checks.events_once, lambda it, view: view.events.append(event(view, OPENED))),
    "incident lost": (checks.incidents_match_events, lambda it, view: view.incidents.pop()),
    "end lost": (checks.incidents_match_events, lambda it, view: view.events.remove(event(view, RESOLVED))),
    "reader skipped": (checks.reader_missed_nothing, lambda it, view: it.traffic.followed.pop(0)),
    "replica differs": (checks.replicas_agree, lambda it, view: change_last_score(it, it.views[2])),
    "reply differs": (checks.replies_equal_replay, change_reply),
    "repeat differs": (checks.replies_equal_replay, lambda it, view: posted(it).replies.append(b"{}")),
    "history differs": (checks.record_equals_replay, change_last_score),
    "event differs": (checks.record_equals_replay, lambda it, view: event(view, OUTLIER)["data"].update(score=-1)),
    "incident differs": (checks.record_equals_replay, lambda it, view: view.incidents[0].update(outliers=-1)),
    "set aside": (checks.nothing_set_aside, lambda it, view: view.events[0].update(type=SET_ASIDE)),
    "server error": (checks.only_passing_failures, lambda it, view: it.traffic.failures.append("500 /v1/events")),
    "traceback": (checks.only_passing_failures, lambda it, view: it.logs.append("Traceback (most recent call last)")),
    "no fault met": (checks.load_was_telling, lambda it, view: it.traffic.failures.clear()),
    "no incident": (checks.load_was_telling, lambda it, view: view.events.clear()),
    "no run of batches": (checks.load_was_telling, lambda it, view: it.traffic.acknowledged.clear()),
}


@pytest.mark.parametrize(("check", "falsify"), FALSIFIED.values(), ids=FALSIFIED)
def test_a_check_can_fail(evidence, check, falsify):
    false = pickle.loads(pickle.dumps(evidence))  # Far quicker than deepcopy.
    falsify(false, false.views[0])
    assert any(check(false))
