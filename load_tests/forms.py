"""What each form of a body costs the server, over a cheap detector and Redis."""

import csv
import http.client
import io
from collections.abc import Callable
from contextlib import closing
from itertools import product
from time import clock_gettime, perf_counter

import click
import msgspec
import numpy as np

from load_tests.report import machine, print_table, progress
from load_tests.servers import Service, serving

SETTINGS = {"kind": "records", "window": {"size": 512}, "detector": {"name": "zscore"}}
STREAM = "/v1/streams/forms"
HOSTS = 4
EXTRAS = {"": (), ", Unix times": ("unix",), ", RFC 3339 times, ids, labels": ("rfc3339", "id", "host")}
POINTS = {10: 600, 1_000: 12_000}
"""How many are timed, by the size of a batch."""
FILLING = 2_000

Rows = list[tuple]


def as_csv(names: list[str], rows: Rows) -> bytes:
    csv.writer(text := io.StringIO()).writerows([names, *rows])
    return text.getvalue().encode()


def objects(names: list[str], rows: Rows) -> list[dict]:
    return [dict(zip(names, row, strict=True)) for row in rows]


FORMS: dict[str, tuple[str, Callable[[list[str], Rows], bytes]]] = {
    "Columns and rows": ("application/json", lambda names, rows: msgspec.json.encode({"columns": names, "rows": rows})),
    "Objects": ("application/json", lambda *table: msgspec.json.encode(objects(*table))),
    "NDJSON": ("application/x-ndjson", lambda *table: msgspec.json.Encoder().encode_lines(objects(*table))),
    "CSV": ("text/csv", as_csv),
}


def draw(count: int, features: int, extras: tuple[str, ...]) -> tuple[list[str], Rows]:
    values = np.random.default_rng(0).random((features, count))
    columns = {f"x{at:02}": column for at, column in enumerate(values.tolist())}
    seconds = 1_700_000_000 + np.arange(count)
    others = {
        "unix": ("time", seconds.tolist()),
        "rfc3339": ("time", np.datetime_as_string(seconds.view("datetime64[s]"), timezone="UTC").tolist()),
        "id": ("id", [f"order-{row}" for row in range(count)]),
        "host": ("host", [f"web-{row % HOSTS}" for row in range(count)]),
    }
    columns |= dict(others[extra] for extra in extras)
    return list(columns), list(zip(*columns.values(), strict=True))


def cpu_seconds(service: Service) -> float:
    """By each process's own clock, which Linux numbers in this way. psutil's figure moves in steps of 10 ms."""
    return sum(clock_gettime(~process.pid << 3 | 2) for process in service.processes)


def measure(service: Service, media_type: str, bodies: list[bytes]) -> tuple[float, float, list[bytes]]:
    """The first body fills a new stream. Returns the seconds and the server's CPU seconds for the rest, and replies."""
    service.server.http.put(STREAM, json=SETTINGS).raise_for_status()
    with closing(http.client.HTTPConnection("127.0.0.1", service.server.port, timeout=120)) as connection:

        def post(body: bytes) -> bytes:
            connection.request("POST", f"{STREAM}/points", body, {"Content-Type": media_type})
            if (response := connection.getresponse()).status != 200:
                raise SystemExit(f"The server answered {response.status}: {response.read().decode()}")
            return response.read()

        post(bodies[0])
        started, cpu = perf_counter(), cpu_seconds(service)
        replies = list(map(post, bodies[1:]))
        seconds, cpu = perf_counter() - started, cpu_seconds(service) - cpu
    service.server.http.delete(STREAM).raise_for_status()
    return seconds, cpu, replies


def table_row(service: Service, size: int, features: int, extras: str) -> list[str]:
    points, title = POINTS[size], f"{size:,} x {features}{extras}"
    progress(title)
    names, rows = draw(FILLING + points, features, EXTRAS[extras])
    batches = [rows[:FILLING], *(rows[start : start + size] for start in range(FILLING, len(rows), size))]
    cells, first = [title], None
    for form, (media_type, write) in FORMS.items():
        seconds, cpu, replies = measure(service, media_type, [write(names, batch) for batch in batches])
        if replies != (first := first or replies):
            raise SystemExit(f"{title}: the replies to {form} are not those to the first form.")
        cells.append(f"{float(f'{points / seconds:.3g}'):,.0f} ({cpu / points * 1e6:.1f})")
    return cells


@click.command()
def main() -> None:
    """Measure points a second and the server's CPU for each form, and check that the replies are equal."""
    where = machine()
    with serving("Redis") as service:
        rows = [table_row(service, *case) for case in product(POINTS, (1, 8, 32), EXTRAS)]
    print_table(["Batch: points a second (server CPU, µs a point)", *FORMS], rows)
    print(f"Every form got the same replies, byte for byte. {where}")


if __name__ == "__main__":
    main()
