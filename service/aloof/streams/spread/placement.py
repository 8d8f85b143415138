"""Which replica scores which shard."""

import hashlib
from collections import Counter
from functools import lru_cache
from itertools import product

from aloof.streams.shards import place_of, stream_of


def scorer_of(shard: str, replicas: tuple[str, ...]) -> str:
    at, shards = place_of(shard)
    return _placed(stream_of(shard), shards, replicas)[at]


@lru_cache(maxsize=1024)
def _placed(stream: str, shards: int, replicas: tuple[str, ...]) -> dict[int, str]:
    """Rendezvous hashing, so that few shards move when a replica comes or goes, but with even shares."""
    pairs = sorted(
        product(range(shards), replicas), key=lambda pair: hashlib.sha256(f"{stream}{pair}".encode()).digest()
    )
    placed: dict[int, str] = {}
    held: Counter[str] = Counter()
    for share in (shards // len(replicas), shards // len(replicas) + 1):
        for at, replica in pairs:
            if at not in placed and held[replica] < share:
                placed[at] = replica
                held[replica] += 1
    return placed
