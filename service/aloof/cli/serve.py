"""`aloof serve`."""

from pathlib import Path
from typing import Any

import click

from aloof.cli.running import process_options, run_service
from aloof.config_file import ConfigFile
from aloof.notify.config import Receiver, check_url
from aloof.notify.links import read_external_url
from aloof.settings import Settings, default_store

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
@process_options
def serve(host: str, port: int, config: Path | None, alertmanager_url: str | None, **settings: Any) -> None:
    """Run the service."""
    from aloof.cli.config_reading import read_config_file

    declared = read_config_file(config) if config else ConfigFile()
    if alertmanager_url:
        declared = _with_alertmanager(declared, alertmanager_url)
    run_service(Settings(config=declared, **settings), host, port)


def _with_alertmanager(declared: ConfigFile, url: str) -> ConfigFile:
    try:
        added = Receiver(name="alertmanager", type="alertmanager", url=check_url(url))
        if any(receiver.name == added.name for receiver in declared.receivers):
            raise ValueError(f"the config file already has a receiver named {added.name}")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--alertmanager-url") from None
    return declared.model_copy(update={"receivers": [*declared.receivers, added]})
