"""The outbox of a webhook or of Slack: changes that come close together go out as one notification."""

import secrets
from collections.abc import Callable, Sequence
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


class Format(NamedTuple):
    capacity: int
    """The most notices in a notification."""
    body: Callable[[Sequence[Notice], int], bytes]
    headers: Callable[[Receiver, Notification, int], dict[str, str]]


class _State(Struct):
    gathered: list[Notice] = msgspec.field(default_factory=list)
    since: int = 0
    sealed: Notification | None = None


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
            names = [(notice.stream, notice.id) for notice in state.gathered]
            state.sealed = Notification(
                f"msg_{secrets.token_hex(16)}", now, self._form.body(state.gathered, now), names
            )
            state.gathered, self.changed = [], True
        if not state.sealed:
            return None
        return Post(self._receiver.url, state.sealed.body, self._form.headers(self._receiver, state.sealed, now))

    def delivered(self, now: int) -> None:
        self._state.sealed, self.changed = None, True

    def failed(self, now: int, for_good: bool) -> list[IncidentName]:
        sealed = self._state.sealed
        assert sealed
        if not for_good and now < sealed.made + duration(self._receiver.give_up_after):
            return []
        self._state.sealed, self.changed = None, True
        return sealed.incidents
