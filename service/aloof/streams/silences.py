"""Which entity will be the next to have been silent for too long."""

import heapq

from aloof.engine.pipeline import Pipeline
from aloof.engine.runs import NEVER
from aloof.model.batch import Labels


class Deadlines:
    """Points only put deadlines off, so a queued one is brought up to date when it comes to the front.

    Make a new one when the config or the mutes change.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._queue: list[tuple[int, Labels]] = []
        self._queued: set[Labels] = set()
        for labels in pipeline.entities:
            self.watch(labels)

    def watch(self, labels: Labels) -> None:
        if self._pipeline.config.alerting.stale_after and labels not in self._queued:
            self._queued.add(labels)
            heapq.heappush(self._queue, (0, labels))

    def earliest(self) -> int | None:
        while self._queue:
            queued, labels = self._queue[0]
            if (deadline := self._of(labels)) == NEVER:
                self._queued.remove(heapq.heappop(self._queue)[1])
            elif deadline == queued:
                return deadline
            else:
                heapq.heapreplace(self._queue, (deadline, labels))
        return None

    def passed(self, now: int) -> list[Labels]:
        return [labels for labels in self._pipeline.entities if self._of(labels) <= now]

    def _of(self, labels: Labels) -> int:
        return self._pipeline.entities[labels].tracker.silent_at(self._pipeline.mutes_of(labels))
