"""Errors as RFC 9457 problems."""

from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from aloof.model import errors, limits
from aloof.model.errors import AloofError, InvalidInput, Unreadable
from aloof.model.replies import Problem

MEDIA_TYPE = "application/problem+json"
STRANGER = "aloof.stranger"
"""In the ASGI scope of a request that came to an open route with no valid key."""


class TooSlow(AloofError):
    """The body did not arrive in time."""


_STATUSES: dict[type[AloofError], int] = {
    errors.Unreadable: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    TooSlow: 408,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.UnsupportedFormat: 415,
    errors.InvalidInput: 422,
    errors.SetAside: 422,  # A 5xx would have senders repeat it, and crash the scorer again.
    errors.TooFast: 429,
    errors.Unavailable: 503,
    errors.UnfitStore: 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": 'Bearer realm="aloof"'},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
_REMEDIES = {
    "name": f"Name a stream with up to {limits.NAME_LENGTH} characters of UTF-8, and no slash or control character.",
    "after": "Pass the `next` of an earlier page.",
}


def status_of(error: AloofError) -> int:
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)


def headers_for(status: int) -> dict[str, str]:
    return dict(_HEADERS.get(status, {}))


def problem_of(error: AloofError, status: int | None = None) -> Response:
    status = status or status_of(error)
    title = HTTPStatus(status).phrase
    problem = Problem("about:blank", title, status, str(error), error.remedy, error.row, error.line, error.field)
    return Response(msgspec.json.encode(problem), status, headers_for(status), MEDIA_TYPE)


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(AloofError)
    async def refused(request: Request, error: AloofError) -> Response:
        if STRANGER in request.scope and status_of(error) == 503:  # The reason may name the store's address.
            error = errors.Unavailable("The service is not ready.", "For the reason, send a key or read its log.")
        return problem_of(error)

    @app.exception_handler(RequestValidationError)
    async def bad_parameter(_request: Request, failure: RequestValidationError) -> Response:
        error = failure.errors()[0]
        field = str(error["loc"][1])
        cause = "The value is not of the right form" if error["type"] == "string_pattern_mismatch" else error["msg"]
        return problem_of(InvalidInput(f"{cause}.", _REMEDIES.get(field, "See /docs for this parameter."), field=field))

    @app.exception_handler(HTTPException)
    async def no_route(_request: Request, failure: HTTPException) -> Response:
        response = problem_of(AloofError(f"{failure.detail}.", "The routes are listed at /docs."), failure.status_code)
        response.headers.update(failure.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def hung_up(_request: Request, _failure: ClientDisconnect) -> Response:
        return problem_of(Unreadable("The body was cut short.", "Send it again."))

    @app.exception_handler(Exception)
    async def bug(_request: Request, _failure: Exception) -> Response:
        return problem_of(AloofError("The service failed.", "Please report this as a bug, with the service's log."))
