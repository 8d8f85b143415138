"""Whether a Redis server can be trusted with the data. It asks INFO, since managed servers have no CONFIG."""

import re

from aloof.model.errors import UnfitStore
from aloof.store.base import FORMAT_VERSION
from aloof.store.redis import scripts
from aloof.store.redis.keys import FORMAT_KEY
from aloof.store.redis.link import Link
from aloof.store.rules import require_format

OLDEST_MAJOR_VERSION = 7  # The first with script flags.


async def require_fit(link: Link, description: str, accept_data_loss: bool) -> None:
    info = await link.call("INFO", probe=True)
    require_safe_settings(info.decode(errors="replace"), description, accept_data_loss)
    stored = await link.run(scripts.FORMAT, [FORMAT_KEY], FORMAT_VERSION, probe=True)
    require_format(description, stored.decode(errors="replace"))


def require_safe_settings(info: str, description: str, accept_data_loss: bool) -> None:
    def setting(name: str) -> str:
        found = re.search(rf"\n{name}:(\S*)", info)
        return found[1] if found else ""

    server = f"Redis at {description}"
    version, policy = setting("redis_version"), setting("maxmemory_policy")
    major = version.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_MAJOR_VERSION:
        raise UnfitStore(f"{server} is version {version}.", f"Upgrade it to {OLDEST_MAJOR_VERSION}.0 or newer.")
    if setting("cluster_enabled") == "1":
        raise UnfitStore(f"{server} is part of a cluster.", "Use a server with `cluster-enabled no`.")
    if policy.startswith("allkeys-"):
        raise UnfitStore(
            f"{server} has the eviction policy {policy}, which would discard parts of streams when memory is short.",
            "Set `maxmemory-policy noeviction`.",
        )
    if setting("aof_enabled") != "1" and not accept_data_loss:
        raise UnfitStore(
            f"{server} has no append-only file, so a restart would lose acknowledged points.",
            "Set `appendonly yes`, or accept that loss with --accept-data-loss or ALOOF_ACCEPT_DATA_LOSS=1.",
        )
