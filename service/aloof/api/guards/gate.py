"""The middleware that puts each request through the checks."""

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from aloof.api.errors import STRANGER
from aloof.api.guards.callers import Callers, unknown
from aloof.api.guards.load import TICKET, Load, Ticket
from aloof.api.guards.rules import Rule, rule_for
from aloof.api.guards.sites import Headers, Sites, unframed
from aloof.api.protocols import refusal
from aloof.model.errors import AloofError, Unauthorized
from aloof.settings import Settings


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._sites, self._callers, self._load = app, Sites(settings), Callers(settings), Load()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers: Headers = dict(scope["headers"])
        rule, takes_body = rule_for(scope["method"], scope["path"]), scope["method"] not in ("GET", "HEAD")
        try:
            self._check(scope, headers, rule)
            declared = int(headers.get(b"content-length", 0)) if takes_body else 0
            ticket = rule.lane and Ticket(self._load, rule.lane, declared, receive)
        except AloofError as error:
            return await _refusal(error, scope, headers)(scope, receive, send)
        if not ticket:
            return await self._app(scope, receive, send)
        scope[TICKET] = ticket
        if scope["path"] == "/docs":
            send = unframed(send)
        try:
            await self._app(scope, ticket.receive if takes_body else receive, send)
        finally:
            ticket.give_back()
            del scope[TICKET]  # It refers to the scope, and a cycle would wait for the collector.

    def _check(self, scope: Scope, headers: Headers, rule: Rule) -> None:
        self._sites.check_host(scope, headers)
        caller = self._callers.find(authorization := headers.get(b"authorization", b""))
        if rule.needs == "nothing":
            if not caller:
                scope[STRANGER] = True
            return
        self._sites.check_origin(scope, headers)
        if not caller:
            raise unknown(authorization)
        caller.require(rule)
        if rule.lane != "scrapes":  # Metrics matter most during a flood.
            caller.count_request()


def _refusal(error: AloofError, scope: Scope, headers: Headers) -> Response:
    response = refusal(error, scope["path"], headers.get(b"content-type", b"").decode("latin-1"))
    if isinstance(error, Unauthorized) and scope["path"] == "/docs":
        # The browser then asks for the key. On other routes, its dialog would cover the dashboard's own form.
        response.headers["WWW-Authenticate"] = 'Basic realm="aloof: the password is an API key"'
    return response
