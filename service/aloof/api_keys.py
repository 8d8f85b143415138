"""API keys and their scopes. Only a key's digest is kept, and no message here quotes a key."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Literal, get_args

KeyScope = Literal["read", "write", "admin"]
SCOPES: frozenset[KeyScope] = frozenset(get_args(KeyScope))
ADVISED_LENGTH = 16


@dataclass(frozen=True)
class ApiKey:
    digest: bytes = field(repr=False)
    scopes: frozenset[KeyScope]
    is_short: bool = False


def digest_of(key: bytes) -> bytes:
    """Digests are of one length, so comparing them does not give away a key's."""
    return hashlib.sha256(key).digest()


def read_keys(text: str) -> tuple[ApiKey, ...]:
    """Reads `KEY1,KEY2:read,KEY3:read+write`. A new line also separates keys, and one that starts with # is skipped."""
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    entries = [entry.strip() for line in lines for entry in line.split(",") if entry.strip()]
    if not entries:
        raise ValueError("it holds no key")
    return distinct(tuple(_read_key(entry, place) for place, entry in enumerate(entries, 1)))


def distinct(keys: tuple[ApiKey, ...]) -> tuple[ApiKey, ...]:
    if len({key.digest for key in keys}) < len(keys):
        raise ValueError("a key is given twice; give it once, with its scopes joined as in KEY:read+write")
    return keys


def _read_key(entry: str, place: int) -> ApiKey:
    key, colon, named = entry.partition(":")
    if not re.fullmatch(r"[!-~]+", key):
        raise ValueError(f"key {place} is empty, or has a space or a character beyond ASCII")
    names = set(named.split("+")) if colon else {"admin"}
    if not names <= SCOPES:
        raise ValueError(f"after the colon of key {place} come its scopes: read, write or admin, joined by +")
    scopes = frozenset(scope for scope in SCOPES if scope in names or "admin" in names)
    return ApiKey(digest_of(key.encode()), scopes, len(key) < ADVISED_LENGTH)
