"""What a request is told about an entry that is in the log."""

from collections.abc import Awaitable, Callable

from aloof.model.errors import Conflict, InvalidInput, SetAside, Unavailable
from aloof.model.packing import unpack_reply
from aloof.store.base import Claim, Receipt, Store
from aloof.streams.applying import Applied


def first_reply(applied: Applied | None) -> bytes:
    if applied is None:
        raise Unavailable(
            "The stream's log changed while the request was being scored, so it may or may not have counted.",
            "Send it again with the same Idempotency-Key.",
        )
    if applied.reply is None:
        raise SetAside(
            "The request kept crashing the scorer, and was set aside. The stream goes on without it.",
            "Do not send it again. Please report this as a bug, with the service's log.",
        )
    return applied.reply


async def repeated_reply(
    store: Store, name: str, claim: Claim, receipt: Receipt, catch_up: Callable[[], Awaitable[object]]
) -> bytes:
    if receipt.fingerprint != claim.fingerprint:
        raise InvalidInput(
            "This key was used for a different request.", "Give each request its own key.", field="Idempotency-Key"
        )
    reply = receipt.reply
    if reply is None:  # It may only be waiting for its commit.
        await catch_up()
        reply = (await store.recall(name, claim.key) or receipt).reply
    if reply is None:
        raise Conflict(
            "This request was stored before. Its reply is no longer kept, or it was set aside.",
            "Do not send it again. Look for its verdicts in the stream's history.",
            field="Idempotency-Key",
        )
    return unpack_reply(reply)
