"""Single points that queue on one stream share commits, and what their replies promise still holds."""

import asyncio

import httpx
import pytest

from aloof.model.errors import Unavailable
from aloof.streams import residents
from tests.streams.traffic import record, unbroken
from tests.support.server import results, seen, wait_for

pytestmark = pytest.mark.usefixtures("no_sweeper")

POINTS = [{"time": 1_700_000_000 + 60 * at, "x": 1e6 if at == 330 else at % 7} for at in range(360)]
WARM, QUEUED = POINTS[:300], POINTS[300:]


def at_once(app, points, then=None):
    """They queue in this order. `then` is awaited as each is answered."""

    async def post(http, point):
        reply = await http.post("/v1/streams/web/points", json=point, headers={"Idempotency-Key": str(point["time"])})
        if then:
            await then(reply)
        return reply

    async def post_all():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app.app), base_url="http://localhost") as http:
            return await asyncio.gather(*(post(http, point) for point in points))

    return app.portal.call(post_all)


def test_commits_are_shared_and_events_never_wait(api, single, monkeypatch):
    monkeypatch.setattr(residents, "OWING_SECONDS", 600)
    monkeypatch.setattr("aloof.streams.commits.SHARING", 16)
    store, commits = api.app.state.runtime.store, []
    commit = store.commit

    async def counted(log, outcomes, summary):
        won = await commit(log, outcomes, summary)
        commits.append(len(outcomes))
        return won

    async def check_published(reply):
        if (result := results(reply)[0])["outlier"]:
            assert len(WARM) + sum(commits) > result["seq"]

    verdicts = unbroken(api, "web", {}, WARM)
    store.commit = counted
    replies = at_once(api, QUEUED, check_published)
    assert api.get("/v1/streams").json()["streams"][0]["seen"] == len(POINTS)
    assert (max(commits), sum(commits)) == (16, len(QUEUED))
    verdicts += [results(reply)[0] for reply in replies]
    assert verdicts[330]["outlier"]
    assert verdicts == unbroken(single, "web", {}, POINTS)
    assert record(api, "web") == record(single, "web")
    assert [reply.content for reply in at_once(api, QUEUED)] == [reply.content for reply in replies]


def test_the_last_commit_is_made_with_no_further_request(api):
    unbroken(api, "web", {}, WARM)
    at_once(api, QUEUED[:3])
    wait_for(lambda: not api.portal.call(api.app.state.runtime.store.sweep))


def test_another_app_has_what_was_acknowledged_and_never_committed(redis_url, start_app):
    async def away(*_):
        raise Unavailable("The store is away.", "Try again.")

    first, second = start_app(redis_url), start_app(redis_url)
    unbroken(first, "web", {}, WARM)
    first.app.state.runtime.store.commit = away
    replies = at_once(first, QUEUED[:3])
    assert [reply.status_code for reply in replies] == [200] * 3
    assert at_once(second, QUEUED[:1])[0].content == replies[0].content
    assert seen(second, "web") == len(WARM) + 3
