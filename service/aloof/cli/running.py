"""Runs the service as a process: its log, its signals and its workers."""

import logging
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from aloof.model.errors import AloofError
from aloof.settings import Settings

if TYPE_CHECKING:
    from aloof.app import Companion


def process_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Each is named after a field of `Settings`."""
    return command


def run_service(settings: Settings, host: str, port: int, companion: "Companion | None" = None) -> None:
    from aloof import app  # Takes a second, which --help should not.

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # Uvicorn raises the signal again once it has finished. Having been asked to stop is no failure.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    try:
        app.serve(settings, host, port, companion)
    except AloofError as error:
        raise click.ClickException(str(error)) from None
