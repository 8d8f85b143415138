"""A service whose data is exported and imported goes on as if it had not been."""

import subprocess
import sys

from tests.streams.test_shards import scrape
from tests.streams.traffic import CONFIGS, record, traffic, unbroken
from tests.support.remote_write import write
from tests.support.server import events, in_process, incidents, post, results, seen, wait_for

COMMAND = (sys.executable, "-m", "aloof")


def move(source, target):
    with subprocess.Popen([*COMMAND, "export", "--store", source, "-"], stdout=subprocess.PIPE) as export:
        subprocess.run([*COMMAND, "import", "--store", target, "-"], stdin=export.stdout, check=True, timeout=120)
    assert export.returncode == 0


def readings(api):
    by_stream = [(record(api, name), incidents(api, name)) for name in CONFIGS]
    return by_stream, api.get("/v1/streams").json(), api.get("/v1/events").json()


def test_to_redis_and_back(sqlite_url, redis_url, single, tmp_path):
    points, verdicts = traffic(1350), {}
    with in_process(sqlite_url) as api:
        for name, config in CONFIGS.items():
            verdicts[name] = unbroken(api, name, config, points[:440])
            verdicts[name] += results(post(api, name, points[440:450], key="k"))
        before, cursor, earlier = readings(api), api.get("/v1/events").json()["next"], len(events(api))
        refused = subprocess.run([*COMMAND, "export", "--store", sqlite_url, "-"], capture_output=True, check=False)
        assert (refused.returncode, refused.stdout) == (1, b"")
        assert b"Stop the service" in refused.stderr
    for source, target, start in ((sqlite_url, redis_url, 450), (redis_url, f"sqlite:///{tmp_path}/back.db", 900)):
        move(source, target)
        with in_process(target) as api:
            assert readings(api) == before
            for name in CONFIGS:
                assert results(post(api, name, points[440:450], key="k")) == verdicts[name][440:450]
                verdicts[name] += results(post(api, name, points[start : start + 450]))
            resumed = api.get("/v1/events", params={"after": cursor, "limit": 10_000}).json()
            assert resumed["events"] == events(api)[earlier:] != []
            before = readings(api)
    for (name, config), (recorded, opened) in zip(CONFIGS.items(), before[0], strict=True):
        assert verdicts[name] == unbroken(single, name, config, points)
        assert (recorded, opened) == (record(single, name), incidents(single, name))
        assert opened


def test_a_stream_with_shards_goes_on_in_a_file(redis_url, sqlite_url, single):
    def send(api, first, count):
        assert write(api, scrape(first, count, hosts=12)).status_code == 204
        wait_for(lambda: seen(api, "prometheus") == 12 * (first + count))

    def outcome(api):
        found = sorted(incidents(api, "prometheus"), key=lambda it: it["labels"]["host"])
        return [(it["labels"], it["first_seq"], it["peak_severity"]) for it in found]

    with in_process(redis_url) as api:
        send(api, 0, 140)
        assert api.get("/v1/streams/prometheus").json()["config"]["shards"] > 1
    move(redis_url, sqlite_url)
    with in_process(sqlite_url) as api:
        send(api, 140, 20)
        send(single, 0, 160)
        assert outcome(api) == outcome(single) != []
