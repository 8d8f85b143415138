"""A stream with default settings and a full window, which gets one point a request."""

import msgspec
import numpy as np

from aloof.engine.config import Config
from aloof.engine.pipeline import Pipeline
from load_tests.cases import daily_cycle
from load_tests.checks import check_equal
from load_tests.wire import Connection, request_of
from tests.support.engine import batch_of

CONFIG = Config.read({})
FILLING = 2 * CONFIG.window.size


class Series:
    def __init__(self, number: int, points: int) -> None:
        self._path = f"/v1/streams/series-{number}/points"
        self._values = daily_cycle(np.random.default_rng(number), FILLING + points)
        self._seconds = 1_700_000_000 + 60 * np.arange(FILLING + points)
        self._points = [
            {"time": time, "value": value}
            for time, value in zip(self._seconds.tolist(), self._values[:, 0].tolist(), strict=True)
        ]
        self.requests = [request_of(self._path, msgspec.json.encode(point)) for point in self._points[FILLING:]]
        self._sent = 0
        self._replies: dict[int, bytes] = {}

    async def fill(self, connection: Connection) -> None:
        await connection.send(request_of(self._path, msgspec.json.encode(self._points[:FILLING])))

    async def send_next(self, connection: Connection) -> None:
        at, self._sent = self._sent, self._sent + 1
        self._replies[FILLING + at] = await connection.send(self.requests[at])

    def check(self) -> None:
        """Points on several connections may pass each other, so the engine gets them in the order of their seqs."""
        results = {row: msgspec.json.decode(reply)["results"][0] for row, reply in self._replies.items()}
        order = sorted(results, key=lambda row: results[row]["seq"])
        if [results[row]["seq"] for row in order] != list(range(FILLING, FILLING + self._sent)):
            raise SystemExit(f"{self._path}: a point was lost, or counted twice.")
        rows = [*range(FILLING), *order]
        parts = Pipeline(CONFIG).ingest(batch_of(self._values[rows], self._seconds[rows]))
        expected = np.concatenate([part.findings.score for part in parts])[FILLING:]
        check_equal(self._path, np.array([results[row]["score"] for row in order], np.float64), expected)
