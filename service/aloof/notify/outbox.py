"""What a courier needs from each type of receiver. Times are on the wall clock."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from aloof.notify.notices import Notice
from aloof.store.base import Store

IncidentName = tuple[str, str]
"""A stream, and an incident's id."""


class Post(NamedTuple):
    url: str
    body: bytes
    headers: dict[str, str]


class Outbox(Protocol):
    """What one receiver is still owed."""

    changed: bool
    """Set when there is something to save. The courier clears it."""

    def saved(self) -> bytes:
        """What its constructor takes to go on from here."""

    def room(self) -> int:
        """How many more notices it takes. The others wait in the store's feed."""

    def take(self, notices: Sequence[Notice], now: int) -> None: ...

    async def review(self, store: Store, now: int) -> None:
        """Look for changes that no event tells of."""

    def next_post(self, now: int) -> Post | None: ...

    def delivered(self, now: int) -> None:
        """The last post was accepted."""

    def failed(self, now: int, status: int | None) -> list[IncidentName]:
        """The last post was not, with this HTTP status if there was an answer. Returns what is given up."""
