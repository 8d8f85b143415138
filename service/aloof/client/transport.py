"""Requests, and when to repeat them."""

import random
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import msgspec

from aloof.client.errors import ClientError

T = TypeVar("T")

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 15.0
LONGEST_RETRY_AFTER = 300.0
"""Told to wait longer, the client gives up."""
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.UnsupportedProtocol)
_PASSING = {408, 429, 502, 503, 504}


def authorization(api_key: str) -> dict[str, str]:
    """Checked here, because the HTTP library's complaint about a header would quote it."""
    if not re.fullmatch(r"[!-~]+", api_key := api_key.strip()):
        raise ValueError("an API key is one word in ASCII")
    return {"Authorization": f"Bearer {api_key}"}


class Transport:
    def __init__(self, http: httpx.Client, retries: int) -> None:
        self.http, self._retries = http, retries

    def request(self, method: str, path: str, query: Mapping[str, object] = {}, **parts: Any) -> httpx.Request:
        params: dict[str, Any] = {name: value for name, value in query.items() if value is not None}
        return self.http.build_request(method, path, params=params, **parts)

    def send(self, request: httpx.Request, *, writes: bool = False, stream: bool = False) -> httpx.Response:
        """A request that `writes` is repeated only if it has a key, or cannot have reached the service."""
        in_doubt, pauses = False, _pauses(self._retries)
        while True:
            asked = 0.0
            try:
                response = self.http.send(request, stream=stream)
                if response.is_success:
                    return response
                response.read()
            except httpx.RequestError as failure:
                error = ClientError(f"The service did not answer: {failure!r}.", "Check its address, and that it runs.")
                passing = not isinstance(failure, httpx.UnsupportedProtocol | httpx.LocalProtocolError)
                in_doubt |= writes and not isinstance(failure, _NEVER_SENT)
            else:
                error, passing, asked = ClientError.of(response), response.status_code in _PASSING, _asked(response)
                in_doubt |= writes and response.is_server_error
            safe = not in_doubt or "Idempotency-Key" in request.headers
            if not (passing and safe) or asked > LONGEST_RETRY_AFTER or (pause := next(pauses, None)) is None:
                error.in_doubt = in_doubt
                raise error
            time.sleep(max(pause, asked))

    def fetch(self, kind: type[T], request: httpx.Request, *, writes: bool = False) -> T:
        response = self.send(request, writes=writes)
        try:
            return msgspec.json.decode(response.content, type=kind)
        except msgspec.DecodeError as failure:
            error = ClientError.of(response)
            error.in_doubt = writes
            raise error from failure

    def messages(self, path: str, query: Mapping[str, object], cursor: str) -> Iterator[tuple[str, str, bytes]]:
        """Server-sent events as cursor, type and data, for ever. A broken connection resumes from the cursor."""
        while True:
            request = self.request("GET", path, query, headers={"Last-Event-ID": cursor})
            response, rest = self.send(request, stream=True), b""
            try:
                with suppress(httpx.TransportError):
                    for chunk in response.iter_bytes():  # As text, lines would also end at a label's U+2028.
                        *blocks, rest = (rest + chunk).split(b"\n\n")
                        for block in blocks:
                            fields = dict(line.partition(b": ")[::2] for line in block.split(b"\n"))
                            cursor = fields.get(b"id", b"").decode() or cursor
                            if b"data" in fields:
                                yield cursor, fields.get(b"event", b"message").decode(), fields[b"data"]
            finally:
                response.close()
            time.sleep(FIRST_PAUSE)


def _pauses(retries: int) -> Iterator[float]:
    """Jitter keeps clients that failed together from coming back together."""
    pause = FIRST_PAUSE
    for _ in range(retries):
        yield pause * random.uniform(0.5, 1.0)
        pause = min(2 * pause, LONGEST_PAUSE)


def _asked(response: httpx.Response) -> float:
    """The seconds of Retry-After, which is a number or a date."""
    text = response.headers.get("Retry-After", "0")
    try:
        return float(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    except ValueError:
        return 0.0
