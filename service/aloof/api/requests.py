"""Reading what requests carry."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Literal, TypeVar

from fastapi import Depends, Path, Query, Request, Response
from fastapi.dependencies.models import Dependant
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from aloof.formats.json_bodies import parse_json
from aloof.formats.one_point import flat_object
from aloof.formats.read import read_table
from aloof.formats.table import ReadOptions, Table
from aloof.formats.times import parse_time
from aloof.model import limits
from aloof.model.batch import Labels
from aloof.model.errors import AloofError, InvalidInput, TooLarge, Unreadable, UnsupportedFormat
from aloof.store.base import Claim
from aloof.streams.runtime import Runtime

INLINE_BYTES = 4096
"""Reading a body this small takes less time than handing it to a thread."""
JOINED_BYTES, HASHED_BYTES = 2**20, 2**18
"""The same for copying one, and for hashing one."""
REPLY_PART = 2**18
_HEADERS = "aloof.headers"

T = TypeVar("T")

NAME_CHARACTER = r"[^\x00-\x1f\x7f\ufffd]"
StreamName = Annotated[
    str,
    Path(
        max_length=limits.NAME_LENGTH,
        pattern=f"^{NAME_CHARACTER}+$",
        description="Any text without a slash or a control character.",
        openapi_examples={"example": {"value": "web"}},
    ),
]
Explain = Annotated[bool, Query(description="Explain every point, not only outliers.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, Query(description="Settles dates such as 03/04/2026.")]
Decimal = Annotated[Literal["point", "comma"] | None, Query(description="Settles numbers such as 1,234.")]
Having = Annotated[
    list[str] | None, Query(alias="label", description="Only entities with this label, as `host=a`. May be repeated.")
]


class Json(Response):
    """JSON that is already encoded."""

    media_type = "application/json"

    def __init__(self, body: bytes, status_code: int = 200) -> None:
        self.body, self.status_code, self.background = body, status_code, None
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A long one goes out in parts, between which other requests have their turns."""
        body, start = self.body, 0
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        while start + REPLY_PART < len(body):
            await send(
                {"type": "http.response.body", "body": body[start : (start := start + REPLY_PART)], "more_body": True}
            )
            await asyncio.sleep(0)
        await send({"type": "http.response.body", "body": body[start:]})


def _parameters_of(dependant: Dependant) -> list[str]:
    inner = (name for dependency in dependant.dependencies for name in _parameters_of(dependency))
    return [*(parameter.alias for parameter in dependant.query_params), *inner]


async def _refuse_unknown_parameters(request: Request) -> None:
    known = _parameters_of(request.scope["route"].dependant)
    for name in request.query_params:
        if name not in known:
            remedy = f"This route takes {', '.join(known) or 'none'}."
            if "label" in known:
                remedy += " Select entities as in label=host=a."
            raise InvalidInput("There is no such parameter.", remedy, field=name[:80])


STRICT = [Depends(_refuse_unknown_parameters)]
"""For routes on which a misspelt filter would otherwise reach everything."""


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


def _headers_of(request: Request) -> dict[bytes, bytes]:
    """The first of each name, as `request.headers` gives, but at a fraction of its cost."""
    if (headers := request.scope.get(_HEADERS)) is None:
        headers = request.scope[_HEADERS] = dict(reversed(request.scope["headers"]))
    return headers


def read_body(
    request: Request, most: int = limits.BODY_BYTES, remedy: str = "Send the points in several requests."
) -> Awaitable[bytes]:
    sent = _headers_of(request).get(b"content-encoding")
    if sent is not None and (encoding := sent.decode("latin-1").lower()) != "identity":
        raise UnsupportedFormat(
            f"The Content-Encoding {encoding[:40]!r} is not read here.", "Send the body uncompressed."
        )
    return read_bytes(request, most, remedy)


async def read_bytes(request: Request, most: int, remedy: str) -> bytes:
    """The body as it was sent."""
    parts: list[bytes] = []
    size = int(_headers_of(request).get(b"content-length", 0))
    if size <= most:
        size, has_more = 0, True
        while has_more and size <= most:
            if (message := await request.receive())["type"] == "http.disconnect":
                raise ClientDisconnect
            parts.append(part := message.get("body", b""))
            size, has_more = size + len(part), message.get("more_body", False)
    if size > most:
        raise TooLarge(f"This body can be at most {most // 2**20} MiB.", remedy)
    return b"".join(parts) if size <= JOINED_BYTES else await _in_thread(request, b"".join, parts)


def _in_thread(request: Request, work: Callable[..., T], *arguments: object) -> Awaitable[T]:
    return runtime_of(request).workers.run(partial(work, *arguments))


async def read_points(request: Request, body: bytes, options: ReadOptions) -> Table:
    media_type = _headers_of(request).get(b"content-type", b"").decode("latin-1")
    if len(body) <= INLINE_BYTES:
        return flat_object(body, media_type, options) or read_table(body, media_type, options)
    return await _in_thread(request, read_table, body, media_type, options)


async def read_settings(request: Request) -> object:
    return settings_of(await read_body(request, limits.CONFIG_BYTES, "Send only settings here, and points to /points."))


def settings_of(body: bytes) -> object:
    try:
        return parse_json(body.decode("utf-8-sig").strip() or "{}")
    except ValueError as failure:
        raise Unreadable(f"The settings are not JSON: {failure}.", "Send a JSON object.") from None


async def claim_of(request: Request, body: bytes, options: ReadOptions, route: str) -> Claim | None:
    """The route and options are part of the request, because they change what its body means."""
    if (sent := _headers_of(request).get(b"idempotency-key")) is None:
        return None
    if not 0 < len(key := sent.decode("latin-1").strip('"')) <= limits.NAME_LENGTH:
        raise InvalidInput(
            f"A key has 1 to {limits.NAME_LENGTH} characters.", "Use a UUID for each request.", field="Idempotency-Key"
        )
    fingerprint = hashlib.sha256(f"{route} {options.date_order} {options.decimal} ".encode())
    if len(body) <= HASHED_BYTES:
        fingerprint.update(body)
    else:
        await _in_thread(request, fingerprint.update, body)
    return Claim(hashlib.sha256(key.encode()).hexdigest()[:32], fingerprint.hexdigest()[:32])


def labels_of(having: list[str] | None) -> Labels:
    if not all("=" in label for label in having or ()):
        raise InvalidInput("A label needs a name and a value.", "Write it as label=host=a.", field="label")
    return tuple((name, value) for name, _, value in (label.partition("=") for label in having or ()))


def time_of(parameter: str, text: str | None, otherwise: int) -> int:
    try:
        # In a query, the plus of a zone such as +01:00 reads as a space.
        return parse_time(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)) if text else otherwise
    except AloofError as error:
        raise InvalidInput(error.cause, error.remedy, field=parameter) from None
