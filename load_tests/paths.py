"""The ways to get scores for a case's points. A path takes some of its rows, in order, and returns their scores."""

import http.client
import secrets
import select
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from time import perf_counter

import msgspec
import numpy as np

from aloof.client.bodies import bodies
from aloof.engine.pipeline import Pipeline
from aloof.model.replies import Results
from load_tests.cases import Case
from load_tests.checks import check_against_refits
from tests.support.engine import batch_of
from tests.support.server import Server

Path = Callable[[range], np.ndarray]
Learner = Callable[[Case, np.ndarray], AbstractContextManager[Path]]


def in_batches(rows: range, size: int) -> Iterator[range]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def frozen(case: Case, points: np.ndarray) -> Path:
    """Fitted once, on the first window. It learns nothing."""
    score = case.fit(points[: case.config.window.size])
    return lambda rows: score(points[rows.start : rows.stop])


def engine(case: Case, points: np.ndarray) -> Path:
    pipeline = Pipeline(case.config)

    def ingest(rows: range) -> np.ndarray:
        parts = pipeline.ingest(batch_of(points[rows.start : rows.stop], case.seconds(rows)))
        return np.concatenate([part.findings.score for part in parts])

    return ingest


def microseconds(case: Case, count: int, server: Server | None = None) -> float:
    """What each of so many points costs once the window is full, in the engine or else through a server."""
    timed = range(start := case.config.window.size + case.batch, start + count)
    points = case.points(timed.stop)
    with over_http(case, points, server) if server else nullcontext(engine(case, points)) as ingest:
        for rows in in_batches(range(start), case.batch):
            ingest(rows)
        started = perf_counter()
        scores = [ingest(rows) for rows in in_batches(timed, case.batch)]
        seconds = perf_counter() - started
    check_against_refits(case, points, timed, np.concatenate(scores))
    return 1e6 * seconds / count


@contextmanager
def over_http(case: Case, points: np.ndarray, server: Server) -> Iterator[Path]:
    """A new stream. Each request is encoded, and all of each reply decoded, as the Python client does it."""
    stream = "/v1/streams/bench"
    names = [f"x{at:03}" for at in range(points.shape[1])]
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=600)

    def post(rows: range) -> np.ndarray:
        columns, values = names, points[rows.start : rows.stop]
        if (seconds := case.seconds(rows)) is not None:
            columns, values = ["time", *names], np.column_stack([seconds, values])
        table = np.ascontiguousarray(values, np.float64).view([(name, np.float64) for name in columns]).ravel()
        ((_, body),) = bodies(table, len(table))
        headers = {"Content-Type": "application/json"}
        if case.keyed:
            headers["Idempotency-Key"] = secrets.token_hex(16)
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # The server hung up while other paths had their turn. The request reconnects.
        connection.request("POST", f"{stream}/points", body, headers)
        response = connection.getresponse()
        reply = response.read()
        if response.status != 200:
            raise SystemExit(f"{case.title}: the server answered {response.status}: {reply!r}")
        return np.array([result.score for result in msgspec.json.decode(reply, type=Results).results], np.float64)

    server.http.put(stream, json=case.settings).raise_for_status()
    with closing(connection):
        yield post
    server.http.delete(stream).raise_for_status()
