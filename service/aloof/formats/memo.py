"""What was worked out about a series, kept because the same ones come with every scrape."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

MOST_BYTES = 64 * 2**20
_ITEM_BYTES = 300
"""A place in the table, and the objects of a key and a value without their text."""


class Memo(dict[K, V]):
    """Starts afresh when it is full."""

    _size = 0

    def keep(self, key: K, value: V, size: int) -> V:
        """`size` is that of the text in both."""
        if self._size > MOST_BYTES:
            self.clear()
            self._size = 0
        self._size += _ITEM_BYTES + size
        self[key] = value
        return value
