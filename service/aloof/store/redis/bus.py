"""Messages between the processes that share a Redis. They are not stored, so any of them may be lost."""

from collections.abc import AsyncGenerator
from typing import Any

from redis import exceptions

from aloof.model.errors import Unavailable, UnfitStore
from aloof.store.redis.keys import EVENT_KEYS
from aloof.store.redis.link import Link


class Bus:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._prefix = ""

    async def listen(self, *channels: str) -> AsyncGenerator[bytes | None, None]:
        """Gives None once it is subscribed, and then each message. Raises `Unavailable` or `UnfitStore`."""
        connection = await self._link.dedicated(EVENT_KEYS[0])
        self._prefix = f"{EVENT_KEYS[0]}:{connection.db}:replica:"  # All of a server's databases share its channels.
        try:
            await connection.send_command("SSUBSCRIBE", *(self._prefix + channel for channel in channels))
            while True:
                reply: Any = await connection.read_response()
                kind, _, content = reply
                if kind == b"smessage":
                    yield content
                elif kind != b"ssubscribe":  # The slot has moved to another node.
                    return
                elif content == len(channels):
                    yield None
        except exceptions.NoPermissionError:
            raise UnfitStore("Redis denies this user its channels.", "Grant the user &aloof:*.") from None
        except (exceptions.RedisError, OSError):
            raise Unavailable("The connection for messages between replicas broke.", "Try again shortly.") from None
        finally:
            await connection.disconnect(nowait=True)

    async def publish(self, channel: str, message: bytes) -> int:
        """Returns how many processes listen."""
        return int(await self._link.call("SPUBLISH", self._prefix + channel, message))
