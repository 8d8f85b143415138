"""`aloof serve`."""

import logging
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aloof.config_file import ConfigFile
from aloof.model.errors import AloofError
from aloof.notify.config import Receiver, check_url
from aloof.notify.links import read_external_url
from aloof.settings import Settings, default_store

if TYPE_CHECKING:
    from aloof.app import Companion

host_option = click.option("--host", default="127.0.0.1", show_envvar=True, help="The address to listen on.")
port_option = click.option("--port", default=8000, type=click.IntRange(0, 65535), show_envvar=True)


def _external_url(_context: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    try:
        return read_external_url(given) if given else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command(context_settings={"auto_envvar_prefix": "ALOOF"})
@host_option
@port_option
@click.option(
    "--store",
    metavar="URL",
    default=default_store,
    show_default="a SQLite file in your data folder",
    show_envvar=True,
    help="redis://, rediss://, unix:///SOCKET or sqlite:///PATH.",
)
@click.option("--accept-data-loss", is_flag=True, show_envvar=True, help="Allow a Redis with no append-only file.")
@click.option(
    "--event-retention",
    default=Settings.event_retention,
    type=click.IntRange(1),
    show_envvar=True,
    help="How many of the newest events to keep.",
)
@click.option(
    "--config",
    metavar="FILE",
    type=click.Path(path_type=Path),
    show_envvar=True,
    help="A YAML file that declares streams, rules and receivers.",
)
@click.option("--alertmanager-url", metavar="URL", show_envvar=True, help="An Alertmanager to send alerts to.")
@click.option(
    "--external-url",
    metavar="URL",
    callback=_external_url,
    show_default="the address it listens on",
    show_envvar=True,
    help="Where browsers find the dashboard, for links in alerts.",
)
def serve(
    host: str,
    port: int,
    store: str,
    accept_data_loss: bool,
    event_retention: int,
    config: Path | None,
    alertmanager_url: str | None,
    external_url: str | None,
) -> None:
    """Run the service."""
    from aloof.cli.config_reading import read_config_file

    declared = read_config_file(config) if config else ConfigFile()
    if alertmanager_url:
        declared = _with_alertmanager(declared, alertmanager_url)
    run_service(Settings(store, accept_data_loss, event_retention, declared, external_url), host, port)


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


def _with_alertmanager(declared: ConfigFile, url: str) -> ConfigFile:
    try:
        added = Receiver(name="alertmanager", type="alertmanager", url=check_url(url))
        if any(receiver.name == added.name for receiver in declared.receivers):
            raise ValueError(f"the config file already has a receiver named {added.name}")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--alertmanager-url") from None
    return declared.model_copy(update={"receivers": [*declared.receivers, added]})
