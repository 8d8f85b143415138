"""Points to send, and what an unbroken run makes of them."""

from pathlib import Path

import numpy as np

from tests.support.server import events, history, post, results

START = 1_700_000_000
LOF = {"window": {"size": 300}, "detector": {"name": "lof", "k": 5}, "alerting": {"threshold": 4.0}}
CONFIGS = {"lof": LOF, "auto": {"window": {"size": 300}}}
FAULTY = (str(Path(__file__).with_name("faulty.py")),)


def traffic(count, hosts="", seed=0):
    """Noise with a gross spike, each larger than the last, at every 401st point."""
    values = np.random.default_rng(seed).normal(50, 1, (count, 2)).round(6)
    values[400::401, 0] = 1000 * 3.0 ** np.arange(len(values[400::401]))
    points = [
        {"time": START + at, "id": f"p{at}", "cpu": cpu, "mem": mem} for at, (cpu, mem) in enumerate(values.tolist())
    ]
    return [{**point, "host": hosts[at % len(hosts)]} for at, point in enumerate(points)] if hosts else points


def cut(points, largest, seed=0):
    random, batches = np.random.default_rng(seed), []
    while points:
        size = int(random.integers(1, largest + 1))
        batches, points = [*batches, points[:size]], points[size:]
    return batches


def record(http, stream):
    """All that a user can read back."""
    ranking = results(http.get(f"/v1/streams/{stream}/ranking", params={"limit": 10_000}))
    return http.get(f"/v1/streams/{stream}").json(), history(http, stream), ranking, events(http, stream)


def unbroken(http, stream, config, points):
    http.put(f"/v1/streams/{stream}", json=config).raise_for_status()
    return results(post(http, stream, points))
