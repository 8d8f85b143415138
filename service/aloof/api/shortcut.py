"""Takes plain posts of points straight to their route: FastAPI's way there costs more than scoring a point."""

import re

from fastapi import FastAPI, Request
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from aloof.api.requests import NAME_CHARACTER
from aloof.api.streams import post_points, router
from aloof.model import limits
from aloof.model.errors import AloofError

_PATH = re.compile(rf"{router.prefix}/((?:(?!/){NAME_CHARACTER}){{1,{limits.NAME_LENGTH}}})/points")
_ROUTE = next(route for route in router.routes if getattr(route, "endpoint", None) is post_points)


class Shortcut:
    """Plain means with no query and a valid name, so that there is no parameter to convert or refuse."""

    def __init__(self, app: FastAPI) -> None:
        self._app, self._layers = app, app.build_middleware_stack()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self._app
        if scope.get("method") != "POST" or scope["query_string"] or not (path := _PATH.fullmatch(scope["path"])):
            return await self._layers(scope, receive, send)
        scope["route"], request = _ROUTE, Request(scope, receive)
        try:
            response = await post_points(request, path[1])
        except (AloofError, ClientDisconnect) as error:
            kind = AloofError if isinstance(error, AloofError) else ClientDisconnect
            response = await request.app.exception_handlers[kind](request, error)
            error.__traceback__ = None  # Its frames hold the body, in a cycle that would wait for the collector.
        except Exception as failure:
            await (await request.app.exception_handlers[Exception](request, failure))(scope, receive, send)
            raise
        await response(scope, receive, send)
