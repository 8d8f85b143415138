"""Verdicts as CloudEvents."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from aloof.model.batch import Batch
from aloof.model.replies import CloudEvent, Result
from aloof.model.times import rfc3339

OUTLIER = "aloof.outlier"
SET_ASIDE = "aloof.batch.set_aside"


def _event(kind: str, stream: str, time: int, data: dict[str, Any]) -> CloudEvent:
    data = {"stream": stream, **data}
    # An id made from the content is the same whichever process writes the event, and when.
    identity = hashlib.blake2b(msgspec.json.encode((kind, time, data)), digest_size=16).hexdigest()
    return CloudEvent(
        "1.0", identity, f"/v1/streams/{quote(stream, safe='')}", kind, rfc3339(time), "application/json", data
    )


def events_of(stream: str, batch: Batch, results: Sequence[Result]) -> Iterator[CloudEvent]:
    for row, result in enumerate(results):
        if result.outlier:
            yield _event(OUTLIER, stream, int(batch.times[row]), {"labels": {}, **msgspec.to_builtins(result)})


def set_aside_event(stream: str, position: int, now: int) -> CloudEvent:
    return _event(SET_ASIDE, stream, now, {"position": position})
