"""The key layout. Changing any of it changes the format version."""

import zlib
from functools import lru_cache

PARTITIONS = 64

FORMAT_KEY = "aloof:format"
EVENT_KEYS = ("aloof:{events}", "aloof:{events}:relay")
INCIDENT_KEYS = ("aloof:{events}:incidents", "aloof:{events}:incidents:relay")
ANNOUNCED_KEY = "aloof:{events}:announced"
RECEIVERS_KEY = "aloof:{events}:receivers"
CHECK_CHANNEL = "aloof:{events}:check"

# In the order in which lua/_log.lua names them.
LOG_PARTS = (
    "log",
    "heads",
    "bodies",
    "blobs",
    "staged",
    "claims",
    "claim-order",
    "replies",
    "reply-order",
    "aside",
    "notes",
)
SHARED_PARTS = ("summaries", "unfinished", "outbox", "parcels", "due")


def partition_of(log: str) -> int:
    return zlib.crc32(log.encode()) % PARTITIONS


def partition_key(partition: int, part: str) -> str:
    return f"aloof:{{{partition:02}}}:{part}"


@lru_cache(maxsize=1024)
def log_keys(log: str) -> tuple[str, ...]:
    """The name comes last, where braces and colons in it can change neither the slot nor the meaning of a key."""
    partition = partition_of(log)
    parts = (*(f"{part}:{log}" for part in LOG_PARTS), *SHARED_PARTS)
    return tuple(partition_key(partition, part) for part in parts)


def history_keys(log: str) -> tuple[str, ...]:
    """For the scripts that also know of deletions."""
    return (*log_keys(log), partition_key(partition_of(log), "deleted"))


def upload_keys(log: str) -> tuple[str, ...]:
    return (*log_keys(log), partition_key(partition_of(log), "uploads"))


def published_key(partition: int) -> str:
    return f"aloof:{{events}}:published:{partition:02}"


def outbox_keys(partition: int) -> tuple[str, ...]:
    return tuple(partition_key(partition, part) for part in ("outbox", "parcels", "relayed"))


def receiver_key(receiver: str) -> str:
    return f"aloof:{{events}}:receiver:{receiver}"
