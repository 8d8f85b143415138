"""Refusals that both stores make in the same words."""

from collections.abc import Sequence
from itertools import pairwise

from aloof.model.errors import Unavailable, UnfitStore
from aloof.store.base import FORMAT_VERSION, Diverged, Outcome


def not_open(description: str) -> Unavailable:
    return Unavailable(f"The store at {description} is not open.", "Try again once the service is ready.")


def require_format(description: str, version: str) -> None:
    if version != str(FORMAT_VERSION):
        raise UnfitStore(
            f"The store at {description} holds format {version}, and this aloof reads format {FORMAT_VERSION}.",
            "Run the version of aloof that wrote it, or point this one at an empty store.",
        )


def require_consecutive(outcomes: Sequence[Outcome]) -> None:
    if any(later.cursor.position != earlier.cursor.position + 1 for earlier, later in pairwise(outcomes)):
        raise Diverged
