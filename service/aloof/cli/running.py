"""Runs the service as a process: its log, its signals and its workers."""

import math
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aloof import logs
from aloof.model.errors import AloofError
from aloof.settings import Settings

if TYPE_CHECKING:
    from aloof.serving.server import Companion


def _a_number(_context: click.Context, _option: click.Parameter, given: float) -> float:
    if math.isnan(given):  # It passes any range.
        raise click.BadParameter("it is not a number")
    return given


_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)
_option = partial(click.option, show_envvar=True)
_OPTIONS = (
    _option("--workers", default=1, type=click.IntRange(1, 256), help="Processes that serve. Above 1 it needs Redis."),
    _option(
        "--drain-seconds",
        default=0.0,
        type=click.FloatRange(0, 3600),
        callback=_a_number,
        help="How long to go on serving after SIGTERM, while /readyz answers 503.",
    ),
    _option("--tls-cert", metavar="FILE", type=_PEM, help="Serve HTTPS with this PEM certificate chain."),
    _option("--tls-key", metavar="FILE", type=_PEM, help="Its private key, unless that is in the same file."),
    _option(
        "--log-format",
        type=click.Choice(["json", "text"]),
        show_default="text on a terminal, else json",
        help="Of the log, on standard error.",
    ),
    _option("--log-requests", is_flag=True, help="Log a line for every request."),
)


def process_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Each is named after a field of `Settings`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def run_service(settings: Settings, host: str, port: int, companion: "Companion | None" = None) -> None:
    logs.start(settings)
    # Uvicorn raises the signal again once it has finished. Having been asked to stop is no failure.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    try:
        if settings.workers > 1:
            from aloof.serving.supervisor import supervise

            supervise(settings, host, port)
        else:
            from aloof.serving.server import serve  # Takes a second, which --help should not.

            serve(settings, host, port, companion)
    except AloofError as error:
        if logs.is_json(settings):
            logs.log.error("%s", error)
            sys.exit(1)
        raise click.ClickException(str(error)) from None
