"""The outbox of a webhook or of Slack: changes that come close together go out as one notification."""

import secrets
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import NamedTuple

import msgspec
from msgspec import Struct

from aloof.model.times import duration
from aloof.notify.config import Receiver
from aloof.notify.notices import Notice
from aloof.notify.outbox import IncidentName, Post
from aloof.store.base import Store


class Notification(Struct, frozen=True):
    """Saved before its first try, so that every try has the same id and body."""

    id: str
    made: int
    body: bytes
    incidents: list[IncidentName]
    notices: list[Notice] = msgspec.field(default_factory=list)
    """To make smaller ones of, should it be too large."""


class Format(NamedTuple):
    capacity: int
    """The most notices in a notification."""
    body: Callable[[Sequence[Notice], int], bytes]
    headers: Callable[[Receiver, Notification, int], dict[str, str]]


class _State(Struct):
    gathered: list[Notice] = msgspec.field(default_factory=list)
    since: int = 0
    sealed: Notification | None = None
    most: int | None = None
    """Notices in a notification, from when one was too large until all that were gathered have gone."""


class Digests:
    def __init__(self, receiver: Receiver, form: Format, saved: bytes | None) -> None:
        self._receiver, self._form = receiver, form
        self._state = msgspec.msgpack.decode(saved, type=_State) if saved else _State()
        self.changed = False

    def saved(self) -> bytes:
        return msgspec.msgpack.encode(self._state)

    def room(self) -> int:
        return self._form.capacity - len(self._state.gathered)

    def take(self, notices: Sequence[Notice], now: int) -> None:
        if not self._state.gathered:
            self._state.since = now
        self._state.gathered += notices
        self.changed = True

    async def review(self, store: Store, now: int) -> None:
        """These receivers follow the events alone."""

    def next_post(self, now: int) -> Post | None:
        state = self._state
        is_ripe = now >= state.since + duration(self._receiver.group_wait) or self.room() <= 0
        if state.gathered and is_ripe and not state.sealed:
            some = state.gathered[: state.most or self._form.capacity]
            names = [(notice.stream, notice.id) for notice in some]
            state.sealed = Notification(f"msg_{secrets.token_hex(16)}", now, self._form.body(some, now), names, some)
            state.gathered, self.changed = state.gathered[len(some) :], True
            state.most = state.most if state.gathered else None
        if not state.sealed:
            return None
        return Post(self._receiver.url, state.sealed.body, self._form.headers(self._receiver, state.sealed, now))

    def delivered(self, now: int) -> None:
        self._state.sealed, self.changed = None, True

    def failed(self, now: int, status: int | None) -> list[IncidentName]:
        state, sealed = self._state, self._state.sealed
        assert sealed
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and len(sealed.notices) > 1:
            state.gathered, state.most = sealed.notices + state.gathered, len(sealed.notices) // 2
            state.sealed, state.since, self.changed = None, 0, True
            return []
        is_hopeless = status in (HTTPStatus.GONE, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        if not is_hopeless and now < sealed.made + duration(self._receiver.give_up_after):
            return []
        state.sealed, self.changed = None, True
        return sealed.incidents
