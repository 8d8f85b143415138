"""Whether a Redis server can be trusted with the data. It asks INFO, since managed servers have no CONFIG."""

import re

from aloof.model.errors import UnfitStore
from aloof.store.base import FORMAT_VERSION
from aloof.store.batching import together
from aloof.store.redis import scripts
from aloof.store.redis.address import Address
from aloof.store.redis.faults import is_a_cluster_node, is_a_sentinel
from aloof.store.redis.keys import CHECK_CHANNEL, FORMAT_KEY
from aloof.store.redis.link import Link
from aloof.store.redis.pipe import Pipe
from aloof.store.rules import require_format

OLDEST_MAJOR_VERSION = 7  # The first with script flags.


async def require_fit(link: Link, description: str, accept_data_loss: bool) -> None:
    """Nothing is written until every primary has passed, and no pipe is trusted again until all of it has."""

    async def examine(primary: Pipe) -> None:
        info = await primary.probe("INFO")
        require_safe_settings(info.decode(errors="replace"), primary.address, accept_data_loss)
        await primary.probe("EVAL", scripts.WRITABLE.source, 0)

    primaries = await link.find_primaries()
    await together(map(examine, primaries))
    stored = await link.run(scripts.FORMAT, [FORMAT_KEY], FORMAT_VERSION, probe=True)
    require_format(description, stored.decode(errors="replace"))
    await link.call("SPUBLISH", CHECK_CHANNEL, "", probe=True)  # An ACL grants channels apart from keys.
    for primary in primaries:
        primary.fault = None


def require_safe_settings(info: str, address: Address, accept_data_loss: bool) -> None:
    def setting(name: str) -> str:
        found = re.search(rf"\n{name}:(\S*)", info)
        return found[1] if found else ""

    server = f"Redis at {address.description}"
    version, policy = setting("redis_version"), setting("maxmemory_policy")
    major = version.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_MAJOR_VERSION:
        raise UnfitStore(f"{server} is version {version}.", f"Upgrade it to {OLDEST_MAJOR_VERSION}.0 or newer.")
    if setting("cluster_enabled") == "1" and address.topology != "cluster":
        raise is_a_cluster_node(address)
    if setting("redis_mode") == "sentinel":
        raise is_a_sentinel(address)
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
