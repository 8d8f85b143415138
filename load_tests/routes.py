"""What each route takes, on small and large streams, under each store. Other parts time ingest at length."""

from collections.abc import Iterator
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import click
import httpx
import msgspec
import numpy as np

from load_tests.cases import DEFAULTS, records
from load_tests.data import clusters
from load_tests.paths import in_batches
from load_tests.report import machine, print_table, progress
from load_tests.servers import STORES, serving

STREAM = "/v1/streams/bench"
REPEATS = 3


class Shape(NamedTuple):
    settings: dict[str, Any]
    entities: int
    points: int
    """Of each entity."""
    features: int


SHAPES = {
    "1,000 x 1": Shape({}, 1, 1_000, 1),
    "`lof`, 20,000 x 8": Shape(records(size=20_000), 1, 20_000, 8),
    "1,000 entities of 200": Shape({}, 1_000, 200, 1),
}


def bodies(shape: Shape) -> list[bytes]:
    """The entities take turns, and each has a spike near its end."""
    steps, hosts = np.divmod(np.arange(shape.entities * shape.points), shape.entities)
    values = clusters(np.random.default_rng(0), len(steps), shape.features)
    values[steps == shape.points - 20] += 1_000
    points = zip(DEFAULTS.seconds(steps).tolist(), hosts.tolist(), values.tolist(), strict=True)
    rows = [[time, f"h{host}", *point] for time, host, point in points]
    columns = ["time", "host", *(f"x{at}" for at in range(shape.features))]
    parts = in_batches(range(len(rows)), 10_000)
    return [msgspec.json.encode({"columns": columns, "rows": rows[part.start : part.stop]}) for part in parts]


def timings(http: httpx.Client, shape: Shape) -> Iterator[tuple[str, float]]:
    def ask(title: str, method: str, path: str, repeats: int = REPEATS, **request: Any) -> tuple[str, float]:
        spans = []
        for _ in range(repeats):
            started = perf_counter()
            reply = http.request(method, path, **request)
            spans.append(perf_counter() - started)
            if not reply.is_success:
                raise SystemExit(f"{method} {path}: {reply.text}")
        return title, median(spans)

    def of_stream(method: str, tail: str, repeats: int = REPEATS, **request: Any) -> tuple[str, float]:
        return ask(f"`{method} .../{{name}}{tail}`", method, STREAM + tail, repeats, **request)

    *earlier, last = bodies(shape)
    one = {"params": {"label": "host=h0"}}
    yield of_stream("PUT", "", 1, json=shape.settings | {"group_by": ["host"]})
    for body in earlier:
        of_stream("POST", "/points", 1, content=body)
    yield of_stream("POST", "/points", 1, content=last)
    yield of_stream("POST", "/score", content=last)
    yield ask("`POST /v1/analyse`", "POST", "/v1/analyse", content=last)
    for path in ("/healthz", "/readyz", "/metrics", "/v1/streams", "/v1/incidents", "/v1/events"):
        yield ask(f"`GET {path}`", "GET", path)
    for tail in ("", "/history", "/ranking", "/diagnostics", "/entities", "/incidents"):
        yield of_stream("GET", tail)
    for tail in ("/chart", "/plane"):
        yield of_stream("GET", tail, **one)
    for kind in ("entities", "incidents"):
        first = http.get(f"{STREAM}/{kind}").json()[kind][0]["id"]
        yield ask(f"`GET .../{{name}}/{kind}/{{id}}`", "GET", f"{STREAM}/{kind}/{first}")
    patch = {"alerting": {"sensitivity": 2}}
    yield of_stream("POST", "/preview", 1, json=patch, **one)
    yield of_stream("PATCH", "", 1, json=patch)
    yield of_stream("POST", "/feedback", 1, json={"verdict": "fault", "seq": shape.points - 20}, **one)
    yield of_stream("POST", "/mute", 1, json={"duration": "1h"})
    yield of_stream("DELETE", "/mute", 1)
    yield of_stream("POST", "/forget", 1, json={"to": int(DEFAULTS.seconds(range(10))[-1])})
    yield of_stream("POST", "/reset", 1, json={})
    yield of_stream("DELETE", "", 1)
    yield of_stream("POST", "/backfill", 1, content=last)
    of_stream("DELETE", "", 1)


@click.command()
@click.option("--store", "stores", multiple=True, default=STORES, type=click.Choice(STORES), show_default=True)
def main(stores: tuple[str, ...]) -> None:
    """Fill a stream of each shape, and call each route."""
    where = machine()
    for store in stores:
        progress(store)
        with serving(store) as service:
            service.server.http.headers["Content-Type"] = "application/json"
            columns = [dict(timings(service.server.http, shape)) for shape in SHAPES.values()]
        rows = [[route, *(f"{1000 * column[route]:,.1f}" for column in columns)] for route in columns[0]]
        print_table([f"Milliseconds, {store}", *SHAPES], rows)
    print(f"A body has up to 10,000 points. A read is the median of {REPEATS}, and a change is timed once. {where}")


if __name__ == "__main__":
    main()
