"""One method for each of the service's routes."""

import uuid
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from aloof.client.bodies import Points, bodies
from aloof.client.errors import ClientError
from aloof.client.transport import Transport, authorization
from aloof.diagnostics.report import Diagnostics
from aloof.model import replies
from aloof.model.entity_replies import EntityInfo, EntityList

T = TypeVar("T")
Paged = TypeVar("Paged", replies.History, replies.IncidentList, EntityList)
Labels = Mapping[str, str] | None
Time = datetime | str | float


class Delivery(NamedTuple):
    event: replies.CloudEvent
    cursor: str
    """Pass it as `after` to go on from here."""
    missed: int
    """Events before this one that left retention unread."""


class Client:
    """Talks to a service. Threads may share it. Every failure is a `ClientError`."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        batch_size: int = 5000,
        retries: int = 8,
        timeout: float = 120.0,
        **httpx_options: Any,
    ) -> None:
        """`httpx_options`, such as `verify` or `transport`, go to `httpx.Client`."""
        if batch_size < 1:
            raise ValueError("batch_size is at least 1.")
        http = httpx.Client(base_url=url, timeout=timeout, **httpx_options)
        if api_key:
            http.headers.update(authorization(api_key))
        self._transport, self._batch_size = Transport(http, retries), batch_size

    def close(self) -> None:
        self._transport.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(
        self, stream: str, points: Points, *, explain: bool = False, key: str | None = None
    ) -> list[replies.Result]:
        """Score and learn points: one result each, in order. `key` is the first batch's Idempotency-Key."""
        return self._verdicts(_path(stream, "points"), points, explain, key or str(uuid.uuid4()))

    def score(self, stream: str, points: Points, *, explain: bool = False) -> list[replies.Result]:
        """The verdict that each point would get if it came next. Nothing is learnt."""
        return self._verdicts(_path(stream, "score"), points, explain, None)

    def backfill(self, stream: str, points: Points, *, key: str | None = None) -> replies.Backfilled:
        """Load history, which opens no incident and publishes no event. The counts are over all batches."""
        parts = list(self._batches(replies.Backfilled, _path(stream, "backfill"), {}, points, key or str(uuid.uuid4())))
        if not parts:
            raise ClientError("There are no points.", "Pass the history to load.")
        accepted, outliers = sum(part.accepted for part in parts), sum(part.outliers for part in parts)
        return msgspec.structs.replace(parts[-1], accepted=accepted, outliers=outliers)

    def create(self, stream: str, config: Mapping[str, Any] = {}) -> replies.StreamInfo:
        """The same config again changes nothing."""
        return self._transport.fetch(replies.StreamInfo, self._transport.request("PUT", _path(stream), json=config))

    def configure(self, stream: str, patch: Mapping[str, Any]) -> replies.StreamInfo:
        """Change part of the config, and keep what was learnt. None restores a default."""
        return self._write(replies.StreamInfo, "PATCH", _path(stream), patch)

    def preview(
        self, stream: str, patch: Mapping[str, Any], *, labels: Labels = None, results: bool = False
    ) -> replies.Preview:
        """Replay the kept points under the present config, and under it with this patch. Nothing changes."""
        query = {"label": _having(labels), "results": results}
        request = self._transport.request("POST", _path(stream, "preview"), query, json=patch)
        return self._transport.fetch(replies.Preview, request)

    def stream(self, stream: str) -> replies.StreamInfo:
        return self._get(replies.StreamInfo, _path(stream))

    def streams(self) -> list[replies.StreamInfo]:
        return self._get(replies.StreamList, "/v1/streams").streams

    def delete(self, stream: str) -> None:
        self._transport.send(self._transport.request("DELETE", _path(stream)), writes=True)

    def entities(self, stream: str, *, labels: Labels = None) -> Iterator[EntityInfo]:
        """By the severity of their newest points, worst first, fetched page by page."""
        for page in self._pages(EntityList, _path(stream, "entities"), {"label": _having(labels)}):
            yield from page.entities

    def entity(self, stream: str, entity_id: str) -> EntityInfo:
        return self._get(EntityInfo, _path(stream, "entities", entity_id))

    def ranking(self, stream: str, *, limit: int = 100, labels: Labels = None) -> list[replies.RankedPoint]:
        """The window's members, strangest first."""
        return self._get(replies.Ranked, _path(stream, "ranking"), limit=limit, label=_having(labels)).results

    def diagnostics(self, stream: str, *, labels: Labels = None) -> Diagnostics:
        """What the fullest matching window's data are like, with advice. `configure` takes an advice's `patch`."""
        return self._get(Diagnostics, _path(stream, "diagnostics"), label=_having(labels))

    def history(
        self, stream: str, *, start: Time | None = None, end: Time | None = None, labels: Labels = None
    ) -> Iterator[replies.PastPoint]:
        """Past points with their verdicts, fetched page by page. Both times are included."""
        query = {**_range(start, end), "label": _having(labels)}
        for page in self._pages(replies.History, _path(stream, "history"), query):
            yield from page.results

    def incidents(
        self, stream: str | None = None, *, status: Literal["open", "resolved"] | None = None, labels: Labels = None
    ) -> Iterator[replies.IncidentInfo]:
        """Of one stream or of all, newest first, fetched page by page."""
        path = "/v1/incidents" if stream is None else _path(stream, "incidents")
        for page in self._pages(replies.IncidentList, path, {"status": status, "label": _having(labels)}):
            yield from page.incidents

    def incident(self, stream: str, incident_id: str) -> replies.IncidentInfo:
        return self._get(replies.IncidentInfo, _path(stream, "incidents", incident_id))

    def feedback(
        self,
        stream: str,
        verdict: replies.Judgement,
        *,
        seq: int | None = None,
        incident: str | None = None,
        labels: Labels = None,
    ) -> replies.Effect:
        """Say that a point, or an incident, was "normal" or a "fault"."""
        body = {"verdict": verdict, "seq": seq, "incident": incident, "labels": labels or {}}
        return self._write(replies.Effect, "POST", _path(stream, "feedback"), body)

    def mute(
        self,
        stream: str,
        duration: str | None = None,
        *,
        start: Time | None = None,
        end: Time | None = None,
        labels: Labels = None,
        comment: str | None = None,
    ) -> list[replies.MuteInfo]:
        """For a `duration` such as "1h", or up to `end`; from now, or from `start`. Returns all the stream's mutes."""
        body = {**_range(start, end), "duration": duration, "labels": labels or {}, "comment": comment}
        return self._write(replies.MuteList, "POST", _path(stream, "mute"), body).mutes

    def unmute(self, stream: str, mute_id: str | None = None, *, labels: Labels = None) -> list[replies.MuteInfo]:
        """Lift one mute, those that name these labels, or all. Returns those that are left."""
        request = self._transport.request("DELETE", _path(stream, "mute"), {"id": mute_id, "label": _having(labels)})
        return self._transport.fetch(replies.MuteList, request, writes=True).mutes

    def forget(
        self, stream: str, *, start: Time | None = None, end: Time | None = None, labels: Labels = None
    ) -> replies.Effect:
        """Take the points of a time range out of the windows."""
        body = {**_range(start, end), "labels": labels or {}}
        return self._write(replies.Effect, "POST", _path(stream, "forget"), body)

    def reset(self, stream: str, *, labels: Labels = None) -> replies.Effect:
        """Forget all that was learnt, and warm up again."""
        return self._write(replies.Effect, "POST", _path(stream, "reset"), {"labels": labels or {}})

    def events(self, stream: str | None = None, *, after: str | None = None, limit: int = 1000) -> replies.EventList:
        """A page of events. `after` is an earlier page's `next`, or "now". Default: from the oldest kept."""
        return self._get(replies.EventList, "/v1/events", stream=stream, after=after, limit=limit)

    def follow(self, stream: str | None = None, *, after: str | None = "now") -> Iterator[Delivery]:
        """Events as they come, each once, across broken connections and restarts. "now" is the time of this call."""
        cursor = self.events(stream, after="now").next if after == "now" else after or ""
        return _deliveries(self._transport.messages("/v1/events/stream", {"stream": stream}, cursor))

    def alive(self) -> bool:
        return self._answers("/healthz")

    def ready(self) -> bool:
        """Whether the store can be reached and the engine is compiled. It asks once."""
        return self._answers("/readyz")

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._transport.send(self._transport.request("GET", "/metrics")).text

    def _answers(self, path: str) -> bool:
        try:
            return self._transport.http.get(path).is_success
        except httpx.TransportError:
            return False

    def _get(self, kind: type[T], path: str, **query: object) -> T:
        return self._transport.fetch(kind, self._transport.request("GET", path, query))

    def _write(self, kind: type[T], method: str, path: str, body: object) -> T:
        return self._transport.fetch(kind, self._transport.request(method, path, json=body), writes=True)

    def _pages(self, kind: type[Paged], path: str, query: Mapping[str, object]) -> Iterator[Paged]:
        yield (page := self._get(kind, path, **query, limit=self._batch_size))
        while page.next is not None:
            yield (page := self._get(kind, path, **query, limit=self._batch_size, after=page.next))

    def _verdicts(self, path: str, points: Points, explain: bool, key: str | None) -> list[replies.Result]:
        results: list[replies.Result] = []
        try:
            for reply in self._batches(replies.Results, path, {"explain": explain}, points, key):
                results += reply.results
        except ClientError as error:
            error.results = results
            raise
        return results

    def _batches(
        self, kind: type[T], path: str, query: Mapping[str, object], points: Points, key: str | None
    ) -> Iterator[T]:
        """Only points that are to be stored have a key. Each key follows from the one before, so a call can resume."""
        done = 0
        try:
            for size, body in bodies(points, self._batch_size):
                headers = {"Content-Type": "application/json", **({"Idempotency-Key": key} if key else {})}
                request = self._transport.request("POST", path, query, content=body, headers=headers)
                yield self._transport.fetch(kind, request, writes=bool(key))
                done, key = done + size, key and str(uuid.uuid5(uuid.NAMESPACE_OID, key))
        except ClientError as error:
            error.row = None if error.row is None else done + error.row
            error.accepted, error.key = done if key else 0, key
            raise
        except Exception as error:  # From the caller's own iterable.
            error.add_note(f"Points accepted before this: {done if key else 0:,}.")
            raise


def _deliveries(messages: Iterator[tuple[str, str, bytes]]) -> Iterator[Delivery]:
    missed = 0
    for cursor, kind, data in messages:
        if kind == "missed":
            missed += msgspec.json.decode(data)["missed"]
        else:
            yield Delivery(msgspec.json.decode(data, type=replies.CloudEvent), cursor, missed)
            missed = 0


def _path(*parts: str) -> str:
    """The service reads %2F as a slash, which would name another route. Bare dots would climb the path."""
    if wrong := [part for part in parts if not part or "/" in part]:
        raise ClientError(f"The name {wrong[0]!r} is empty or has a slash.", "Use another.", field="name")
    return "/v1/streams/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in parts)


def _having(labels: Labels) -> list[str]:
    return [f"{name}={value}" for name, value in (labels or {}).items()]


def _range(start: Time | None, end: Time | None) -> dict[str, str | None]:
    return {"from": _time(start), "to": _time(end)}


def _time(time: Time | None) -> str | None:
    return time.isoformat() if isinstance(time, datetime) else None if time is None else str(time)
