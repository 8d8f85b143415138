"""One try at a post, and how long to wait after a failure."""

import asyncio
import logging
import random
import ssl
from typing import NamedTuple

import httpx

from aloof import __version__
from aloof.notify.outbox import Post

TIMEOUT_SECONDS = 15.0
FIRST_WAIT_SECONDS = 1.0
LONGEST_RETRY_AFTER = 3600


class Failure(NamedTuple):
    reason: str
    """Quotes neither the URL nor the reply, which may echo it."""
    status: int | None = None
    retry_after: int = 0


def open_client() -> httpx.AsyncClient:
    logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log each URL.
    return httpx.AsyncClient(
        headers={"content-type": "application/json", "user-agent": f"aloof/{__version__}"},
        verify=ssl.create_default_context(),
        follow_redirects=False,
        trust_env=False,
        timeout=None,
    )


async def send(client: httpx.AsyncClient, post: Post) -> Failure | None:
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            client.stream("POST", post.url, content=post.body, headers=post.headers) as reply,
        ):
            if reply.is_success:
                return None
            asked = reply.headers.get("retry-after", "")[:9]
            wait = min(int(asked), LONGEST_RETRY_AFTER) if asked.isdecimal() else 0
            return Failure(f"HTTP {reply.status_code}", reply.status_code, wait)
    except TimeoutError:
        return Failure(f"no answer in {TIMEOUT_SECONDS:g} s")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return Failure(_root_cause(error))


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return type(error).__name__


def backoff(failures: int, longest: float) -> float:
    """In seconds, after so many failures on end."""
    return min(FIRST_WAIT_SECONDS * 2.0 ** min(failures - 1, 20), longest) * random.uniform(0.75, 1)
