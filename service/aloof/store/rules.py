"""Refusals that both stores make in the same words."""

from collections.abc import Sequence
from itertools import pairwise

from aloof.model.errors import Unavailable, UnfitStore
from aloof.store.base import FORMAT_VERSION, Diverged, Outcome

IMPORTING = "-1"
"""Stands for the format version, as its first word, until an import has finished."""


class UnfinishedImport(UnfitStore):
    """Only another import may use the store."""


def no_store(description: str) -> UnfitStore:
    return UnfitStore(f"There is no aloof store at {description}.", "Give --store the URL that the service uses.")


def not_empty(description: str) -> UnfitStore:
    return UnfitStore(f"The store at {description} already has data.", "Import into a new file or an empty Redis.")


def not_open(description: str) -> Unavailable:
    return Unavailable(f"The store at {description} is not open.", "Try again once the service is ready.")


def require_format(description: str, version: str) -> None:
    if version.partition(" ")[0] == IMPORTING:
        raise UnfinishedImport(
            f"An import into the store at {description} has not finished.",
            "Wait for it, or run `aloof import` again if it was interrupted.",
        )
    if version != str(FORMAT_VERSION):
        raise UnfitStore(
            f"The store at {description} holds format {version}, and this aloof reads format {FORMAT_VERSION}.",
            "Run the version of aloof that wrote it, or point this one at an empty store.",
        )


def require_consecutive(outcomes: Sequence[Outcome]) -> None:
    if len(outcomes) > 1 and any(
        later.cursor.position != earlier.cursor.position + 1 for earlier, later in pairwise(outcomes)
    ):
        raise Diverged
