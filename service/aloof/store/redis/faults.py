"""What went wrong with Redis, in words for an operator, and with no password."""

from redis import exceptions

from aloof.model.errors import AloofError, Unavailable, UnfitStore
from aloof.store.redis.address import FORMS, Address

GRANTS = "~aloof:* &aloof:* +@all -@admin"
SENTINEL_GRANTS = "+sentinel|master +sentinel|get-master-addr-by-name"


def explain(error: Exception, address: Address, password: str | None) -> AloofError:
    server, text = f"Redis at {address.description}", str(error)
    detail = (text.replace(password, "***") if password else text).rstrip(". ")
    match error:
        case exceptions.AuthenticationError():
            return UnfitStore(
                f"{server} refused the user name or password.",
                f"Give the right ones in the store's URL, as {FORMS[address.topology]}.",
            )
        case exceptions.NoPermissionError():
            grants = SENTINEL_GRANTS if "'sentinel" in text else GRANTS
            return UnfitStore(f"{server} denied a command: {detail}.", f"Grant the user {grants}.")
        case exceptions.ConnectionError() if "CERTIFICATE_VERIFY_FAILED" in text:
            return UnfitStore(
                f"{server} has a certificate that cannot be trusted: {detail}.",
                "Name its authority with ?ssl_ca_certs=FILE, and see that it covers this host name or address.",
            )
        case exceptions.ResponseError() if "DB index" in text:
            return UnfitStore(f"{server} has no such database.", "End the store's URL with /0.")
        case exceptions.ResponseError() if "not allowed in cluster mode" in text:
            return is_a_cluster_node(address)
        case exceptions.ResponseError() if "cluster support disabled" in text:
            return UnfitStore(f"{server} is not part of a cluster.", f"Write the store's URL as {FORMS['']}.")
        case exceptions.ResponseError() if "unknown command 'SENTINEL'" in text:
            return UnfitStore(f"{server} is not a sentinel.", "List the sentinels in the URL, usually on port 26379.")
        case exceptions.ResponseError() if "No such master" in text:
            return UnfitStore(
                f"{server} knows no master named {address.master!r}.", "Use the name in its `sentinel monitor` line."
            )
        case exceptions.OutOfMemoryError():
            return Unavailable(f"{server} is full.", "Raise its maxmemory, or delete streams.")
        case TimeoutError():
            return Unavailable(f"{server} does not answer.", "Try again shortly.")
        case _:
            return Unavailable(f"{server} is unavailable: {detail}.", "Try again shortly.")


def is_a_cluster_node(address: Address) -> UnfitStore:
    return _wants_another_url(address, "part of a cluster", "cluster", "")


def is_a_sentinel(address: Address) -> UnfitStore:
    return _wants_another_url(address, "a sentinel", "sentinel", "/MASTER")


def _wants_another_url(address: Address, what: str, topology: str, path: str) -> UnfitStore:
    scheme, _, place, *_ = address.description.split("/")
    url = f"{'rediss' if scheme.startswith('rediss') else 'redis'}+{topology}://{place or 'HOST:PORT'}{path}"
    return UnfitStore(
        f"Redis at {address.description} is {what}.", f"Use {url}, with any user, password and options as before."
    )
