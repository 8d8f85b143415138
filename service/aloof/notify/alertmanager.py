"""The outbox of an Alertmanager, which has to be told again and again what is firing."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import httpx
import msgspec
from msgspec import Struct

from aloof.formats.incidents import incident_info
from aloof.model import limits
from aloof.model.incidents import Incident
from aloof.model.packing import unpack
from aloof.model.times import DAY, MINUTE, SECOND, duration, rfc3339
from aloof.notify.config import Receiver
from aloof.notify.labels import annotations_of, labels_of
from aloof.notify.notices import Notice, notice_of
from aloof.notify.outbox import IncidentName, Post
from aloof.store.base import Store
from aloof.streams.ledger import FEEDBACK
from aloof.streams.shards import notes_of

PATH = "/api/v2/alerts"
POST_ALERTS = 500
BASELINE_FIRES = DAY
LIFETIME = 10 * MINUTE
"""An alert outlives its next repeat by this long, so that a restart of aloof does not resolve it."""
REVIEW_EVERY = SECOND
REVIEW_EACH = SECOND // 200
"""Added for each alert, so that a storm is reviewed less often and costs the same."""
REVIEW_NOTES = 400


class _Reason(Struct):
    """An incident for which an alert fires."""

    notice: Notice
    until: int | None = None
    """None while it is open."""
    is_forgotten: bool = False
    """Whether its stream has dropped it to make room."""

    def holds(self, now: int) -> bool:
        return self.until is None or self.until > now


class _Alert(Struct):
    """An entity's incidents have the same labels, so they share an alert, which fires while any of them holds."""

    labels: dict[str, str]
    starts: int
    reasons: list[_Reason]
    """Oldest first."""
    shown: int | None = None
    """When Alertmanager first accepted it with its newest reason."""

    def over_at(self) -> int | None:
        ends = [reason.until for reason in self.reasons if reason.until is not None]
        return max(ends) if len(ends) == len(self.reasons) else None


def _identity(labels: dict[str, str]) -> bytes:
    return msgspec.json.encode(labels, order="sorted")


class Alerts:
    def __init__(self, receiver: Receiver, saved: bytes | None) -> None:
        url = httpx.URL(receiver.url)
        self._url = str(url.copy_with(path=url.path.rstrip("/").removesuffix(PATH) + PATH))
        self._repeat, self._min_firing = duration(receiver.repeat_every), duration(receiver.min_firing)
        self._patience = duration(receiver.give_up_after)
        alerts = msgspec.msgpack.decode(saved, type=list[_Alert]) if saved else []
        self._alerts = {_identity(alert.labels): alert for alert in alerts}
        self._repeat_at: dict[bytes, int] = {}
        self._posted: dict[bytes, bool] = {}
        """The alerts of the last post, and whether each was firing."""
        self._review_at = 0
        self.changed = False

    def saved(self) -> bytes:
        return msgspec.msgpack.encode(list(self._alerts.values()))

    def room(self) -> int:
        """It is never full, or the events that end alerts could not get in. An entity has two alerts at most."""
        return sys.maxsize

    def take(self, notices: Sequence[Notice], now: int) -> None:
        for notice in notices:
            key = _identity(labels := labels_of(notice))
            if notice.status == "open":
                alert = self._alerts.setdefault(key, _Alert(labels, now, []))
                lasting = [it for it in alert.reasons if it.holds(now)]
                alert.reasons = [*(it for it in lasting if it.notice.id != notice.id), _Reason(notice)]
                alert.shown, self.changed = None, True
                self._repeat_at.pop(key, None)
            elif key in self._alerts:
                for reason in self._alerts[key].reasons:
                    if _is_same(reason.notice, notice):
                        self._revise(reason, notice, now)

    async def review(self, store: Store, now: int) -> None:
        """No event tells of a deleted stream, a level that has returned, or feedback on an incident that has ended."""
        if now < self._review_at:
            return
        self._review_at = now + REVIEW_EVERY + REVIEW_EACH * len(self._alerts)
        by_stream: dict[str, list[_Reason]] = defaultdict(list)
        for alert in self._alerts.values():
            for reason in alert.reasons:
                if reason.holds(now):
                    by_stream[reason.notice.stream].append(reason)
        for stream, reasons in by_stream.items():
            unknown = []
            for start in range(0, len(reasons), REVIEW_NOTES):
                some = reasons[start : start + REVIEW_NOTES]
                notes = await notes_of(store, stream, [it.notice.id + kind for it in some for kind in ("", FEEDBACK)])
                sought = [it for it in some if notes is None or not it.is_forgotten]
                unknown += [reason for reason in sought if not self._follow_notes(reason, notes or {}, now)]
            # A full ledger may have dropped an incident whose new baseline holds. Otherwise the stream was deleted.
            is_full = bool(unknown) and len(await notes_of(store, stream) or ()) >= limits.RESOLVED_INCIDENTS
            for reason in unknown:
                reason.is_forgotten = is_full
                self._end_by(reason, now + BASELINE_FIRES if is_full else now)

    def next_post(self, now: int) -> Post | None:
        self._posted = {}
        for key, alert in self._alerts.items():
            over_at = alert.over_at()
            is_firing = over_at is None or alert.shown is None or now < max(over_at, alert.shown + self._min_firing)
            if not is_firing or now >= self._repeat_at.get(key, 0):
                self._posted[key] = is_firing
                if len(self._posted) == POST_ALERTS:
                    break
        alerts = [self._postable(self._alerts[key], is_firing, now) for key, is_firing in self._posted.items()]
        return Post(self._url, msgspec.json.encode(alerts), {}) if alerts else None

    def delivered(self, now: int) -> None:
        for key, was_firing in self._posted.items():
            if not was_firing:
                self._drop(key)
                continue
            self._repeat_at[key] = now + self._repeat
            if self._alerts[key].shown is None:
                self._alerts[key].shown, self.changed = now, True

    def failed(self, now: int, status: int | None) -> list[IncidentName]:
        """What still fires is never given up."""
        old = [key for key, alert in self._alerts.items() if (alert.over_at() or now) + self._patience <= now]
        return [(reason.notice.stream, reason.notice.id) for key in old for reason in self._drop(key).reasons]

    def _drop(self, key: bytes) -> _Alert:
        self._repeat_at.pop(key, None)
        self.changed = True
        return self._alerts.pop(key)

    def _follow_notes(self, reason: _Reason, notes: dict[str, bytes], now: int) -> bool:
        """False if they lack the incident."""
        known = reason.notice
        if known.id not in notes:
            return False
        is_accepted = notes.get(known.id + FEEDBACK) == b"normal"
        info = incident_info(unpack(notes[known.id], Incident), known.stream, "normal" if is_accepted else None)
        if is_same := _is_same(known, notice := notice_of(known.stream, info, known.fields, known.url)):
            self._revise(reason, notice, now)
        return is_same

    def _revise(self, reason: _Reason, notice: Notice, now: int) -> None:
        reason.notice = notice
        if notice.ending:
            holds = notice.ending == "new_baseline" and not notice.returned and notice.feedback != "normal"
            self._end_by(reason, now + BASELINE_FIRES if holds else now)

    def _end_by(self, reason: _Reason, until: int) -> None:
        if reason.holds(until):
            reason.until, self.changed = until, True

    def _postable(self, alert: _Alert, is_firing: bool, now: int) -> dict[str, Any]:
        lasting = [it for it in alert.reasons if it.holds(now)] or alert.reasons
        return {
            "labels": alert.labels,
            "annotations": annotations_of(lasting[-1].notice),
            "generatorURL": lasting[-1].notice.url,
            "startsAt": rfc3339(min(alert.starts, now)),
            "endsAt": rfc3339(now + self._repeat + LIFETIME if is_firing else now),
        }


def _is_same(one: Notice, other: Notice) -> bool:
    """A stream that is deleted and made again uses its ids again."""
    return (one.id, one.began) == (other.id, other.began)
