"""Gives each request an id, times it, and logs those that went wrong."""

from __future__ import annotations  # Or those of inner functions are worked out for each request.

import logging
import re
from collections.abc import Awaitable
from functools import cache
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aloof.api.health import Standing
from aloof.logs import log, request_id
from aloof.telemetry import Telemetry
from aloof.tokens import unique_hex

LOGGED_PATH_LENGTH = 300

_HARMLESS_ID = re.compile(rb"[\w.:-]{1,64}")
_ADDRESS = re.compile(r"[0-9a-f.:]{2,45}")
_CLOSE = (b"connection", b"close")


class ObserveRequests:
    """Goes outside all other middleware, so that it sees the reply to a failure too."""

    def __init__(self, app: ASGIApp, telemetry: Telemetry, standing: Standing, log_all: bool) -> None:
        self._app, self._standing, self._log_all = app, standing, log_all
        self._timer, self._refusals = cache(telemetry.request_seconds.labels), cache(telemetry.refusals.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, own_id, status = perf_counter(), _id_of(scope), 0

        def observed(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = message["headers"] = [*message.get("headers", ()), (b"x-request-id", own_id)]
                # The server hangs up after a failure. A client that is told sends no more on this connection.
                if (self._standing.unready or status == 500) and _CLOSE not in headers:
                    headers.append(_CLOSE)
                self._measure(scope, status, perf_counter() - started)
            return send(message)

        outer = request_id.set(own_id.decode())
        try:
            await self._app(scope, receive, observed)
        except Exception as failure:
            _log(scope, status or 500, started, failure)
            raise
        else:
            if self._log_all or _is_refusal(scope, status):
                _log(scope, status, started)
        finally:
            request_id.reset(outer)

    def _measure(self, scope: Scope, status: int, seconds: float) -> None:
        """Up to the start of the reply. A path or method of the client's own would make a series of its own."""
        if scope["method"] in getattr(scope.get("route"), "methods", ()):
            self._timer(scope["method"], scope["route"].path).observe(seconds)
        else:
            self._timer("other", "other").observe(seconds)
        if _is_refusal(scope, status):
            self._refusals(status).inc()


def _id_of(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _HARMLESS_ID.fullmatch(value):
            return bytes(value)
    return unique_hex(16).encode()


def _is_refusal(scope: Scope, status: int) -> bool:
    return status >= 400 and (status != 503 or scope["path"] != "/readyz")


def _log(scope: Scope, status: int, started: float, failure: Exception | None = None) -> None:
    if failure or (status >= 500 and status != 503):
        level, message = logging.ERROR, "A request failed."
    elif _is_refusal(scope, status):
        level, message = logging.WARNING if status in (429, 503) else logging.INFO, "A request was refused."
    else:
        level, message = logging.INFO, "A request was answered."
    client = (scope.get("client") or [""])[0]  # Behind a proxy, it comes from a header.
    fields = {
        "method": scope["method"],
        "path": scope["path"][:LOGGED_PATH_LENGTH],
        "status": status,
        "ms": round((perf_counter() - started) * 1000, 1),
        "client": client if _ADDRESS.fullmatch(client) else None,
    }
    log.log(level, message, exc_info=failure, extra={"fields": fields})
