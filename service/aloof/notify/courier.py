"""Carries the feed of incidents to one receiver, while this process holds that receiver's lease."""

import asyncio
import logging
import secrets
import time
import zlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from aloof.formats.events import given_up_event
from aloof.model.batch import Cell, Labels
from aloof.model.errors import Unavailable
from aloof.model.replies import PastPoint
from aloof.notify.alertmanager import Alerts
from aloof.notify.config import Receiver
from aloof.notify.digests import Digests
from aloof.notify.notices import Notice, incident_of, notice_of
from aloof.notify.outbox import IncidentName, Outbox
from aloof.notify.sending import Failure, backoff, open_client, send
from aloof.notify.slack import SLACK
from aloof.notify.webhook import WEBHOOK
from aloof.store.base import Event, Store
from aloof.telemetry import Telemetry

log = logging.getLogger("aloof")

POLL_SECONDS = 0.25
LEASE_SECONDS = 10.0
STOP_SECONDS = 3.0
PAGE_EVENTS = 500
STEP_PAGES = 20
NAMED_INCIDENTS = 100
LONGEST_WAIT_SECONDS = {"alertmanager": 30.0, "webhook": 300.0, "slack": 300.0}

FindPoint = Callable[[str, Labels, int], Awaitable[PastPoint | None]]
"""By stream, entity and seq."""
Link = Callable[[str, str], str]
"""The URL of an incident's page, by stream and id."""


class _Progress(NamedTuple):
    cursor: str
    outbox: bytes | None


class _Replaced(Exception):
    """Another process has the lease."""


class Courier:
    def __init__(
        self, receiver: Receiver, store: Store, telemetry: Telemetry, find_point: FindPoint, link: Link
    ) -> None:
        self._receiver, self._store, self._find_point, self._link = receiver, store, find_point, link
        self._key, self._holder = f"{receiver.type}:{receiver.name}", secrets.token_hex(16)
        self._delivered = telemetry.deliveries.labels(receiver.name, "delivered")
        self._failed = telemetry.deliveries.labels(receiver.name, "failed")
        self._given_up = telemetry.given_up.labels(receiver.name)
        self._client = open_client()
        self._cursor = ""
        self._failures, self._retry_at = 0, 0.0
        self._stopping = asyncio.Event()

    async def start(self) -> None:
        with suppress(Unavailable, _Replaced):
            if await self._lease(LEASE_SECONDS):
                await self._resume()  # A new receiver takes its place in the feed before any point comes.
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        """A post under way gets a moment to finish, so that it need not be repeated."""
        self._stopping.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._task, STOP_SECONDS)
        with suppress(Unavailable):
            await self._lease(0)
        await self._client.aclose()

    async def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                await self._serve_term()
            except* (Unavailable, _Replaced, TimeoutError):
                pass  # The store has the progress, and its faults are logged where it is checked.
            except* Exception:
                log.exception("Could not deliver to receiver %s.", self._receiver.name)
                await self._rest(LEASE_SECONDS)
            await self._rest(2 * POLL_SECONDS)

    async def _serve_term(self) -> None:
        """The work is cut off when the lease runs out, even if the store cannot say so."""

        async def extend() -> None:
            asked = asyncio.get_running_loop().time()
            if not await self._lease(LEASE_SECONDS):
                raise _Replaced
            term.reschedule(asked + LEASE_SECONDS)

        async def keep_lease() -> None:
            while True:
                await asyncio.sleep(LEASE_SECONDS / 5)
                await extend()

        async with asyncio.timeout(LEASE_SECONDS) as term, asyncio.TaskGroup() as tasks:
            await extend()
            keeper = tasks.create_task(keep_lease())
            outbox = await self._resume()
            while not self._stopping.is_set():
                if not await self._step(outbox):
                    await self._rest(POLL_SECONDS)
            keeper.cancel()

    async def _resume(self) -> Outbox:
        if stored := await self._store.progress(self._key):
            self._cursor, saved = msgspec.msgpack.decode(zlib.decompress(stored), type=_Progress)
            return self._outbox(saved)
        self._cursor = (await self._store.incident_events("now", 1)).next
        await self._save(outbox := self._outbox(None))
        return outbox

    def _outbox(self, saved: bytes | None) -> Outbox:
        if self._receiver.type == "alertmanager":
            return Alerts(self._receiver, saved)
        return Digests(self._receiver, SLACK if self._receiver.type == "slack" else WEBHOOK, saved)

    async def _step(self, outbox: Outbox) -> bool:
        """Returns whether something was delivered."""
        await self._read(outbox)
        await outbox.review(self._store, _now())
        post = outbox.next_post(_now()) if time.monotonic() >= self._retry_at else None
        if outbox.changed:
            await self._save(outbox)
        if not post:
            return False
        if failure := await send(self._client, post):
            self._back_off(failure)
            if lost := outbox.failed(_now(), failure.status):
                await self._give_up(outbox, failure.reason, len(lost), lost)
            return False
        outbox.delivered(_now())
        self._delivered.inc()
        if self._failures:
            log.info("Receiver %s is back.", self._receiver.name)
        self._failures = 0
        if outbox.changed:
            await self._save(outbox)
        return True

    async def _read(self, outbox: Outbox) -> None:
        wanted = self._receiver.streams
        for _ in range(STEP_PAGES):
            if (limit := min(outbox.room(), PAGE_EVENTS)) <= 0:
                return
            page = await self._store.incident_events(self._cursor, limit)
            if notices := [await self._notice(it) for _, it in page.events if wanted is None or it.stream in wanted]:
                outbox.take(notices, _now())
            outbox.changed |= page.next != self._cursor
            self._cursor = page.next
            if page.missed:
                await self._give_up(outbox, "they left retention unread", page.missed, [])
            if len(page.events) < limit:
                return

    async def _notice(self, event: Event) -> Notice:
        incident, listed = incident_of(event.body), self._receiver.fields
        fields: dict[str, Cell] = {}
        if (
            listed
            and incident.cause == "outliers"
            and (point := await self._find_point(event.stream, tuple(incident.labels.items()), incident.first_seq))
        ):
            cells = {"id": point.id, **point.values, **(point.fields or {})}
            fields = {name: cells[name] for name in listed if cells.get(name) is not None}
        return notice_of(event.stream, incident, fields, self._link(event.stream, incident.id))

    def _back_off(self, failure: Failure) -> None:
        self._failed.inc()
        self._failures += 1
        wait = max(backoff(self._failures, LONGEST_WAIT_SECONDS[self._receiver.type]), failure.retry_after)
        self._retry_at = time.monotonic() + wait
        log.warning("Receiver %s failed: %s. The next try is in %.0f s.", self._receiver.name, failure.reason, wait)

    async def _give_up(self, outbox: Outbox, reason: str, count: int, incidents: Sequence[IncidentName]) -> None:
        log.error("Gave up %d incident changes for receiver %s: %s.", count, self._receiver.name, reason)
        self._given_up.inc(count)
        event = given_up_event(self._receiver.name, reason, count, incidents[:NAMED_INCIDENTS], _now())
        await self._save(outbox, Event("", event.type, msgspec.json.encode(event)))

    async def _save(self, outbox: Outbox, *events: Event) -> None:
        progress = msgspec.msgpack.encode(_Progress(self._cursor, outbox.saved()))
        packed = await asyncio.to_thread(zlib.compress, progress, 1)
        if not await self._store.save_progress(self._key, self._holder, packed, events):
            raise _Replaced
        outbox.changed = False

    async def _lease(self, seconds: float) -> bool:
        return await self._store.lease(self._key, self._holder, round(seconds * 1000))

    async def _rest(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


def _now() -> int:
    return time.time_ns() // 1000
