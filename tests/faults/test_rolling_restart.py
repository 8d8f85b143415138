"""Replicas are stopped and replaced under load, and the Python client, at its defaults, fails no call."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count, islice

import pytest

from aloof.client import Client
from aloof.formats.events import OUTLIER
from tests.support.server import Server, free_port, wait_for

pytestmark = pytest.mark.stack

SENDERS, BATCH, SPIKE_EVERY = 3, 10, 150
CONFIG = {"kind": "records", "detector": {"name": "knn", "k": 5}, "learn": "inliers", "history": {"size": 10**6}}
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    upstream aloof { %s keepalive 8; }
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass http://aloof;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_set_header Host $http_host;
        }
    }
}
"""


@contextmanager
def nginx(folder, servers):
    port, upstreams = free_port(), "".join(f"server 127.0.0.1:{it.port} fail_timeout=1s;" for it in servers)
    (folder / "nginx.conf").write_text(NGINX % (upstreams, port))
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]) as process:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def restart_under_load(url, servers):
    stop, numbers, answered = threading.Event(), count(), []

    def point(number):
        return {"id": number, "x": 1000.0 * number if number % SPIKE_EVERY == SPIKE_EVERY - 1 else number * 0.618 % 1}

    def send():
        while not stop.wait(0.02):
            answered.extend(client.send("web", [point(next(numbers)) for _ in range(BATCH)]))

    def read():
        while not stop.wait(0.05):
            acknowledged = len(answered)
            assert client.stream("web").seen >= acknowledged
            list(islice(client.incidents("web"), 5))

    def follow(deliveries):
        events = []
        for delivery in deliveries:
            if delivery.event.data["stream"] == "end":
                return events
            events.append(delivery.event)

    def wait_for_traffic():
        enough = len(answered) + 2 * SPIKE_EVERY
        wait_for(lambda: len(answered) >= enough or any(user.done() for user in users), 120)

    # The client closes first, which ends the follower if the test fails.
    with ThreadPoolExecutor(SENDERS + 2) as pool, Client(url, trust_env=False) as client:
        client.create("web", CONFIG)
        follower = pool.submit(follow, client.follow())
        users = [pool.submit(work) for work in [read, *[send] * SENDERS]]
        try:
            for server in servers:
                wait_for_traffic()
                assert server.stop() == 0
                server.start()
            wait_for_traffic()
        finally:
            stop.set()
        for user in users:
            user.result()

        sent, by_seq = next(numbers), sorted((result.seq, result.id, result.score) for result in answered)
        assert sorted(result.id for result in answered) == list(range(sent))
        assert [(it.seq, it.id, it.score) for it in client.history("web")] == by_seq
        assert client.stream("web").seen == sent
        client.create("end", CONFIG)
        client.send("end", map(point, range(2 * SPIKE_EVERY)))
        outliers = sorted(result.seq for result in answered if result.outlier)
        assert outliers
        assert [event.data["seq"] for event in follower.result(60) if event.type == OUTLIER] == outliers


def test_three_replicas_behind_nginx(redis_url, tmp_path):
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(redis_url, tmp_path)) for _ in range(3)]
        restart_under_load(stack.enter_context(nginx(tmp_path, servers)), servers)


def test_the_only_replica(sqlite_url, tmp_path):
    with Server(sqlite_url, tmp_path) as server:
        restart_under_load(server.url, [server])
