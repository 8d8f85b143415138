import signal
from datetime import datetime

import httpx
import pytest

from aloof.app import create_app
from aloof.demo.feeding import Feeder, demo_config
from aloof.demo.shop import Shop
from aloof.settings import Settings
from tests.support.demo import Demo
from tests.support.server import seen, wait_for


@pytest.mark.parametrize(("stop", "key"), [(signal.SIGINT, None), (signal.SIGHUP, "a-key-that-only-reads")])
def test_the_demo_is_live_ends_cleanly_and_leaves_nothing(stop, key, tmp_path):
    with Demo(tmp_path, key) as demo:
        before = seen(demo.http, "web")
        wait_for(lambda: seen(demo.http, "web") > before)
        assert list(demo.scratch.glob("*/aloof.db"))
        assert demo.stop(stop) == 0
    assert not any(word in demo.log for word in ("Traceback", "WARNING", "ERROR")), demo.log
    assert [*demo.scratch.iterdir(), *demo.untouched.iterdir()] == []


@pytest.mark.anyio
async def test_each_fault_is_one_incident_that_recovers_and_there_is_no_other(sqlite_url):
    app, start = create_app(Settings(sqlite_url, config=demo_config())), 1_700_000_000
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as http,
    ):
        feeder = Feeder(http, Shop(start))
        await feeder.load_history()
        for now in range(start, start + 3501, 500):
            await feeder.send_until(now)
        found = (await http.get("/v1/incidents")).json()["incidents"]
    assert {it["ending"] for it in found} == {"recovered"}
    began = sorted((it["stream"], datetime.fromisoformat(it["began"]).timestamp() - start) for it in found)
    assert began == [
        *(("orders", at) for at in (340, 1840, 3340)),
        *(("payments", at) for at in range(-130, 3500, 270)),
        *(("web", at) for at in range(-205, 3500, 210)),
    ]
