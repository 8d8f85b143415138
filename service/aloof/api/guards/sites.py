"""Keeps out other sites' pages, which reach whatever their visitor's browser can."""

import re
import socket
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import Message, Scope, Send

from aloof.model.errors import Forbidden
from aloof.settings import Settings, is_loopback

Headers = dict[bytes, bytes]

_NOT_IN_PUBLIC_DNS = re.compile(r"[^.]+|[0-9.]+|.*:.*|.*\.(internal|local|localhost|home\.arpa)")
"""One word, an IPv4 or IPv6 address, or a name that is reserved for private use."""


class Sites:
    def __init__(self, settings: Settings) -> None:
        external = urlsplit(settings.external_url or "")
        self._origin = f"{external.scheme}://{external.netloc}".encode()
        self._names = {external.hostname, socket.gethostname().lower() if settings.allow_anonymous else None}
        self._has_keys, self._is_public = bool(settings.api_keys), settings.allow_anonymous

    def check_host(self, scope: Scope, headers: Headers) -> None:
        """A site can point its own name at this address, and its pages then count as ours. They still lack a key."""
        if self._has_keys or b"host" not in headers:
            return
        name, is_local = _read_host(headers[b"host"])
        if is_local or name in self._names or name == (scope.get("server") or [None])[0]:
            return
        if not self._is_public or (_is_browser(headers) and not _NOT_IN_PUBLIC_DNS.fullmatch(name)):
            raise Forbidden(
                f"With no API keys, the service does not answer to the name {name[:100]!r}.",
                "Use its address, name it in --external-url, or set keys.",
            )

    def check_origin(self, scope: Scope, headers: Headers) -> None:
        """Also with keys: a browser adds the Basic credentials that it remembers to any page's request."""
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        if site:
            is_link = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            is_ours = site in (b"same-origin", b"none") or is_link
        else:  # Browsers send that header to HTTPS and loopback only.
            is_ours = origin is None or origin == self._origin or origin.partition(b"://")[2] == headers.get(b"host")
        if not is_ours:
            raise Forbidden(
                "The request comes from another site's page.",
                "Call the API from a program. If this is the dashboard behind a proxy, set --external-url.",
            )


def unframed(send: Send) -> Send:
    """For a page with buttons, which another site could show in a frame and get its visitor to press."""

    async def with_header(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"x-frame-options", b"DENY")]
        await send(message)

    return with_header


@lru_cache(maxsize=64)
def _read_host(host: bytes) -> tuple[str, bool]:
    """The name without its port, and whether it means this machine."""
    name = re.sub(r":\d*$", "", host.decode("latin-1")).strip("[]").removesuffix(".").lower()
    return name, is_loopback(name) or name.endswith(".localhost")


def _is_browser(headers: Headers) -> bool:
    """By headers that a page cannot take away. Node's fetch names a language too, but with a mode and no site."""
    has_language = b"accept-language" in headers and b"sec-fetch-mode" not in headers
    return has_language or b"origin" in headers or b"sec-fetch-site" in headers
